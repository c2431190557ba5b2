//! What an export format is, and the videos that it is given.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use reelpack_dataset::layout::Split;
use reelpack_dataset::tables::Column;
use reelpack_dataset::{Cue, Cursor, Dataset, Video};
use serde_json::Value;

use super::Destination;
use crate::progress::Progress;
use crate::{Result, stop, text};

/// After so much of the shards has been read, their pages are given back.
const MAPPED_BYTES: u64 = 32 << 20;

pub trait Format: Sync {
    /// The value of `--format`.
    fn name(&self) -> &'static str;

    fn description(&self) -> &'static str;

    /// Writes the videos of each split into `folder`, and returns the files. A subfolder stands for all in it.
    fn write(&self, splits: &[Videos], folder: &Path, options: &Options) -> Result<Vec<PathBuf>>;

    /// Whether a file of this name is one of several numbered parts, of which a later export may have fewer.
    fn is_part(&self, _name: &str) -> bool {
        false
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The token shards to take; by default those of the latest build.
    pub prefix: Option<String>,
    /// The token id that ends each video in a token file; by default BERT's SEP.
    pub separator: Option<i32>,
    /// Megabytes of data after which a new tar or Parquet file begins.
    pub file_size: u32,
    /// Whether Lighthouse's queries get features, where the model has a text tower.
    pub query_features: bool,
    pub text: text::Options,
}

impl Default for Options {
    fn default() -> Self {
        Self { prefix: None, separator: None, file_size: 500, query_features: true, text: text::Options::default() }
    }
}

/// Some of a split's videos, on their way into one file.
pub struct Videos<'a> {
    pub dataset: &'a Dataset,
    pub range: Range<usize>,
    pub export: &'a Export<'a>,
}

/// What all the videos of one export share.
pub struct Export<'a> {
    /// The dataset's folder, as the user named it.
    pub folder: &'a Path,
    pub(super) destination: Destination<'a>,
    pub(super) progress: Progress,
    /// Of the shards, so far.
    pub(super) bytes_read: AtomicU64,
}

/// What is known of a video apart from its shards.
pub struct Description {
    /// `None` if the shards have no captions beside them.
    pub cues: Option<Vec<Cue>>,
    /// A value for each of [`Videos::columns`].
    pub values: Vec<Value>,
}

impl<'a> Videos<'a> {
    pub(super) fn all(dataset: &'a Dataset, export: &'a Export) -> Self {
        Self { dataset, range: 0..dataset.len(), export }
    }

    /// Call it for each file as soon as that is finished, so that an export to S3 needs little local disk.
    pub fn hand_over(&self, file: &Path) -> Result<()> {
        self.export.destination.hand_over(file)
    }

    pub fn for_each(&self, mut write: impl FnMut(Video<'a>) -> Result<()>) -> Result<()> {
        for video in self.iter() {
            stop::check()?;
            self.export.progress.advance(size(video));
            write(video)?;
        }
        Ok(())
    }

    /// For a pass that does not count as progress.
    pub fn iter(&self) -> impl Iterator<Item = Video<'a>> {
        self.range.clone().map(|index| self.dataset.video(index)).inspect(|&video| {
            let before = self.export.bytes_read.fetch_add(size(video), Ordering::Relaxed);
            if before % MAPPED_BYTES + size(video) >= MAPPED_BYTES {
                self.dataset.release_pages();
            }
        })
    }

    /// Those of `videos.parquet`, after its first, the id.
    pub fn columns(&self) -> Result<&'a [Column]> {
        Ok(self.dataset.catalogue().columns()?.get(1..).unwrap_or_default())
    }

    pub fn describe(&self, id: &str, cursor: &mut Cursor) -> Result<Description> {
        let catalogue = self.dataset.catalogue();
        let cues = catalogue.has_text().then(|| catalogue.cues(id, cursor)).transpose()?;
        let mut values: Vec<Value> = catalogue.row(id, cursor)?.into_iter().flatten().skip(1).collect();
        values.resize(self.columns()?.len(), Value::Null);
        Ok(Description { cues, values })
    }

    /// Cuts the videos into runs of this `count`.
    pub fn batches(&self, count: usize) -> impl Iterator<Item = Self> {
        self.range
            .clone()
            .step_by(count)
            .map(move |start| Self { range: start..self.range.end.min(start + count), ..*self })
    }

    /// Cuts the videos into runs that each end once they have `bytes`.
    pub fn parts(&self, bytes: u64) -> Vec<Self> {
        let mut parts = Vec::new();
        let mut start = self.range.start;
        let mut filled = 0;
        for index in self.range.clone() {
            filled += size(self.dataset.video(index));
            if filled >= bytes || index + 1 == self.range.end {
                parts.push(Self { range: start..index + 1, ..*self });
                start = index + 1;
                filled = 0;
            }
        }
        parts
    }
}

pub fn size(video: Video) -> u64 {
    (video.features.bytes.len() + size_of_val(video.times) + size_of_val(video.tokens)) as u64
}

/// Writes `SPLIT-00000.EXTENSION` and so on, in parallel.
pub fn write_parts(
    splits: &[Videos],
    folder: &Path,
    extension: &str,
    options: &Options,
    write: fn(&Videos, &Path) -> Result<()>,
) -> Result<Vec<PathBuf>> {
    let numbered = |videos: &Videos| {
        let split = videos.dataset.split();
        (0..).map(move |number| folder.join(format!("{split}-{number:05}.{extension}")))
    };
    let bytes = u64::from(options.file_size) * 1_000_000;
    let parts: Vec<_> =
        splits.iter().flat_map(|videos| videos.parts(bytes).into_iter().zip(numbered(videos))).collect();
    let write_part = |(part, path): (Videos, PathBuf)| {
        write(&part, &path)?;
        part.hand_over(&path)?;
        Ok(path)
    };
    parts.into_par_iter().with_max_len(1).map(write_part).collect()
}

/// Whether [`write_parts`] gives such names.
pub fn is_part(name: &str, extension: &str) -> bool {
    let number = |split: Split| name.strip_prefix(&format!("{split}-"))?.strip_suffix(&format!(".{extension}"));
    Split::BOTH.into_iter().filter_map(number).any(|number| number.len() >= 5 && number.parse::<u32>().is_ok())
}

//! Writes a dataset in the formats of other trainers and loaders.

mod parquet;
mod tokens;
mod webdataset;

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use reelpack_dataset::layout::Split;
use reelpack_dataset::{Dataset, Video, remove_if_present};

use crate::progress::{Progress, counted};
use crate::{Result, stop};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Tokens as SPLIT.bin and SPLIT.idx
    Megatron,
    /// Tokens as datatrove's SPLIT/tokens.ds, which nanotron reads
    Nanoset,
    /// Features and cues as SPLIT-00000.tar and so on
    Webdataset,
    /// Features and cues as SPLIT-00000.parquet and so on
    Parquet,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The token shards to take, such as raw_caption_dedup.bert-base-uncased. [default: the only ones]
    pub prefix: Option<String>,
    /// The token id that ends each video in a token file [default: BERT's SEP]
    pub separator: Option<i32>,
    /// Megabytes of data after which a new tar or Parquet file begins
    pub file_size: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self { prefix: None, separator: None, file_size: 500 }
    }
}

#[derive(Debug)]
pub struct Summary {
    pub videos: usize,
    pub files: Vec<PathBuf>,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "export: {} in {}", counted(self.videos, "video"), counted(self.files.len(), "file"))
    }
}

/// Exports both splits of the dataset in `folder`, which may be MMPT's, into the folder `out`.
pub fn export(folder: &Path, format: Format, out: &Path, options: &Options) -> Result<Summary> {
    let open = |split| Ok((split, Dataset::open(folder, split, options.prefix.as_deref())?));
    let splits: Vec<(Split, Dataset)> = Split::BOTH.into_iter().map(open).collect::<Result<_>>()?;
    let progress = Progress::bytes("export", splits.iter().flat_map(|(_, dataset)| dataset.videos()).map(size).sum());
    let mut files = Vec::new();
    for (split, dataset) in &splits {
        let videos = Videos { dataset, range: 0..dataset.len(), progress: &progress };
        files.extend(match format {
            Format::Megatron => {
                tokens::megatron(&videos, &out.join(split.to_string()), &tokens::Encoding::of(&splits, options)?)?
            }
            Format::Nanoset => {
                tokens::nanoset(&videos, &out.join(split.to_string()), &tokens::Encoding::of(&splits, options)?)?
            }
            Format::Webdataset => in_parts(&videos, out, *split, "tar", options, webdataset::write)?,
            Format::Parquet => in_parts(&videos, out, *split, "parquet", options, parquet::write)?,
        });
    }
    Ok(Summary { videos: splits.iter().map(|(_, dataset)| dataset.len()).sum(), files })
}

/// Some of a split's videos, on their way into one file.
struct Videos<'a> {
    dataset: &'a Dataset,
    range: Range<usize>,
    progress: &'a Progress,
}

impl<'a> Videos<'a> {
    fn for_each(&self, mut write: impl FnMut(Video<'a>) -> Result<()>) -> Result<()> {
        self.range.clone().map(|index| self.dataset.video(index)).try_for_each(|video| {
            stop::check()?;
            self.progress.advance(size(video));
            write(video)
        })
    }

    /// Cuts the videos into runs that each end once they have `bytes`.
    fn parts(&self, bytes: u64) -> Vec<Self> {
        let (mut parts, mut start, mut filled) = (Vec::new(), self.range.start, 0);
        for index in self.range.clone() {
            filled += size(self.dataset.video(index));
            if filled >= bytes || index + 1 == self.range.end {
                parts.push(Self { range: start..index + 1, ..*self });
                (start, filled) = (index + 1, 0);
            }
        }
        parts
    }
}

fn size(video: Video) -> u64 {
    (video.features.bytes.len() + size_of_val(video.times) + size_of_val(video.tokens)) as u64
}

fn in_parts(
    videos: &Videos,
    out: &Path,
    split: Split,
    extension: &str,
    options: &Options,
    write: fn(&Videos, &Path) -> Result<()>,
) -> Result<Vec<PathBuf>> {
    // Readers take every file of the pattern, so those of an earlier export would repeat videos.
    for name in reelpack_dataset::names_in(out)? {
        let number =
            name.strip_prefix(&format!("{split}-")).and_then(|rest| rest.strip_suffix(&format!(".{extension}")));
        if number.is_some_and(|number| number.len() >= 5 && number.parse::<u32>().is_ok()) {
            remove_if_present(&out.join(name))?;
        }
    }
    let write_part = |(number, part): (usize, Videos)| {
        let path = out.join(format!("{split}-{number:05}.{extension}"));
        write(&part, &path).map(|()| path)
    };
    videos
        .parts(u64::from(options.file_size) * 1_000_000)
        .into_par_iter()
        .enumerate()
        .with_max_len(1)
        .map(write_part)
        .collect()
}

//! Reads every stored row once, through a fixed buffer on each core, and scores it.

use std::collections::HashSet;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rayon::prelude::*;
use reelpack_dataset::generation::Generation;
use reelpack_dataset::layout::{self, Split};
use reelpack_dataset::npy::{Dtype, Npy};
use reelpack_dataset::sharded::ShardedTensor;
use reelpack_dataset::shards::{FeatureShard, Shards};
use reelpack_dataset::{Features, IoContext, Key};
use reelpack_kernels::{Isa, Values, dot_rows};

use super::Options;
use super::best::{Best, Hit};
use crate::extract::Removed;
use crate::models::Model;
use crate::progress::Progress;
use crate::text::check_width;
use crate::{Error, Result, stop};

/// Small enough to be in the cache still when it is scored.
const BUFFER_BYTES: usize = 256 << 10;

/// Where the rows to be searched are.
pub struct Haystack {
    videos: Vec<Video>,
    shards: Vec<ShardedTensor>,
    features: Option<Features>,
    pub rows_per_second: f64,
}

struct Video {
    id: String,
    place: Place,
}

enum Place {
    OwnFile,
    Shard { shard: usize, rows: Range<usize> },
}

pub struct Query<'a> {
    pub embedding: Vec<f32>,
    pub isa: Isa,
    /// The one that made it.
    pub model: Model,
    pub options: &'a Options,
}

impl Haystack {
    /// A dataset's listed videos come from its shards, and the others from their feature files.
    pub fn open(folder: &Path, generation: &Generation, is_built: bool) -> Result<Self> {
        let has_features = folder.join(layout::FEATURES).is_dir();
        let shards = Some(generation.path(layout::SHARDS)).filter(|path| path.is_dir()).unwrap_or(folder.to_owned());
        let shards = Shards(&shards);
        let takes_shards = shards.meta(Split::Train).exists() && (is_built || !has_features);
        let mut haystack = Self { videos: Vec::new(), shards: Vec::new(), features: None, rows_per_second: 1.0 };
        if takes_shards {
            haystack.add_shards(shards)?;
        }
        if has_features || !takes_shards {
            haystack.add_files(Features::find(folder)?)?;
        }
        if haystack.videos.is_empty() && !is_built {
            return Err(Error::invalid(
                folder,
                "has no features; give the --out of `reelpack build` or `reelpack extract`",
            ));
        }
        Ok(haystack)
    }

    fn add_shards(&mut self, shards: Shards) -> Result<()> {
        self.rows_per_second = shards.rows_per_second()?;
        for FeatureShard { ids, tensor, .. } in shards.open_features(&Split::BOTH)? {
            for (id, &[start, end]) in ids.into_iter().zip(tensor.starts().array_windows()) {
                let place = Place::Shard { shard: self.shards.len(), rows: start as usize..end as usize };
                self.videos.push(Video { id, place });
            }
            self.shards.push(tensor);
        }
        Ok(())
    }

    fn add_files(&mut self, features: Features) -> Result<()> {
        let in_shards: HashSet<Key> = self.videos.iter().map(|video| Key::of(&video.id)).collect();
        let removed = Removed::of(&features)?;
        let mut ids = features.ids()?;
        ids.retain(|id| !in_shards.contains(&Key::of(id)) && !removed.has(Key::of(id)));
        if self.videos.is_empty() {
            self.rows_per_second = features.rows_per_second();
        }
        self.videos.extend(ids.into_iter().map(|id| Video { id, place: Place::OwnFile }));
        self.features = Some(features);
        Ok(())
    }

    pub fn scan(&self, query: &Query) -> Result<Scanned<'_>> {
        struct Part<'a> {
            best: Best<'a>,
            errors: Vec<Error>,
            buffer: Vec<u32>,
        }
        let progress = Progress::described("search", self.videos.len() as u64);
        let top = query.options.top.get();
        let start = || Part { best: Best::new(top), errors: Vec::new(), buffer: vec![0; BUFFER_BYTES / 4] };
        let videos = self.videos.par_iter().filter(|_| stop::check().is_ok());
        let parts = videos.fold(start, |mut part, Video { id, place }| {
            let mut scan = |file: &Npy, rows| query.scan(id, file, rows, &mut part.buffer, &mut part.best);
            let scanned = match place {
                Place::OwnFile => {
                    let path = self.features.as_ref().expect("it came from there").file(id);
                    Npy::open(&path).map_err(Error::from).and_then(|file| scan(&file, 0..file.rows))
                }
                Place::Shard { shard, rows } => scan(&self.shards[*shard].data, rows.clone()),
            };
            part.errors.extend(scanned.err());
            progress.advance(1);
            part
        });
        let parts: Vec<Scanned> =
            parts.map(|part| Scanned { hits: part.best.into_sorted(), errors: part.errors }).collect();
        stop::check()?;
        let mut best = Best::new(top);
        let mut errors = Vec::new();
        for part in parts {
            part.hits.into_iter().for_each(|hit| best.offer(hit));
            errors.extend(part.errors);
        }
        Ok(Scanned { hits: best.into_sorted(), errors })
    }
}

pub struct Scanned<'a> {
    /// Best first.
    pub hits: Vec<Hit<'a>>,
    /// Of the videos that could not be read.
    pub errors: Vec<Error>,
}

impl Query<'_> {
    /// Offers one video's `rows` of a file to `best`.
    fn scan<'a>(
        &self,
        video: &'a str,
        file: &Npy,
        rows: Range<usize>,
        buffer: &mut Vec<u32>,
        best: &mut Best<'a>,
    ) -> Result<()> {
        check_width(self.model, file, &self.embedding)?;
        let handle = File::open(&file.path).or_cannot("open", &file.path)?;
        let row_bytes = file.row_type.bytes() as usize;
        buffer.resize(buffer.len().max(row_bytes), 0);
        let at_once = 4 * buffer.len() / row_bytes;
        let mut own = best.for_part(self.options.per_video.unwrap_or(self.options.top).get());
        let mut scores = Vec::new();
        for first in (0..rows.len()).step_by(at_once) {
            scores.resize(at_once.min(rows.len() - first), 0.0);
            let bytes = &mut bytemuck::cast_slice_mut(buffer)[..scores.len() * row_bytes];
            handle
                .read_exact_at(bytes, file.data_start + ((rows.start + first) * row_bytes) as u64)
                .or_cannot("read", &file.path)?;
            let values = match file.row_type.dtype {
                Dtype::F16 => Values::F16(bytemuck::cast_slice(bytes)),
                _ => Values::F32(bytemuck::cast_slice(bytes)),
            };
            dot_rows(self.isa, values, &self.embedding, &mut scores);
            if scores.iter().any(|score| !score.is_finite()) {
                return Err(Error::invalid(
                    &file.path,
                    format!("the video {video:?} holds NaN or infinity; make it again"),
                ));
            }
            (first..).zip(&scores).for_each(|(row, &score)| own.offer(Hit { score, video, row }));
        }
        own.into_sorted().into_iter().for_each(|hit| best.offer(hit));
        Ok(())
    }
}

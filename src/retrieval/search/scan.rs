//! Reads every stored row once, through a fixed buffer on each core, and scores it.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rayon::prelude::*;
use reelpack_dataset::Features;
use reelpack_dataset::layout::{Shards, Split};
use reelpack_dataset::npy::{Dtype, Npy};
use reelpack_dataset::sharded::ShardedTensor;
use reelpack_kernels::{Isa, Values, dot_rows};

use super::Options;
use super::best::{Best, Hit};
use crate::progress::Progress;
use crate::text::Matcher;
use crate::{Error, Result, stop};
use reelpack_dataset::IoContext;

/// Small enough to be in the cache still when it is scored.
const BUFFER_BYTES: usize = 256 << 10;

pub struct Store {
    ids: Vec<String>,
    place: Place,
    pub rows_per_second: f64,
}

enum Place {
    Files(Features),
    /// The shards, and for each video its shard and its item there.
    Shards(Vec<ShardedTensor>, Vec<[usize; 2]>),
}

pub struct Query<'a> {
    pub embedding: Vec<f32>,
    pub isa: Isa,
    pub matcher: &'a Matcher,
    pub options: &'a Options,
}

impl Store {
    /// Feature files come first, since a build's shards lack the videos that have no captions.
    pub fn open(folder: &Path) -> Result<Self> {
        let (features, shard_folder) = (Features::folder_in(folder), Shards::folder_in(folder));
        let names = Shards(&shard_folder);
        if features == folder && names.meta(Split::Train).exists() {
            let (shards, ids): (Vec<_>, Vec<Vec<String>>) = names.open_features()?.into_iter().unzip();
            let items = ids.iter().enumerate().flat_map(|(shard, ids)| (0..ids.len()).map(move |item| [shard, item]));
            let place = Place::Shards(shards, items.collect());
            return Ok(Self { ids: ids.concat(), place, rows_per_second: names.rows_per_second()? });
        }
        let features = Features::open(&features)?;
        match features.ids()? {
            ids if ids.is_empty() => {
                Err(Error::invalid(folder, "has no features; give the --out of `reelpack build` or `reelpack extract`"))
            }
            ids => Ok(Self { ids, rows_per_second: features.rows_per_second(), place: Place::Files(features) }),
        }
    }

    /// The best rows in order, and the errors of the videos that could not be read.
    pub fn scan(&self, query: &Query) -> Result<(Vec<Hit<'_>>, Vec<Error>)> {
        let (progress, top) = (Progress::described("search", self.ids.len() as u64), query.options.top.get());
        let start = || (Best::new(top), Vec::new(), vec![0_u32; BUFFER_BYTES / 4]);
        let videos = self.ids.par_iter().enumerate().filter(|_| stop::check().is_ok());
        let parts = videos.fold(start, |(mut best, mut errors, mut buffer), (video, id)| {
            let mut scan = |file: &Npy, rows| query.scan(id, file, rows, &mut buffer, &mut best);
            let scanned = match &self.place {
                Place::Files(features) => {
                    Npy::open(&features.file(id)).map_err(Error::from).and_then(|file| scan(&file, 0..file.rows))
                }
                Place::Shards(shards, items) => {
                    let [shard, item] = items[video];
                    let starts = shards[shard].starts();
                    scan(&shards[shard].data, starts[item] as usize..starts[item + 1] as usize)
                }
            };
            errors.extend(scanned.err());
            progress.advance(1);
            (best, errors, buffer)
        });
        let (hits, errors): (Vec<_>, Vec<_>) = parts.map(|(best, errors, _)| (best.into_sorted(), errors)).unzip();
        let mut best = Best::new(top);
        hits.into_iter().flatten().for_each(|hit| best.offer(hit));
        stop::check().map(|()| (best.into_sorted(), errors.into_iter().flatten().collect()))
    }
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
        self.matcher.check(file, &self.embedding)?;
        let (handle, row_bytes) =
            (File::open(&file.path).or_cannot("open", &file.path)?, file.row_type.bytes() as usize);
        buffer.resize(buffer.len().max(row_bytes), 0);
        let at_once = 4 * buffer.len() / row_bytes;
        let (mut own, mut scores) =
            (best.for_part(self.options.per_video.unwrap_or(self.options.top).get()), Vec::new());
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

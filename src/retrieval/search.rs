//! Finds the rows that score best against a text, in one pass through a fixed buffer.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::num::NonZeroUsize;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rayon::prelude::*;
use reelpack_dataset::Features;
use reelpack_dataset::layout::{Shards, Split};
use reelpack_dataset::npy::{Dtype, Npy};
use reelpack_dataset::sharded::ShardedTensor;
use reelpack_kernels::{Isa, Values, dot_rows};
use serde::Serialize;

use super::Matcher;
use crate::captions::{Source, Track};
use crate::error::IoContext;
use crate::extract::Device;
use crate::progress::{Progress, note};
use crate::{Error, Result, build, stop};

/// Small enough to be in the cache still when it is scored.
const BUFFER_BYTES: usize = 256 << 10;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "searching")]
#[non_exhaustive]
pub struct Options {
    /// Moments to list
    #[arg(long, short = 'k', value_name = "N", default_value_t = Self::default().top)]
    pub top: NonZeroUsize,
    /// At most this many of them from one video
    #[arg(long, value_name = "N")]
    pub per_video: Option<NonZeroUsize>,
    /// Show these captions [default: the dataset's]
    #[arg(long, value_name = "PATH")]
    pub captions: Option<std::path::PathBuf>,
    #[command(flatten)]
    pub text: super::Options,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            top: NonZeroUsize::new(10).expect("not zero"),
            per_video: None,
            captions: None,
            text: Default::default(),
        }
    }
}

/// One row.
#[derive(Clone, Debug, Serialize)]
pub struct Moment {
    pub video: String,
    /// When the row starts, in seconds.
    pub time: f64,
    pub score: f32,
    /// The cue that covers most of it.
    pub caption: Option<String>,
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let line = format!(
            "{:8.4}  {:7.1} s  {}  {}",
            self.score,
            self.time,
            self.video,
            self.caption.as_deref().unwrap_or("")
        );
        f.write_str(line.replace(char::is_control, " ").trim_end())
    }
}

pub struct Found {
    /// Best first; among equals, by video and time.
    pub moments: Vec<Moment>,
    /// Files that could not be searched, each of which has been named.
    pub bad_files: usize,
}

/// `folder` is the `--out` of a build, a folder of features, or one of shards.
pub fn search(folder: &Path, text: &str, options: &Options) -> Result<Found> {
    let (store, matcher) =
        rayon::join(|| Store::open(folder), || Matcher::open(&Features::folder_in(folder), &options.text, Device::Cpu));
    let (store, matcher) = (store?, matcher?);
    if !matcher.tower.understands(text) {
        return Err(Error::invalid(&matcher.vocabulary, format!("has none of the words of {text:?}; try others")));
    }
    let query = Query { embedding: matcher.tower.embed(&[text])?.concat(), matcher: &matcher, options };
    let (hits, mut errors) = store.scan(&query)?;
    if hits.is_empty() && !errors.is_empty() {
        return Err(errors.swap_remove(0));
    }
    errors.iter().take(100).for_each(|error| note(format_args!("left out: {error}")));
    let moment = |Hit { score, video, row }: Hit| Moment {
        video: video.into(),
        time: row as f64 / store.rate,
        score,
        caption: None,
    };
    let mut moments: Vec<Moment> = hits.into_iter().map(moment).collect();
    if let Some(captions) = options.captions.clone().or(Some(folder.join(build::CAPTIONS)).filter(|path| path.exists()))
    {
        add_captions(&mut moments, 1.0 / store.rate, &Source::open(&captions, None)?)?;
    }
    Ok(Found { moments, bad_files: errors.len() })
}

/// Rows on the disk.
struct Store {
    features: Option<Features>,
    videos: Vec<(String, Option<InShard>)>,
    shards: Vec<ShardedTensor>,
    rate: f64,
}

/// A shard, and an item of it.
type InShard = [u32; 2];

impl Store {
    /// Feature files come first, since a build's shards lack the videos that have no captions.
    fn open(folder: &Path) -> Result<Self> {
        let (features, shard_folder) = (Features::folder_in(folder), Shards::folder_in(folder));
        let names = Shards(&shard_folder);
        if features != folder || !names.meta(Split::Train).exists() {
            let features = Features::open(&features)?;
            let videos: Vec<_> = features.ids()?.into_iter().map(|id| (id, None)).collect();
            if videos.is_empty() {
                return Err(Error::invalid(
                    folder,
                    "has no features; give the --out of `reelpack build` or `reelpack extract`",
                ));
            }
            return Ok(Self { rate: features.rows_per_second(), features: Some(features), videos, shards: Vec::new() });
        }
        let (mut videos, mut shards) = (Vec::new(), Vec::new());
        for split in Split::BOTH {
            for (number, ids) in names.read_meta(split)?.into_iter().enumerate() {
                let tensor = ShardedTensor::open(&names.features(split, number))?;
                if tensor.lengths().len() != ids.len() {
                    return Err(Error::invalid(&tensor.data.path, "does not fit the meta file; make the shards again"));
                }
                videos.extend((0..).zip(ids).map(|(item, id)| (id, Some([shards.len() as u32, item]))));
                shards.push(tensor);
            }
        }
        Ok(Self { features: None, videos, shards, rate: names.rows_per_second()? })
    }

    fn scan(&self, query: &Query) -> Result<(Vec<Hit<'_>>, Vec<Error>)> {
        let (progress, top) = (Progress::described("search", self.videos.len() as u64), query.options.top.get());
        let start = || (Best::new(top), Vec::new(), vec![0_u32; BUFFER_BYTES / 4]);
        let parts = self.videos.par_iter().filter(|_| stop::check().is_ok()).fold(start, |mut state, (id, place)| {
            let (best, errors, buffer) = &mut state;
            let scanned = match (place, &self.features) {
                (&Some([shard, item]), _) => {
                    let tensor = &self.shards[shard as usize];
                    let [first, end] = [item, item + 1].map(|item| tensor.starts()[item as usize] as usize);
                    query.scan(id, &tensor.data, first..end, buffer, best)
                }
                (None, features) => Npy::open(&features.as_ref().expect("one or the other").file(id))
                    .map_err(Error::from)
                    .and_then(|file| query.scan(id, &file, 0..file.rows, buffer, best)),
            };
            errors.extend(scanned.err());
            progress.advance(1);
            state
        });
        let (hits, errors): (Vec<_>, Vec<_>) = parts.map(|(best, errors, _)| (best.into_sorted(), errors)).unzip();
        let best = Best { hits: hits.concat(), ..Best::new(top) };
        stop::check().map(|()| (best.into_sorted(), errors.into_iter().flatten().collect()))
    }
}

struct Query<'a> {
    embedding: Vec<f32>,
    matcher: &'a Matcher,
    options: &'a Options,
}

impl Query<'_> {
    /// Offers one video's `rows` of a file to `best`.
    fn scan<'a>(
        &self,
        video: &'a str,
        file: &Npy,
        rows: std::ops::Range<usize>,
        buffer: &mut Vec<u32>,
        best: &mut Best<'a>,
    ) -> Result<()> {
        self.matcher.check(file, &self.embedding)?;
        let (handle, row_bytes) =
            (File::open(&file.path).or_cannot("open", &file.path)?, file.row_type.bytes() as usize);
        buffer.resize(buffer.len().max(row_bytes), 0);
        let (isa, at_once) = (Isa::available()[0], 4 * buffer.len() / row_bytes);
        let (mut own, mut scores) = (
            Best { floor: best.floor, ..Best::new(self.options.per_video.unwrap_or(self.options.top).get()) },
            Vec::new(),
        );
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
            dot_rows(isa, values, &self.embedding, &mut scores);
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

#[derive(Clone, Copy)]
struct Hit<'a> {
    score: f32,
    video: &'a str,
    row: usize,
}

/// Keeps the best `top` hits, in twice their room.
struct Best<'a> {
    top: usize,
    hits: Vec<Hit<'a>>,
    /// No score below this can be among them.
    floor: f32,
}

impl<'a> Best<'a> {
    fn new(top: usize) -> Self {
        Self { top, hits: Vec::new(), floor: f32::NEG_INFINITY }
    }

    fn offer(&mut self, hit: Hit<'a>) {
        if hit.score >= self.floor {
            self.hits.push(hit);
            if self.hits.len() >= self.top.saturating_mul(2) {
                self.prune();
                self.floor = self.hits[self.top - 1].score;
            }
        }
    }

    fn prune(&mut self) {
        let by_score = |a: &Hit, b: &Hit| b.score.partial_cmp(&a.score).unwrap_or(Ordering::Equal);
        self.hits.sort_by(|a, b| by_score(a, b).then((a.video, a.row).cmp(&(b.video, b.row))));
        self.hits.truncate(self.top);
    }

    fn into_sorted(mut self) -> Vec<Hit<'a>> {
        self.prune();
        self.hits
    }
}

fn add_captions(moments: &mut [Moment], row_seconds: f64, captions: &Source) -> Result<()> {
    let mut by_video = HashMap::<String, Vec<usize>>::new();
    for (at, moment) in moments.iter().enumerate() {
        by_video.entry(moment.video.clone()).or_default().push(at);
    }
    let take = |Track { id, cues }| {
        for moment in &by_video[&id] {
            let Moment { time, caption, .. } = &mut moments[*moment];
            let overlaps = cues.iter().map(|cue| (cue.end.min(*time + row_seconds) - cue.start.max(*time), &cue.text));
            let most = overlaps.filter(|&(overlap, _)| overlap > 0.0).rev().max_by(|a, b| a.0.total_cmp(&b.0));
            *caption = most.map(|(_, text)| text.clone());
        }
        Ok(())
    };
    captions.for_each("captions", |id| by_video.contains_key(id), |track| track, take).map(drop)
}

//! Finds the rows that score best against a text.

mod best;
mod scan;

use std::collections::HashMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use reelpack_dataset::Features;
use reelpack_dataset::id::Naming;
use reelpack_dataset::layout::CAPTIONS;
use serde::Serialize;

use best::Hit;
use scan::{Query, Store};

use crate::captions::{Source, Track, Tracks};
use crate::extract::Device;
use crate::models::native;
use crate::progress::{MAX_NAMED, note};
use crate::text::{self, Matcher};
use crate::{Error, Result};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Moments to list
    pub top: NonZeroUsize,
    /// At most this many of them from one video
    pub per_video: Option<NonZeroUsize>,
    /// Show these captions [default: the dataset's]
    pub captions: Option<PathBuf>,
    pub text: text::Options,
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
    /// Files that could not be searched.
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
    let query =
        Query { embedding: matcher.tower.embed(&[text])?.concat(), isa: native::isa()?, matcher: &matcher, options };
    let (hits, mut errors) = store.scan(&query)?;
    if hits.is_empty() && !errors.is_empty() {
        return Err(errors.swap_remove(0));
    }
    errors.iter().take(MAX_NAMED).for_each(|error| note(format_args!("left out: {error}")));
    let moment = |Hit { score, video, row }: Hit| Moment {
        video: video.into(),
        time: row as f64 / store.rows_per_second,
        score,
        caption: None,
    };
    let mut moments: Vec<Moment> = hits.into_iter().map(moment).collect();
    if let Some(captions) = options.captions.clone().or(Some(folder.join(CAPTIONS)).filter(|path| path.exists())) {
        add_captions(&mut moments, 1.0 / store.rows_per_second, &Source::open(&captions, None, Naming::Name)?)?;
    }
    Ok(Found { moments, bad_files: errors.len() })
}

fn add_captions(moments: &mut [Moment], row_seconds: f64, captions: &Source) -> Result<()> {
    let mut by_video = HashMap::<String, Vec<usize>>::new();
    for (at, moment) in moments.iter().enumerate() {
        by_video.entry(moment.video.clone()).or_default().push(at);
    }
    let take = |Track { id, cues, .. }| {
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

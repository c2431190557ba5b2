//! Removes the repeats that rolling captions are full of.

mod mmpt;
mod words;

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::read::Reading;
use super::stats::{Stats, ratio};
use super::write::{self, Format, Writer};
use super::{Cue, Losses, Source, Track};
use crate::extract::folder::Lengths;
use crate::files::Written;
use crate::progress::counted;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// Keep each spoken word once, whole and in order
    #[default]
    Words,
    /// The published method, which matches characters and cuts some words
    Mmpt,
}

#[derive(Clone, Debug, Default, Hash, Serialize)]
#[non_exhaustive]
pub struct Options {
    pub method: Method,
    /// Seed of the mmpt method's draws
    pub seed: u64,
}

/// Figures before and after.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub videos: usize,
    pub before: Stats,
    pub after: Stats,
    /// The same over the videos that have features, and the length of those.
    #[serde(skip)]
    pub filmed: ([Stats; 2], f64),
    /// Files in another language, or in a second format.
    pub files_passed_over: usize,
    #[serde(flatten)]
    pub losses: Losses,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "dedup: captions of {}{}", counted(self.videos, "video"), self.losses)?;
        if self.files_passed_over > 0 {
            write!(f, "\n  {} in another language or format passed over", counted(self.files_passed_over, "file"))?;
        }
        write!(f, "\n  {:<30}{:>12}{:>12}", "", "before", "after")?;
        let mut line = |name: &str, sides: [Stats; 2], digits: usize, value: &dyn Fn(Stats) -> f64| {
            write!(f, "\n  {name:<30}{:>12.digits$}{:>12.digits$}", value(sides[0]), value(sides[1]))
        };
        let (all, (filmed, video_seconds)) = ([self.before, self.after], self.filmed);
        line("cues", all, 0, &|stats| stats.cues as f64)?;
        line("words", all, 0, &|stats| stats.words as f64)?;
        line("words a cue", all, 1, &|stats| ratio(stats.words as f64, stats.cues as f64))?;
        line("seconds a cue", all, 1, &|stats| ratio(stats.cue_seconds, stats.cues as f64))?;
        line("words a second of captions", all, 1, &|stats| ratio(stats.words as f64, stats.covered_seconds))?;
        if video_seconds > 0.0 {
            line("words a second of video", filmed, 1, &|stats| stats.words as f64 / video_seconds)?;
            line("captioned share of video", filmed, 2, &|stats| stats.covered_seconds / video_seconds)?;
        }
        Ok(())
    }
}

/// Runs the method on each track between the calls of `before` and `after`; `take` gets the results in order.
fn run<T: Send>(
    captions: &Source,
    options: &Options,
    wanted: impl Fn(&str) -> bool + Sync,
    before: impl Fn(&Track) -> T + Sync,
    after: impl Fn(T, Track) -> T + Sync,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<Losses> {
    match options.method {
        Method::Words => {
            let work = |track: Track| after(before(&track), Track { cues: words::dedup(track.cues), ..track });
            captions.read_as(Reading::WithoutMarkup).for_each("dedup", wanted, work, take)
        }
        // Its draws are one stream over all videos, so it takes every one, in file order.
        Method::Mmpt => {
            let mut draws = mmpt::Draws::new(options.seed);
            captions.read_as(Reading::LikeMmpt).for_each(
                "dedup",
                |_| true,
                |track| (before(&track), track),
                |(seen, track)| {
                    let track = Track { cues: mmpt::dedup(track.cues, &mut draws), ..track };
                    if wanted(&track.id) { take(after(seen, track)) } else { Ok(()) }
                },
            )
        }
    }
}

/// Writes the deduplicated `captions` to `out`, a `.pkl` or `.json` file. `lengths` only adds figures.
pub fn dedup(captions: &Source, lengths: &Lengths, out: &Path, options: &Options) -> Result<(Summary, Written)> {
    let format = Format::of(out)?;
    write::must_differ(captions.path(), out)?;
    let mut writer = Writer::create(out, format)?;
    let mut summary = Summary { files_passed_over: captions.passed_over, ..Summary::default() };
    let before = |track: &Track| ([Stats::of(&track.cues); 2], lengths.seconds(&track.id), Vec::new());
    let after = |([before, _], seconds, _): ([Stats; 2], _, _), track: Track| {
        ([before, Stats::of(&track.cues)], seconds, format.encode(&track))
    };
    summary.losses = run(
        captions,
        options,
        |_| true,
        before,
        after,
        |([before, after], seconds, entry)| {
            summary.videos += 1;
            summary.before += before;
            summary.after += after;
            if let Some(seconds) = seconds {
                let ([filmed_before, filmed_after], video_seconds) = &mut summary.filmed;
                *filmed_before += before;
                *filmed_after += after;
                *video_seconds += seconds;
            }
            writer.append(&entry)
        },
    )?;
    if summary.after.cues == 0 && summary.losses.total() > 0 {
        return Err(Error::invalid(captions.path(), "no cue could be read; see the causes above"));
    }
    Ok((summary, vec![(out.to_owned(), writer.commit()?)]))
}

/// One video's cues before and after.
pub fn show(captions: &Source, id: &str, options: &Options) -> Result<[Vec<Cue>; 2]> {
    let mut found = None;
    let before = |track: &Track| [if track.id == id { track.cues.clone() } else { Vec::new() }, Vec::new()];
    run(
        captions,
        options,
        |other| other == id,
        before,
        |[before, _], track| [before, track.cues],
        |cues| {
            found = Some(cues);
            Ok(())
        },
    )?;
    found.ok_or_else(|| Error::invalid(captions.path(), format!("has no captions for the video {id:?}; check the id")))
}

//! Removes the repeats that rolling captions are full of. Written captions pass through as they are.

mod mmpt;
pub(crate) mod overlap;
mod summary;
mod words;

use std::mem;

use reelpack_dataset::Key;
use reelpack_runtime::{Error, Result};
use serde::{Deserialize, Serialize};

pub use summary::{Filmed, Summary};

use crate::losses::Losses;
use crate::source::Source;
use crate::stats::Stats;
use crate::track::{Cue, Kind, Pass, Reading, Track, Tracks};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// Keeps each spoken word once, whole and in order.
    #[default]
    Words,
    /// The published method, which matches characters and cuts some words.
    Mmpt,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    pub method: Method,
    /// Of the draws of [`Method::Mmpt`].
    pub seed: u64,
}

/// A track without its repeats, and its figures with and without them.
#[derive(Clone, Debug)]
pub struct Deduplicated {
    pub track: Track,
    pub before: Stats,
    pub after: Stats,
}

/// Runs `work` on each deduplicated track, in parallel where the method allows, and gives the results to `take`
/// in order. It is for the caller to fill in [`Summary::filmed`] and [`Summary::files_passed_over`].
pub fn for_each<T: Send>(
    tracks: &impl Tracks,
    options: &Options,
    work: impl Fn(Deduplicated) -> T + Sync,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<Summary> {
    struct Worked<T> {
        before: Stats,
        after: Stats,
        kind: Kind,
        result: T,
    }
    let measure = |track: &Track| Stats::of(&track.cues);
    let finish = |before, track: Track| {
        let after = measure(&track);
        Worked { before, after, kind: track.kind, result: work(Deduplicated { track, before, after }) }
    };
    let mut summary = Summary::default();
    summary.losses = run(tracks, options, &|_| true, measure, finish, |worked| {
        summary.videos += 1;
        summary.written += usize::from(worked.kind == Kind::Written);
        summary.before += worked.before;
        summary.after += worked.after;
        take(worked.result)
    })?;
    Ok(summary)
}

/// One video's cues with and without their repeats.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub before: Vec<Cue>,
    pub after: Vec<Cue>,
}

pub fn show(captions: &Source, id: &str, options: &Options) -> Result<Comparison> {
    let key = Key::of(id);
    let is_shown = |id: &str| Key::of(id) == key;
    let copy = |track: &Track| if is_shown(&track.id) { track.cues.clone() } else { Vec::new() };
    let compare = |before, track: Track| Comparison { before, after: track.cues };
    let mut found = None;
    run(captions, options, &is_shown, copy, compare, |comparison| {
        found = Some(comparison);
        Ok(())
    })?;
    found.ok_or_else(|| Error::invalid(captions.path(), format!("has no captions for the video {id:?}; check the id")))
}

/// `look` sees each track before the method does, and `finish` gets what it saw with the deduplicated track.
fn run<Seen: Send, T: Send>(
    tracks: &impl Tracks,
    options: &Options,
    wanted: &(dyn Fn(&str) -> bool + Sync),
    look: impl Fn(&Track) -> Seen + Sync,
    finish: impl Fn(Seen, Track) -> T + Sync,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<Losses> {
    let pass = |reading| Pass { reading, ..Pass::new("dedup") };
    match options.method {
        Method::Words => {
            let work = |mut track: Track| {
                let seen = look(&track);
                if track.kind == Kind::Speech {
                    track.cues = words::dedup(mem::take(&mut track.cues), track.never_rolls);
                }
                finish(seen, track)
            };
            tracks.for_each_in(pass(Reading::WithoutMarkup), wanted, work, take)
        }
        // Its draws are one stream over all videos, so it takes every one, in file order.
        Method::Mmpt => {
            let mut draws = mmpt::Draws::new(options.seed);
            let work = |track: Track| (look(&track), track);
            let in_order = |(seen, mut track): (Seen, Track)| {
                if track.kind == Kind::Speech {
                    track.cues = mmpt::dedup(mem::take(&mut track.cues), &mut draws);
                }
                if wanted(&track.id) { take(finish(seen, track)) } else { Ok(()) }
            };
            tracks.for_each_in(pass(Reading::LikeMmpt), |_| true, work, in_order)
        }
    }
}

//! Removes the repeats that rolling captions are full of.

mod mmpt;
mod words;

use std::fmt;
use std::path::Path;

use reelpack_dataset::Checksum;
use serde::{Deserialize, Serialize};

use super::read::{Losses, Source};
use super::write::{self, Format, Writer};
use super::{Cue, Track};
use crate::progress::counted;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// Keep each spoken word once, whole and in order
    #[default]
    Words,
    /// The published method, which matches characters and cuts some words
    Mmpt,
}

#[derive(Clone, Debug, Default, Hash, Serialize, clap::Args)]
#[command(next_help_heading = "Deduplication")]
#[group(id = "deduplication")]
#[non_exhaustive]
pub struct Options {
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub method: Method,
    /// Seed of the mmpt method's draws
    #[arg(long, value_name = "N", default_value_t)]
    pub seed: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub videos: usize,
    pub cues_before: usize,
    pub cues_after: usize,
    #[serde(flatten)]
    pub losses: Losses,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [before, after] = [self.cues_before, self.cues_after].map(|count| counted(count, "cue"));
        write!(f, "dedup: captions of {}: {before} became {after}{}", counted(self.videos, "video"), self.losses)
    }
}

/// The default method, on one video's cues.
pub fn by_words(cues: Vec<Cue>) -> Vec<Cue> {
    words::dedup(cues)
}

/// Writes the deduplicated `captions` to `out`, a `.pkl` or `.json` file.
pub fn dedup(captions: &Path, out: &Path, options: &Options) -> Result<(Summary, Checksum)> {
    let format = Format::of(out)?;
    write::must_differ(captions, out)?;
    let mut source = Source::new(captions);
    source.skip_numbers = options.method == Method::Mmpt;
    let (mut writer, mut summary) = (Writer::create(out, format)?, Summary::default());
    let finish = |Track { id, cues }, method: &mut dyn FnMut(Vec<Cue>) -> Vec<Cue>| {
        let (before, track) = (Vec::len(&cues), Track { id, cues: method(cues) });
        (before, track.cues.len(), format.encode(&track))
    };
    let mut save = |(before, after, entry): (usize, usize, Vec<u8>)| {
        summary.videos += 1;
        summary.cues_before += before;
        summary.cues_after += after;
        writer.append(&entry)
    };
    let mut draws = mmpt::Draws::new(options.seed);
    summary.losses = match options.method {
        Method::Words => source.for_each("dedup", |_| true, |track| finish(track, &mut words::dedup), save)?,
        // Its draws are one stream over all videos, so it runs in file order.
        Method::Mmpt => source.for_each(
            "dedup",
            |_| true,
            |track| track,
            |track| save(finish(track, &mut |cues| mmpt::dedup(cues, &mut draws))),
        )?,
    };
    if summary.videos == 0 && summary.losses.total() > 0 {
        return Err(Error::invalid(captions, "no video's captions could be read; see the causes above"));
    }
    Ok((summary, writer.commit()?))
}

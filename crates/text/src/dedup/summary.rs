//! What deduplication did to all videos together.

use std::fmt;
use std::path::Path;

use reelpack_runtime::progress::counted;
use reelpack_runtime::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::losses::Losses;
use crate::stats::{Stats, ratio};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub videos: usize,
    /// Those of them whose captions are written ones.
    #[serde(default)]
    pub written: usize,
    pub before: Stats,
    pub after: Stats,
    #[serde(skip)]
    pub filmed: Filmed,
    /// Files in another language, or in a second format.
    pub files_passed_over: usize,
    #[serde(flatten)]
    pub losses: Losses,
}

/// Sums over the videos whose length is known.
#[derive(Clone, Copy, Debug, Default)]
pub struct Filmed {
    pub before: Stats,
    pub after: Stats,
    pub seconds: f64,
}

impl Summary {
    /// Some bad captions are counted and left out, but nothing else is an error. `captions` is where they were.
    pub fn must_have_read_any(&self, captions: &Path) -> Result<()> {
        if self.after.cues == 0 && self.losses.total() > 0 {
            return Err(Error::invalid(captions, "no cue could be read; see the causes above"));
        }
        Ok(())
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "dedup: captions of {}{}", counted(self.videos, "video"), self.losses)?;
        match (self.videos - self.written, self.written) {
            (0, 0) => {}
            (_, 0) => write!(f, "\n  taken as speech")?,
            (0, _) => write!(f, "\n  taken as written captions, which are all kept")?,
            (speech, written) => write!(f, "\n  {speech} taken as speech, and {written} as written captions")?,
        }
        if self.files_passed_over > 0 {
            write!(
                f,
                "\n  {} in another language, format or folder passed over",
                counted(self.files_passed_over, "file")
            )?;
        }
        write!(f, "\n  {:<30}{:>12}{:>12}", "", "before", "after")?;

        let mut table = Table { f, before: self.before, after: self.after };
        table.line("cues", 0, |stats| stats.cues as f64)?;
        table.line("words", 0, |stats| stats.words as f64)?;
        table.line("words a cue", 1, |stats| ratio(stats.words as f64, stats.cues as f64))?;
        table.line("seconds a cue", 1, |stats| ratio(stats.cue_seconds, stats.cues as f64))?;
        table.line("words a second of captions", 1, |stats| ratio(stats.words as f64, stats.covered_seconds))?;

        let Filmed { before, after, seconds } = self.filmed;
        if seconds > 0.0 {
            let mut table = Table { f, before, after };
            table.line("words a second of video", 1, |stats| stats.words as f64 / seconds)?;
            table.line("captioned share of video", 2, |stats| stats.covered_seconds / seconds)?;
        }
        Ok(())
    }
}

struct Table<'a, 'f> {
    f: &'a mut fmt::Formatter<'f>,
    before: Stats,
    after: Stats,
}

impl Table<'_, '_> {
    fn line(&mut self, name: &str, decimals: usize, figure: impl Fn(Stats) -> f64) -> fmt::Result {
        write!(self.f, "\n  {name:<30}{:>12.decimals$}{:>12.decimals$}", figure(self.before), figure(self.after))
    }
}

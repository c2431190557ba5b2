//! One video's captions, and how a stage goes through those of many.

use std::sync::Arc;

pub use reelpack_dataset::Cue;
use reelpack_runtime::Result;

use crate::losses::Losses;

/// The captions of one video.
#[derive(Clone, Debug, PartialEq)]
pub struct Track {
    pub id: String,
    /// Their file, relative to the folder that was named. Of a file that was named, only the name.
    pub source: Arc<str>,
    pub cues: Vec<Cue>,
}

/// How the texts of `raw_caption.json` and of pickles are taken. Other formats always lose their markup.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// They may have been through `dedup`, and must not lose their markup twice.
    Verbatim,
    WithoutMarkup,
    /// MMPT skips a text that JSON holds as a number.
    LikeMmpt,
}

/// One trip through all tracks.
#[derive(Clone, Copy, Debug)]
pub struct Pass<'a> {
    /// The title of its progress bar.
    pub stage: &'a str,
    pub reading: Reading,
    /// Whether to neither name nor count what cannot be read, because an earlier pass has.
    pub is_quiet: bool,
}

impl<'a> Pass<'a> {
    pub fn new(stage: &'a str) -> Self {
        Self { stage, reading: Reading::Verbatim, is_quiet: false }
    }
}

/// The captions of many videos: one track for each, always in the same order, and never all in memory.
pub trait Tracks: Sync {
    /// Runs `work` in parallel on each track whose id is `wanted`, and gives the results to `take` in order.
    fn for_each<T: Send>(
        &self,
        stage: &str,
        wanted: impl Fn(&str) -> bool + Sync,
        work: impl Fn(Track) -> T + Sync,
        take: impl FnMut(T) -> Result<()>,
    ) -> Result<Losses>;

    /// The same, for a pass that reads in its own way. Only tracks that are parsed from users' files can differ.
    fn for_each_in<T: Send>(
        &self,
        pass: Pass,
        wanted: impl Fn(&str) -> bool + Sync,
        work: impl Fn(Track) -> T + Sync,
        take: impl FnMut(T) -> Result<()>,
    ) -> Result<Losses> {
        self.for_each(pass.stage, wanted, work, take)
    }
}

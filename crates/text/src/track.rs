//! One video's captions, and how a stage goes through those of many.

use std::sync::Arc;

pub use reelpack_dataset::{Cue, Kind, Subset};
use reelpack_runtime::Result;

use crate::losses::Losses;

/// The captions of one video.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Track {
    pub id: String,
    /// Their file, relative to the folder that was named. Of a file that was named, only the name.
    pub source: Arc<str>,
    pub cues: Vec<Cue>,
    pub kind: Kind,
    /// Where its file puts the video.
    pub subset: Option<Subset>,
    /// Its file showed each line whole, so words that come again were said again.
    pub never_rolls: bool,
}

/// How the speech in `raw_caption.json` and in pickles is taken. That of other formats always loses its markup.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// They may have been through `dedup`, and must not lose their markup twice.
    Verbatim,
    WithoutMarkup,
    /// MMPT skips a text that JSON holds as a number, and takes all that has times for speech, as it is shown.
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

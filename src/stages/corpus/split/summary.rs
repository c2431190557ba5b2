//! What the split did.

use std::collections::BTreeMap;
use std::fmt;

use reelpack_dataset::store::Reason;
use serde::Serialize;

use crate::captions::Losses;
use crate::captions::stats::{Stats, ratio};
use crate::progress::counted;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub train: usize,
    pub val: usize,
    pub left_out: BTreeMap<Reason, usize>,
    /// Over the videos that have both features and captions.
    pub video_seconds: f64,
    pub captions: Stats,
    /// How many entries of each `--exclude` list matched, in words.
    #[serde(skip)]
    pub matches: Vec<String>,
    #[serde(skip)]
    pub losses: Losses,
}

impl Summary {
    pub fn failures(&self) -> usize {
        self.losses.total() + self.left_out.get(&Reason::BadFeatures).unwrap_or(&0)
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "split: {} to train, {} to val{}", counted(self.train, "video"), self.val, self.losses)?;
        for line in &self.matches {
            write!(f, "\n  {line}")?;
        }
        for (reason, &count) in &self.left_out {
            write!(f, "\n  {} {reason} (listed in left_out.jsonl)", counted(count, "video"))?;
        }
        if self.video_seconds > 0.0 {
            let words = ratio(self.captions.words as f64, self.video_seconds);
            let covered = 100.0 * ratio(self.captions.covered_seconds, self.video_seconds);
            write!(f, "\n  {words:.1} words a second of video; captions last {covered:.0}% as long as the videos")?;
        }
        Ok(())
    }
}

//! Assigns each video to training or validation, once and for all.
//!
//! A seeded hash of the id decides. Videos that are in the lists already keep their side and their
//! place, and newcomers follow them, so that earlier shards stay as they are.

mod assign;
mod candidates;
mod exclude;
mod lists;

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) use candidates::Candidates;
pub(crate) use exclude::Excluded;
pub(crate) use lists::Lists;

use crate::captions::stats::{Stats, ratio};
use crate::captions::{Losses, Source};
use crate::extract::Status;
use crate::extract::folder::{Lengths, Manifest};
use crate::progress::counted;
use crate::{Error, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Options {
    /// Share of the videos that goes to validation
    pub val_fraction: f64,
    /// Seed of the hash that picks them
    pub split_seed: u64,
    /// Leave out a benchmark's videos, and their near-duplicates. Repeatable.
    #[serde(skip)]
    pub exclude: Vec<PathBuf>,
    /// Go on even though some planned videos have not been attempted
    #[serde(skip)]
    pub allow_incomplete: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { val_fraction: 0.01, split_seed: 0, exclude: Vec::new(), allow_incomplete: false }
    }
}

/// Why a video is in neither list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    NoCaptions,
    NoFeatures,
    NoCueInVideo,
    BadFeatures,
    Curated,
    Excluded,
    DuplicateOfExcluded,
    BridgesSplits,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::NoCaptions => "with features but no captions",
            Self::NoFeatures => "with captions but no features",
            Self::NoCueInVideo => "with no cue that starts before the video ends",
            Self::BadFeatures => "with an unusable feature file",
            Self::Curated => "removed by curation",
            Self::Excluded => "on an --exclude list",
            Self::DuplicateOfExcluded => "nearly the same as an excluded one",
            Self::BridgesSplits => "nearly the same as videos on both sides",
        })
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub train: usize,
    pub val: usize,
    pub left_out: BTreeMap<Reason, usize>,
    /// Over the videos that have both features and captions.
    pub video_seconds: f64,
    pub captions: Stats,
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
        for (reason, &count) in &self.left_out {
            write!(f, "\n  {} {reason} (listed in left_out.jsonl)", counted(count, "video"))?;
        }
        if self.video_seconds > 0.0 {
            let [words, covered] =
                [self.captions.words as f64, self.captions.covered_seconds].map(|part| ratio(part, self.video_seconds));
            write!(
                f,
                "\n  {words:.1} words a second of video; captions last {:.0}% as long as the videos",
                100.0 * covered
            )?;
        }
        Ok(())
    }
}

/// Writes `train.lst`, `val.lst` and `left_out.jsonl` into `out`. With `captions`, only videos that
/// have a cue are listed, and near-duplicates stay together.
pub fn split(features: &Path, captions: Option<&Source>, out: &Path, options: &Options) -> Result<Summary> {
    if !options.allow_incomplete && Manifest::read(features)?.is_some() {
        refuse_pending(features, Status::of(features)?.pending)?;
    }
    let (excluded, lengths) = (Excluded::read(&options.exclude)?, Lengths::read(features)?);
    let lists = Lists::decide(
        Candidates { features, lengths, captions, excluded, curated: HashSet::new(), keep_late_cues: false },
        out,
        options,
    )?;
    lists.save(out)?;
    Ok(lists.summary)
}

pub(crate) fn refuse_pending(features: &Path, pending: usize) -> Result<()> {
    if pending == 0 {
        return Ok(());
    }
    let problem = format!(
        "{} still pending, never attempted; finish the extraction, or pass --allow-incomplete",
        counted(pending, "video")
    );
    Err(Error::invalid(features, problem))
}

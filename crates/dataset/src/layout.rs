//! The names of a dataset's files.

use std::fmt;
use std::ops::{Index, IndexMut};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub const FEATURES: &str = "features";
pub const STORE: &str = "store";
pub const SHARDS: &str = "shards";
pub const MANIFEST: &str = "manifest.json";
pub const CARD: &str = "DATASET_CARD.md";
pub const VIDEOS_TABLE: &str = "videos.parquet";
pub const CUES_TABLE: &str = "cues.parquet";
pub const SHOTS_TABLE: &str = "shots.parquet";
/// What `reelpack analyze` keeps beside its tables, so as to do each video once.
pub const ANALYSIS: &str = "analysis";
pub const CAPTIONS_STEM: &str = "raw_caption_dedup";
/// The published captions: deduplicated, and curated if that is on.
pub const CAPTIONS: &str = "raw_caption_dedup.pkl";
/// With curation, the captions that it was given.
pub const UNCURATED: &str = "uncurated_captions.pkl";
pub const REMOVALS: &str = "raw_caption_dedup.removed.jsonl";
pub const LEFT_OUT: &str = "left_out.jsonl";
/// What the lists were drawn with.
pub const SPLIT_SETTINGS: &str = "split.json";
/// What each stage and output was made from.
pub const LEDGER: &str = "build_state.json";
pub const REPORT: &str = "report.html";

/// What a build replaces together.
pub(crate) const PUBLISHED: [&str; 15] = [
    STORE,
    SHARDS,
    MANIFEST,
    CARD,
    VIDEOS_TABLE,
    CUES_TABLE,
    SHOTS_TABLE,
    CAPTIONS,
    UNCURATED,
    REMOVALS,
    LEFT_OUT,
    SPLIT_SETTINGS,
    LEDGER,
    Split::Train.list_name(),
    Split::Val.list_name(),
];
/// Shards that a killed build of format 1 left behind.
pub(crate) const OUTDATED_BY_A_BUILD: [&str; 2] = ["shards.next", "shards.last"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    Train,
    Val,
}

impl Split {
    pub const BOTH: [Self; 2] = [Self::Train, Self::Val];

    pub fn name(self) -> &'static str {
        match self {
            Self::Train => "train",
            Self::Val => "val",
        }
    }

    pub const fn list_name(self) -> &'static str {
        match self {
            Self::Train => "train.lst",
            Self::Val => "val.lst",
        }
    }

    pub fn list(self, folder: &Path) -> PathBuf {
        folder.join(self.list_name())
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// One thing for each split.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct Sides<T> {
    pub train: T,
    pub val: T,
}

impl<T> Sides<T> {
    pub fn from_fn(mut make: impl FnMut(Split) -> T) -> Self {
        Self { train: make(Split::Train), val: make(Split::Val) }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Split, &T)> + Clone {
        Split::BOTH.into_iter().map(|split| (split, &self[split]))
    }
}

impl<T> Index<Split> for Sides<T> {
    type Output = T;

    fn index(&self, split: Split) -> &T {
        match split {
            Split::Train => &self.train,
            Split::Val => &self.val,
        }
    }
}

impl<T> IndexMut<Split> for Sides<T> {
    fn index_mut(&mut self, split: Split) -> &mut T {
        match split {
            Split::Train => &mut self.train,
            Split::Val => &mut self.val,
        }
    }
}

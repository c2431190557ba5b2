//! What a dataset remembers from build to build, apart from its videos: `store/state.json`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{BuildSettings, Content, Sources};
use crate::{Checksum, Fingerprint, Result, json};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    pub format_version: u32,
    /// `None` until a build has been published.
    pub settings: Option<BuildSettings>,
    pub sources: Sources,
    /// The ids on every `--exclude` list so far.
    pub excluded: BTreeSet<String>,
    /// The videos in every `--exclude` folder so far.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excluded_videos: Vec<Removed>,
    pub removed: Vec<Removed>,
}

/// A video that stays out, under this id or any other.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Removed {
    pub id: String,
    /// `None` if it was never hashed, or if a copy of it stays.
    pub content: Option<Content>,
    /// What its print is saved under, by which its copies are known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub analysis: Option<Fingerprint>,
}

impl Default for State {
    fn default() -> Self {
        Self {
            format_version: json::FORMAT_VERSION,
            settings: None,
            sources: Sources::default(),
            excluded: BTreeSet::new(),
            excluded_videos: Vec::new(),
            removed: Vec::new(),
        }
    }
}

impl State {
    pub fn file(store: &Path) -> PathBuf {
        store.join("state.json")
    }

    /// `None` if there is no store.
    pub fn read(store: &Path) -> Result<Option<Self>> {
        json::read(&Self::file(store))
    }

    pub fn write(&self, store: &Path) -> Result<Checksum> {
        json::write(&Self::file(store), self)
    }
}

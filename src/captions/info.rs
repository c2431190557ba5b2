//! What yt-dlp's `ID.info.json` files say about videos.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::Deserialize;

use crate::Result;
use crate::plan::Key;
use crate::plan::scan::{Found, scan};
use reelpack_dataset::Stamp;

#[derive(Debug, Default, Deserialize)]
pub struct Info {
    pub license: Option<String>,
    /// In seconds.
    pub duration: Option<f64>,
    pub webpage_url_domain: Option<String>,
}

#[derive(Default)]
pub struct InfoFiles(HashMap<Key, Found>);

impl InfoFiles {
    pub fn find(folders: &[PathBuf]) -> Result<Self> {
        let with_key = |found: Found| Some((Key::of(str::from_utf8(found.stem()).ok()?.strip_suffix(".info")?), found));
        Ok(Self(scan(folders, &["json"])?.files.into_iter().filter_map(with_key).collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Nothing is known of a video whose file is missing or unreadable.
    pub fn read(&self, id: &str) -> Info {
        let text = self.0.get(&Key::of(id)).and_then(|found| reelpack_dataset::read_text(&found.path()).ok());
        text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
    }

    /// Changes whenever any of the files does.
    pub fn version(&self) -> Vec<(Key, Option<Stamp>)> {
        let mut stamps: Vec<_> = self.0.iter().map(|(key, found)| (*key, Stamp::of(&found.path()).ok())).collect();
        stamps.sort_unstable_by_key(|(key, _)| *key);
        stamps
    }
}

//! Benchmarks' lists of videos, in the forms in which they are handed out.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use reelpack_dataset::table::ids_in;
use serde_json::Value;

use crate::plan::without_video_extension;
use crate::{Error, Result};
use reelpack_dataset::has_extension;

#[derive(Default)]
pub struct Excluded(HashSet<String>);

impl Excluded {
    pub fn read(lists: &[PathBuf]) -> Result<Self> {
        let mut ids = HashSet::new();
        for path in lists {
            let entries = entries(path)?;
            if entries.is_empty() {
                return Err(Error::invalid(
                    path,
                    "names no video; give ids one a line, a table with video_id, or YouCook2's annotations",
                ));
            }
            // Entries may be `405/ID`, `ID.mp4` or a YouTube address.
            let names = entries.iter().filter_map(|entry| entry.trim().rsplit(['/', '\\']).next());
            let bare = names
                .filter_map(|name| name.strip_prefix("watch?v=").map_or(Some(name), |query| query.split('&').next()));
            ids.extend(bare.flat_map(|name| [name, without_video_extension(name)]).map(str::to_owned));
        }
        Ok(Self(ids))
    }

    /// yt-dlp's usual file name, `Title [ID]`, counts as its ID.
    pub fn has(&self, id: &str) -> bool {
        let bracketed = || id.strip_suffix(']')?.rsplit_once('[').map(|(_, inner)| inner);
        self.0.contains(id) || bracketed().is_some_and(|inner| self.0.contains(inner))
    }
}

fn entries(path: &Path) -> Result<Vec<String>> {
    let text = reelpack_dataset::read_text(path)?;
    if !has_extension(path, &["json"]) {
        return Ok(ids_in(&text));
    }
    let json: Value =
        serde_json::from_str(&text).map_err(|error| Error::invalid(path, format!("{error}; download it again")))?;
    Ok(match json.get("database").unwrap_or(&json) {
        Value::Array(ids) => {
            ids.iter().filter_map(|id| id.as_str().or(id["video_id"].as_str())).map(Into::into).collect()
        }
        Value::Object(videos) => {
            videos.iter().filter(|(_, video)| video.is_object()).map(|(id, _)| id.clone()).collect()
        }
        _ => Vec::new(),
    })
}

//! The lists of a folder. They are read too, since their videos keep their side and their place.

use std::collections::HashMap;
use std::path::Path;

use reelpack_dataset::layout::{self, Sides, Split};
use reelpack_dataset::store::{Place, Video};
use reelpack_dataset::{Key, Written, json, list, remove_if_present, write_file};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Result;

/// How videos are drawn for validation: `split.json`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Drawing {
    /// Share of the videos that goes to validation.
    pub val_fraction: f64,
    /// Of the hash that picks them.
    pub split_seed: u64,
}

impl Default for Drawing {
    fn default() -> Self {
        Self { val_fraction: 0.01, split_seed: 0 }
    }
}

pub struct EarlierLists {
    pub places: HashMap<Key, Place>,
    pub drawn_with: Option<Drawing>,
}

impl EarlierLists {
    pub fn read(folder: &Path) -> Result<Self> {
        let mut places = HashMap::new();
        for split in Split::BOTH {
            match list::read(&split.list(folder)) {
                Err(error) if error.is_not_found() => {}
                ids => places.extend(ids?.iter().enumerate().map(|(index, id)| (Key::of(id), Place { split, index }))),
            }
        }
        Ok(Self { places, drawn_with: json::read(&folder.join(layout::SPLIT_SETTINGS))? })
    }
}

/// The videos of each list, in its order.
pub fn listed(videos: &[Video]) -> Sides<Vec<&Video>> {
    Sides::from_fn(|split| {
        let is_listed = |video: &&Video| video.place.is_some_and(|place| place.split == split);
        let mut videos: Vec<&Video> = videos.iter().filter(is_listed).collect();
        videos.sort_unstable_by_key(|video| video.place);
        videos
    })
}

/// Writes both lists, the reasons of the videos that are in neither, and how they were drawn.
pub fn write_lists(videos: &[Video], drawing: Drawing, folder: &Path) -> Result<Written> {
    let mut written = Written::new();
    for (split, videos) in listed(videos).iter() {
        let ids: Vec<&str> = videos.iter().map(|video| &*video.id).collect();
        written.insert(split.list(folder), list::write(&split.list(folder), &ids)?);
    }

    let mut left_out: Vec<&Video> = videos.iter().filter(|video| video.left_out.is_some()).collect();
    left_out.sort_unstable_by_key(|video| (video.left_out, &video.id));
    let line = |video: &&Video| format!("{}\n", json!({"id": video.id, "reason": video.left_out}));
    let path = folder.join(layout::LEFT_OUT);
    if left_out.is_empty() {
        remove_if_present(&path)?;
    } else {
        let checksum = write_file(&path, left_out.iter().map(line).collect::<String>().as_bytes())?;
        written.insert(path, checksum);
    }

    let path = folder.join(layout::SPLIT_SETTINGS);
    let checksum = json::write(&path, &drawing)?;
    written.insert(path, checksum);
    Ok(written)
}

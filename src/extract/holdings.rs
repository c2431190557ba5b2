//! What a feature folder holds when a run begins, and what its dataset remembers.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use reelpack_dataset::generation::Generation;
use reelpack_dataset::store::{Content, Record, Records, SavedPlan, State, Store};
use reelpack_dataset::{Features, Key, layout};

use crate::Result;

pub struct Holdings {
    pub records: Records,
    /// Of the feature files, sorted.
    files: Vec<Key>,
    /// The ids of those files that Unicode could also spell otherwise.
    spellings: HashMap<Key, String>,
    pub removed: Removed,
    pub temporary_files: Vec<PathBuf>,
    /// The videos whose path only the saved plan knows.
    pub located: Vec<Key>,
}

/// The videos that `reelpack remove` has taken out of a dataset.
#[derive(Default)]
pub struct Removed {
    keys: HashSet<Key>,
    /// By their size.
    contents: HashMap<u64, Vec<Content>>,
}

impl Removed {
    pub fn of(features: &Features) -> Result<Self> {
        let Some(dataset) = features.dataset() else { return Ok(Self::default()) };
        let state = Generation::open(&dataset, |generation| State::read(&generation.path(layout::STORE)))?;
        let mut removed = Self::default();
        for video in state.unwrap_or_default().removed {
            removed.keys.insert(Key::of(&video.id));
            if let Some(content) = video.content {
                removed.contents.entry(content.bytes).or_default().push(content);
            }
        }
        Ok(removed)
    }

    pub fn has(&self, key: Key) -> bool {
        self.keys.contains(&key)
    }

    pub fn of_size(&self, bytes: u64) -> &[Content] {
        self.contents.get(&bytes).map_or(&[], Vec::as_slice)
    }
}

impl Holdings {
    pub fn read(features: &Features) -> Result<Self> {
        // Files first: one that another machine adds meanwhile already has its record.
        let mut files = Vec::new();
        let mut spellings = HashMap::new();
        let temporary_files = features.for_each_id(|id| {
            files.push(Key::of(id));
            if !id.is_ascii() {
                spellings.insert(Key::of(id), id.to_owned());
            }
        })?;
        files.sort_unstable();
        Ok(Self {
            records: Records::read(features)?,
            files,
            spellings,
            removed: Removed::of(features)?,
            located: Vec::new(),
            temporary_files,
        })
    }

    /// Makes up for records that are lost, and for those of format 1, which have no path.
    pub fn fill_gaps(&mut self, features: &Features) -> Result<()> {
        if self.files.iter().any(|&key| self.records.made(key).is_none()) {
            self.recall_from_store(features)?;
        }
        if self.records.iter().any(|(_, history)| history.latest().is_some_and(|record| record.path.is_none())) {
            // A damaged plan is about to be replaced.
            self.located = self.records.locate(SavedPlan(features).video_paths().unwrap_or_default());
        }
        Ok(())
    }

    fn recall_from_store(&mut self, features: &Features) -> Result<()> {
        let Some(dataset) = features.dataset() else { return Ok(()) };
        let read = |generation: &Generation| Store(&generation.path(layout::STORE)).read_videos();
        let videos = match Generation::open(&dataset, read) {
            Err(error) if error.is_not_found() => return Ok(()),
            videos => videos?,
        };
        let mut recalled = Vec::new();
        for video in videos.into_iter().filter(|video| video.rows > 0) {
            let key = Key::of(&video.id);
            let Some(Content { bytes, xxh3 }) = video.content.filter(|_| self.records.made(key).is_none()) else {
                continue;
            };
            recalled.push(Box::new(Record {
                id: video.id.into(),
                bytes,
                xxh3,
                rows: video.rows as u32,
                ..Record::default()
            }));
            recalled.extend(self.records.get(key).and_then(|history| history.failed.clone()));
        }
        self.records.extend(recalled);
        Ok(())
    }

    pub fn file_count(&self) -> usize {
        self.files.len()
    }

    pub fn has_file(&self, key: Key) -> bool {
        self.files.binary_search(&key).is_ok()
    }

    /// How the feature file spells this id, if otherwise.
    pub fn other_spelling(&self, id: &str) -> Option<&str> {
        if id.is_ascii() {
            return None;
        }
        self.spellings.get(&Key::of(id)).map(String::as_str).filter(|held| *held != id)
    }
}

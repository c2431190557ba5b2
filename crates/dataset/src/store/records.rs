//! The record of every attempt at a video's rows. The highest `attempt` is the latest: clocks may disagree.

use std::path::Path;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::journal::{Journal, now};
use super::video::is_default;
use super::{Content, Failure, Features};
use crate::{Key, Result, Stamp, Xxh3};

const FOLDER: &str = "records";

/// One line of a record file; docs/dataset.md explains the fields.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    pub id: Box<str>,
    pub attempt: u32,
    pub time: f64,
    pub bytes: u64,
    pub modified_ns: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub xxh3: Option<Xxh3>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: Option<Box<str>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub rows: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub frames: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub decode_errors: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fast: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopted: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kept_truncated: bool,
    /// `None` for rows that were made before HDR video was tone-mapped, of a video that has not been looked at since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hdr: Option<bool>,
    /// The rows took the place of another video's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replaced: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub renamed_from: Option<Box<str>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure: Option<Box<Failure>>,
}

impl Record {
    /// Of the video at `path`, as of now.
    pub fn new(id: &str, path: &Path, Stamp { bytes, modified_ns }: Stamp) -> Self {
        let path = Some(path.to_string_lossy().into());
        Self { id: id.into(), time: now(), bytes, modified_ns, path, ..Self::default() }
    }

    pub fn stamp(&self) -> Stamp {
        Stamp { bytes: self.bytes, modified_ns: self.modified_ns }
    }

    pub fn content(&self) -> Content {
        Content { bytes: self.bytes, xxh3: self.xxh3 }
    }

    /// Where the video was. Format 1 did not record it.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref().map(Path::new)
    }

    /// Where the video still is, unchanged.
    pub fn video_at_hand(&self) -> Option<&Path> {
        self.path().filter(|path| Stamp::of(path).is_ok_and(|stamp| stamp == self.stamp()))
    }

    pub fn is_damaged(&self) -> bool {
        self.decode_errors > 0 || self.kept_truncated
    }
}

/// The records that count for one id.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// The latest success, which the id's feature file comes from.
    pub made: Option<Box<Record>>,
    /// The latest attempt, if that failed.
    pub failed: Option<Box<Record>>,
}

impl History {
    pub fn latest(&self) -> Option<&Record> {
        self.failed.as_deref().or(self.made.as_deref())
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.failed.as_ref()?.failure.as_deref()
    }

    fn add(&mut self, record: Box<Record>) {
        match record.failure {
            Some(_) => self.failed = Some(record),
            None => *self = Self { made: Some(record), failed: None },
        }
    }
}

/// The history of each id.
#[derive(Default)]
pub struct Records(Vec<(Key, History)>);

impl Records {
    pub fn read(features: &Features) -> Result<Self> {
        let with_key = |record: Record| (Key::of(&record.id), Box::new(record));
        let mut all = Journal::read(&features.folder().join(FOLDER), with_key)?;
        // Of two machines that did the same video at once, one that succeeded has the last word.
        let rank = |record: &Record| (record.attempt, record.failure.is_none(), record.path.is_some());
        all.par_sort_unstable_by(|(a, first), (b, second)| a.cmp(b).then_with(|| rank(first).cmp(&rank(second))));
        let mut records = Self::default();
        all.into_iter().for_each(|(key, record)| records.push(key, record));
        Ok(records)
    }

    pub fn journal(features: &Features) -> Journal<Record> {
        Journal::new(features.folder().join(FOLDER))
    }

    pub fn get(&self, key: Key) -> Option<&History> {
        self.position(key).ok().map(|at| &self.0[at].1)
    }

    /// The record that the id's feature file comes from.
    pub fn made(&self, key: Key) -> Option<&Record> {
        self.get(key)?.made.as_deref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key, &History)> {
        self.0.iter().map(|(key, history)| (*key, history))
    }

    /// Adds records in memory. Each must come after those of its id that it is to outrank.
    pub fn extend(&mut self, records: impl IntoIterator<Item = Box<Record>>) {
        let mut added: Vec<_> = records.into_iter().map(|record| (Key::of(&record.id), record)).collect();
        added.par_sort_by_key(|(key, _)| *key);
        let mut new = Self::default();
        for (key, record) in added {
            match self.position(key) {
                Ok(at) => self.0[at].1.add(record),
                Err(_) => new.push(key, record),
            }
        }
        self.0.append(&mut new.0);
        self.0.sort_by_key(|(key, _)| *key);
    }

    /// Fills in where the videos were whose latest records do not say, and returns which those are.
    pub fn locate(&mut self, paths: impl IntoIterator<Item = (Key, String)>) -> Vec<Key> {
        let mut located = Vec::new();
        for (key, path) in paths {
            let Ok(at) = self.position(key) else { continue };
            let (_, History { made, failed }) = &mut self.0[at];
            if let Some(latest) = failed.as_mut().or(made.as_mut()).filter(|latest| latest.path.is_none()) {
                latest.path = Some(path.into());
                located.push(key);
            }
        }
        located
    }

    /// Keys must come in order.
    fn push(&mut self, key: Key, record: Box<Record>) {
        if self.0.last().is_none_or(|(last, _)| *last != key) {
            self.0.push((key, History::default()));
        }
        let (_, history) = self.0.last_mut().expect("one was pushed");
        history.add(record);
    }

    fn position(&self, key: Key) -> Result<usize, usize> {
        self.0.binary_search_by_key(&key, |(key, _)| *key)
    }
}

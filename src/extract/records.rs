//! The record of every video that has been tried.
//!
//! Each run appends lines to a file of its own in `records/`, so no two writers share a file and
//! nothing needs a lock. A video's record with the highest `attempt` counts: clocks may disagree.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::media::Failure;
use crate::plan::Key;
use reelpack_dataset::IoContext;
use reelpack_dataset::Stamp;

const FOLDER: &str = "records";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// One line of a record file; docs/dataset.md explains the fields.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Record<'a> {
    #[serde(borrow)]
    pub id: Cow<'a, str>,
    pub attempt: u32,
    pub time: f64,
    pub bytes: u64,
    pub modified_ns: i64,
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
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
}

impl<'a> Record<'a> {
    /// The record that follows `previous`, for a file with this stamp.
    pub fn after(previous: Option<&Entry>, id: &'a str, stamp: Stamp) -> Self {
        let attempt = previous.map_or(1, |entry| entry.attempt + 1);
        Self {
            id: id.into(),
            attempt,
            time: (now() * 1e3).round() / 1e3,
            bytes: stamp.bytes,
            modified_ns: stamp.modified_ns,
            ..Self::default()
        }
    }
}

/// Seconds since 1970.
pub fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

/// What is kept of a record in memory.
#[derive(Clone, Debug)]
pub struct Entry {
    key: Key,
    attempt: u32,
    pub stamp: Stamp,
    pub time: f64,
    pub rows: u32,
    pub decode_errors: u32,
    pub fast: bool,
    pub adopted: bool,
    pub kept_truncated: bool,
    /// The video's id, and why it failed.
    pub failure: Option<Box<(String, Failure)>>,
}

impl From<Record<'_>> for Entry {
    fn from(record: Record) -> Self {
        let Record {
            id,
            attempt,
            time,
            bytes,
            modified_ns,
            rows,
            decode_errors,
            fast,
            adopted,
            kept_truncated,
            failure,
            ..
        } = record;
        let (key, stamp) = (Key::of(&id), Stamp { bytes, modified_ns });
        let failure = failure.map(|failure| Box::new((id.into_owned(), failure)));
        Self { key, attempt, stamp, time, rows, decode_errors, fast, adopted, kept_truncated, failure }
    }
}

/// The record that counts, for each video.
pub struct Records(Vec<Entry>);

impl Records {
    pub fn read(features: &Path) -> Result<Self> {
        let folder = features.join(FOLDER);
        let names: Vec<String> = reelpack_dataset::names_in(&folder)?;
        let entries = Mutex::new(Vec::new());
        let record_files = names.par_iter().filter(|name| name.ends_with(".jsonl"));
        record_files.try_for_each(|name| read_file(&folder.join(name), &entries))?;
        let mut entries: Vec<Entry> = entries.into_inner().expect("no holder panics");
        // Of two machines that did the same video at once, one that succeeded has the last word.
        let rank = |entry: &Entry| (entry.attempt, entry.failure.is_none());
        entries.par_sort_unstable_by(|a, b| a.key.cmp(&b.key).then_with(|| rank(b).cmp(&rank(a))));
        entries.dedup_by_key(|entry| entry.key);
        Ok(Self(entries))
    }

    pub fn get(&self, key: Key) -> Option<&Entry> {
        self.0.binary_search_by_key(&key, |entry| entry.key).ok().map(|index| &self.0[index])
    }

    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.0.iter()
    }
}

fn read_file(path: &Path, entries: &Mutex<Vec<Entry>>) -> Result<()> {
    let mut reader = BufReader::with_capacity(1 << 20, File::open(path).or_cannot("open", path)?);
    let mut lines = Vec::new();
    while let piece @ [_, ..] = reader.fill_buf().or_cannot("read", path)? {
        lines.clear();
        lines.extend_from_slice(piece);
        reader.consume(lines.len());
        reader.read_until(b'\n', &mut lines).or_cannot("read", path)?;
        // A killed writer leaves part of a line. Its video has no record, and is done again.
        let text = String::from_utf8_lossy(&lines);
        let records = text.par_lines().filter_map(|line| serde_json::from_str::<Record>(line).ok());
        let parsed: Vec<Entry> = records.map(Entry::from).collect();
        entries.lock().expect("no holder panics").extend(parsed);
    }
    Ok(())
}

/// This run's record file, which exists once it has a line.
pub struct Journal {
    path: PathBuf,
    file: Mutex<Option<File>>,
}

impl Journal {
    pub fn new(features: &Path) -> Self {
        let host = rustix::system::uname().nodename().to_string_lossy().replace('/', "-");
        let name = format!("{:.0}-{host}-{:08x}.jsonl", now(), fastrand::u32(..));
        Self { path: features.join(FOLDER).join(name), file: Mutex::default() }
    }

    pub fn append(&self, record: &Record) -> Result<()> {
        let line = serde_json::to_string(record).expect("plain data") + "\n";
        let mut slot = self.file.lock().expect("no holder panics");
        let file = match &mut *slot {
            Some(file) => file,
            None => {
                let folder = self.path.parent().expect("joined to a folder");
                let created = fs::create_dir_all(folder).and_then(|()| File::create_new(&self.path));
                slot.insert(created.or_cannot("create", &self.path)?)
            }
        };
        Ok(file.write_all(line.as_bytes()).or_cannot("write", &self.path)?)
    }
}

//! Lines of JSON that many machines add to at once.
//!
//! Each run appends to a file of its own in one folder, so no two writers share a file and nothing needs a lock.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{IoContext, Result, names_in};

/// Seconds since 1970, to the millisecond.
pub fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as f64 / 1e3
}

/// This run's file, which exists once it has a line.
pub struct Journal<T> {
    folder: PathBuf,
    path: PathBuf,
    file: Mutex<Option<File>>,
    lines: PhantomData<fn(T)>,
}

impl<T: Serialize + DeserializeOwned + Send> Journal<T> {
    pub fn new(folder: PathBuf) -> Self {
        let host = rustix::system::uname().nodename().to_string_lossy().replace('/', "-");
        let path = folder.join(format!("{:.0}-{host}-{:08x}.jsonl", now(), fastrand::u32(..)));
        Self { folder, path, file: Mutex::default(), lines: PhantomData }
    }

    pub fn append(&self, line: &T) -> Result<()> {
        let mut bytes = serde_json::to_vec(line).expect("plain data");
        bytes.push(b'\n');
        let mut slot = self.file.lock().expect("no holder panics");
        let file = match &mut *slot {
            Some(file) => file,
            None => {
                let created = fs::create_dir_all(&self.folder).and_then(|()| File::create_new(&self.path));
                slot.insert(created.or_cannot("create", &self.path)?)
            }
        };
        file.write_all(&bytes).or_cannot("write", &self.path)
    }

    /// What `keep` makes of the lines of all runs, in no order.
    pub fn read<K: Send>(folder: &Path, keep: impl Fn(T) -> K + Sync) -> Result<Vec<K>> {
        let kept = Mutex::new(Vec::new());
        let read_file = |name: &String| {
            let path = folder.join(name);
            for_each_batch(File::open(&path).or_cannot("open", &path)?, &path, |lines| {
                // A killed writer leaves part of a line, whose work is then done again.
                let whole = lines.par_lines().filter_map(|line| serde_json::from_str(line).ok());
                let batch: Vec<K> = whole.map(&keep).collect();
                kept.lock().expect("no holder panics").extend(batch);
                Ok(())
            })
        };
        names_in(folder)?.par_iter().filter(|name| name.ends_with(".jsonl")).try_for_each(read_file)?;
        Ok(kept.into_inner().expect("no holder panics"))
    }
}

/// Shows a file to `take`, about a megabyte of whole lines at a time.
pub(super) fn for_each_batch(file: File, path: &Path, mut take: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let mut reader = BufReader::with_capacity(1 << 20, file);
    let mut lines = Vec::new();
    while let piece @ [_, ..] = reader.fill_buf().or_cannot("read", path)? {
        lines.clear();
        lines.extend_from_slice(piece);
        reader.consume(lines.len());
        reader.read_until(b'\n', &mut lines).or_cannot("read", path)?;
        match str::from_utf8(&lines) {
            Ok(text) => take(text)?,
            Err(_) => take(&String::from_utf8_lossy(&lines))?,
        }
    }
    Ok(())
}

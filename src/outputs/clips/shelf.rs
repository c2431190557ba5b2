//! The place where clips are kept: a folder on a disk, or one in S3.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use reelpack_dataset::{IoContext, NewFile, SharedFile, write_file};

use crate::storage::{self, Kind};
use crate::{Result, stop};

pub struct Shelf<'a> {
    pub out: &'a Path,
    /// For S3, which is listed only once: what has been put there since.
    uploaded: Option<Mutex<HashSet<PathBuf>>>,
}

impl<'a> Shelf<'a> {
    pub fn open(out: &'a Path) -> Result<Self> {
        storage::mount();
        if storage::is_remote(out) {
            storage::list(out, Kind::Folder).or_cannot("list", out)?;
        }
        Ok(Self { out, uploaded: storage::is_remote(out).then(Mutex::default) })
    }

    pub fn has(&self, path: &Path) -> bool {
        match &self.uploaded {
            None => path.exists(),
            Some(uploaded) => uploaded.lock().expect("no holder panics").contains(path) || !storage::is_gone(path),
        }
    }

    pub fn put(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.write(path, |local| Ok(write_file(local, bytes).map(drop)?))
    }

    /// Has `write` make the file, at the local path that it is given.
    pub fn write<T>(&self, path: &Path, write: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let Some(uploaded) = &self.uploaded else { return write(path) };
        let folder = tempfile::tempdir().or_cannot("create in", &std::env::temp_dir())?;
        let local = folder.path().join("file");
        let result = write(&local)?;
        let sent = storage::upload(&SharedFile::open(&local)?, path);
        stop::check()?;
        sent.or_cannot("write", path)?;
        uploaded.lock().expect("no holder panics").insert(path.to_owned());
        Ok(result)
    }

    /// Deletes the files in a folder whose names are `is_unwanted`, and then the folder if it is empty.
    pub fn clear(&self, folder: &Path, is_unwanted: impl Fn(&str) -> bool) -> Result<()> {
        if self.uploaded.is_none() && !folder.is_dir() {
            return Ok(());
        }
        for name in storage::names_in(folder)?.iter().filter(|name| is_unwanted(name)) {
            storage::remove(&folder.join(name))?;
        }
        if self.uploaded.is_none() {
            NewFile::remove_leftovers(folder);
            // This fails, as it should, unless it is empty.
            let _ = fs::remove_dir(folder);
        }
        Ok(())
    }
}

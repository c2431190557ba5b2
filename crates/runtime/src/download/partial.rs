//! The part of a file that has arrived. It outlasts a failed try and a killed process, for the next to go on with.
//!
//! Its name, `.TARGET.VERSION.OWNER.part`, is its owner's alone, and taking it over is a rename. A lock on it makes
//! others wait, which only saves traffic. Where locks do nothing, an owner may lose its file while it writes: then
//! both put the same bytes at the same places, and only the new owner can give it its final name.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use reelpack_dataset::names_in;

use super::retry::Setback;
use crate::wait::{self, POLL, Wait};
use crate::{IoContext, Result};

const EXTENSION: &str = ".part";
/// That of a file which no server has been asked for yet.
const NO_VERSION: u64 = 0;

pub struct Partial {
    target: PathBuf,
    path: PathBuf,
    file: File,
    /// Of the file on the server.
    version: u64,
    len: u64,
}

impl Partial {
    /// Waits until no other process is downloading `target`. `None` if that exists by then.
    pub fn take_turn(target: &Path) -> Result<Option<Self>> {
        let mut wait = Wait::new(format!("another process that is downloading {}", target.display()));
        while !target.exists() {
            let Some(leftover) = leftovers(target)?.pop() else { return Self::create(target, NO_VERSION).map(Some) };
            match Self::take_over(target, &leftover) {
                Ok(partial) => return Ok(Some(partial)),
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::NotFound) => wait.go_on()?,
                // It is another user's, in a cache that they share.
                Err(_) => return Self::create(target, NO_VERSION).map(Some),
            }
            wait::pause(POLL)?;
        }
        Ok(None)
    }

    fn create(target: &Path, version: u64) -> Result<Self> {
        let path = new_name(target, version);
        fs::create_dir_all(folder_of(target)).or_cannot("create", folder_of(target))?;
        let file = File::create_new(&path).or_cannot("create", target)?;
        let _ = file.try_lock();
        Ok(Self { target: target.to_owned(), path, file, version, len: 0 })
    }

    fn take_over(target: &Path, leftover: &Leftover) -> io::Result<Self> {
        let file = File::options().write(true).open(&leftover.path)?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(ErrorKind::WouldBlock.into());
        }
        let path = new_name(target, leftover.version);
        fs::rename(&leftover.path, &path)?;
        let len = file.metadata()?.len();
        Ok(Self { target: target.to_owned(), path, file, version: leftover.version, len })
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// Before the bytes of this `version` are written from `start` on. Those of another version are thrown away.
    pub fn make_ready_for(&mut self, version: u64, start: u64) -> Result<(), Setback> {
        if version != self.version {
            let fresh = Self::create(&self.target, version)?;
            let _ = fs::remove_file(&self.path);
            *self = fresh;
        }
        if start > self.len {
            return Err(Setback::passing("the file has changed, so the download begins again"));
        }
        Ok(())
    }

    pub fn write_at(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file.write_all_at(bytes, offset).or_cannot("write", &self.target)?;
        self.len = self.len.max(offset + bytes.len() as u64);
        Ok(())
    }

    /// Puts it on the disk, and says where.
    pub fn sync(&self) -> Result<&Path> {
        self.file.sync_data().or_cannot("write", &self.target)?;
        Ok(&self.path)
    }

    pub fn commit(self) -> Result<(), Setback> {
        self.as_owner(fs::rename(&self.path, &self.target))?;
        for leftover in leftovers(&self.target)? {
            let _ = fs::remove_file(leftover.path);
        }
        Ok(())
    }

    pub fn discard(self) -> Result<(), Setback> {
        self.as_owner(fs::remove_file(&self.path))
    }

    fn as_owner(&self, result: io::Result<()>) -> Result<(), Setback> {
        match result.or_cannot("write", &self.target) {
            Err(error) if error.is_not_found() => Err(Setback::passing("another process has taken the download over")),
            result => Ok(result?),
        }
    }
}

impl Drop for Partial {
    fn drop(&mut self) {
        if self.len == 0 {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// Any process's part of a file.
struct Leftover {
    path: PathBuf,
    version: u64,
}

fn leftovers(target: &Path) -> Result<Vec<Leftover>> {
    let prefix = name_prefix(target);
    let leftover = |name: String| {
        let (version, _owner) = name.strip_prefix(&prefix)?.strip_suffix(EXTENSION)?.split_once('.')?;
        Some(Leftover { version: u64::from_str_radix(version, 16).ok()?, path: target.with_file_name(&name) })
    };
    Ok(names_in(folder_of(target))?.into_iter().filter_map(leftover).collect())
}

fn new_name(target: &Path, version: u64) -> PathBuf {
    // Unlike `fastrand`'s own seed, that of a hasher comes from the system, and so differs between machines.
    let owner = RandomState::new().hash_one(target);
    target.with_file_name(format!("{}{version:x}.{owner:x}{EXTENSION}", name_prefix(target)))
}

fn name_prefix(target: &Path) -> String {
    format!(".{}.", target.file_name().unwrap_or_default().display())
}

fn folder_of(target: &Path) -> &Path {
    target.parent().expect("a cache is a folder")
}

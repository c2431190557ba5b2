//! Paths that the operating system cannot open, such as `shard.tar/KEY.mp4` and `s3://bucket/key`.
//!
//! Once a program has installed a [`Mount`], [`Stamp::of`], [`Xxh3::of_file`], [`SharedFile::open`] and
//! [`read_text`](crate::read_text) take them like any other path. A plain file costs nothing more.
//!
//! [`SharedFile::open`]: crate::SharedFile::open

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use crate::{Stamp, Xxh3};

pub const S3: &str = "s3://";

static MOUNT: OnceLock<&dyn Mount> = OnceLock::new();

pub trait Mount: Sync {
    fn stamp(&self, path: &Path) -> io::Result<Stamp>;

    fn open(&self, path: &Path) -> io::Result<Opened>;

    /// The file's hash, if there is a shorter way to it than to read it all.
    fn quick_hash(&self, _path: &Path) -> Option<Xxh3> {
        None
    }
}

pub struct Opened {
    pub stamp: Stamp,
    pub content: Arc<dyn ReadAt>,
}

/// Bytes that many threads may read at once.
pub trait ReadAt: Send + Sync {
    /// It may read fewer than fit, but none only at the end.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// Reads fewer than fit only at the end.
    fn fill_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.read_at(&mut buffer[filled..], offset + filled as u64) {
                Ok(0) => break,
                Ok(len) => filled += len,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }
}

impl ReadAt for File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        FileExt::read_at(self, buffer, offset)
    }
}

/// The first stays.
pub fn install(mount: &'static dyn Mount) {
    let _ = MOUNT.set(mount);
}

pub fn is_remote(path: &Path) -> bool {
    path.as_os_str().as_bytes().starts_with(S3.as_bytes())
}

/// Takes the `plain` way, unless the path is remote or leads through a file.
pub(crate) fn plain_or<T>(
    path: &Path,
    plain: impl FnOnce() -> io::Result<T>,
    mounted: impl FnOnce(&dyn Mount) -> io::Result<T>,
) -> io::Result<T> {
    match MOUNT.get() {
        None => plain(),
        Some(mount) if is_remote(path) => mounted(*mount),
        Some(mount) => match plain() {
            Err(error) if error.kind() == ErrorKind::NotADirectory => mounted(*mount),
            result => result,
        },
    }
}

pub(crate) fn quick_hash(path: &Path) -> Option<Xxh3> {
    MOUNT.get()?.quick_hash(path)
}

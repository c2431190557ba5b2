//! An open file that many threads, and forked processes, read at once.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use crate::{IoContext, Result};

/// It stays the file that was opened, whatever replaces it. Each clone has a position of its own.
#[derive(Clone, Debug)]
pub struct SharedFile {
    file: Arc<File>,
    path: Arc<Path>,
    len: u64,
    position: u64,
}

impl SharedFile {
    pub fn open(path: &Path) -> Result<Self> {
        Self::new(File::open(path).or_cannot("open", path)?, path)
    }

    /// `None` if there is no such file.
    pub fn open_if_present(path: &Path) -> Result<Option<Self>> {
        match Self::open(path) {
            Err(error) if error.is_not_found() => Ok(None),
            opened => opened.map(Some),
        }
    }

    /// `path` is for messages.
    pub fn new(file: File, path: &Path) -> Result<Self> {
        let len = file.metadata().or_cannot("read", path)?.len();
        Ok(Self { file: Arc::new(file), path: path.into(), len, position: 0 })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn bytes(&self) -> u64 {
        self.len
    }

    /// A reader that starts at this offset.
    pub fn from(&self, position: u64) -> Self {
        Self { position, ..self.clone() }
    }

    pub fn read_at(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        // A damaged index may ask for any length.
        if offset.saturating_add(len as u64) > self.len {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut bytes = vec![0; len];
        self.file.read_exact_at(&mut bytes, offset).map(|()| bytes)
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read_at(buffer, self.position)?;
        self.position += len as u64;
        Ok(len)
    }
}

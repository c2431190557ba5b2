//! An open file that many threads, and forked processes, read at once.

use std::fmt;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use crate::mount::{self, Opened, ReadAt};
use crate::{IoContext, Result};

/// It stays the file that was opened, whatever replaces it. Each clone has a position of its own.
#[derive(Clone)]
pub struct SharedFile {
    content: Arc<dyn ReadAt>,
    path: Arc<Path>,
    len: u64,
    position: u64,
}

impl SharedFile {
    /// It may be [mounted](mount).
    pub fn open(path: &Path) -> Result<Self> {
        Self::try_open(path).or_cannot("open", path)
    }

    /// The same, with an error that does not repeat the path.
    pub fn try_open(path: &Path) -> io::Result<Self> {
        let plain = || Self::plain(File::open(path)?, path);
        mount::plain_or(path, plain, |mount| Ok(Self::mounted(mount.open(path)?, path)))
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
        Self::plain(file, path).or_cannot("read", path)
    }

    pub fn mounted(Opened { stamp, content }: Opened, path: &Path) -> Self {
        Self { content, path: path.into(), len: stamp.bytes, position: 0 }
    }

    fn plain(file: File, path: &Path) -> io::Result<Self> {
        let len = file.metadata()?.len();
        Ok(Self { content: Arc::new(file), path: path.into(), len, position: 0 })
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
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let mut bytes = vec![0; len];
        if self.fill_at(&mut bytes, offset)? == len { Ok(bytes) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }

    pub fn read_all(&self) -> io::Result<Vec<u8>> {
        // Its length may be a damaged archive's word, so memory is taken as the bytes come.
        let mut bytes = Vec::new();
        self.from(0).read_to_end(&mut bytes).map(|_| bytes)
    }

    /// Returns how many bytes it has read: fewer than fit only at the end.
    pub fn fill_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.content.fill_at(buffer, offset)
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.content.read_at(buffer, self.position)?;
        self.position += len as u64;
        Ok(len)
    }
}

impl Seek for SharedFile {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => self.len.checked_add_signed(step),
        };
        self.position = position.filter(|&position| i64::try_from(position).is_ok()).ok_or(ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

impl fmt::Debug for SharedFile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("SharedFile").field("path", &self.path).field("len", &self.len).finish_non_exhaustive()
    }
}

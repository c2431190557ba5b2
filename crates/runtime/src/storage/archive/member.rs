//! One file in an archive, and how it is read at any offset.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use reelpack_dataset::mount::ReadAt;
use serde::{Deserialize, Serialize};

use super::inflate::Inflated;
use super::zip;
use crate::storage::lock;

#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    pub name: Box<str>,
    /// Of its data in a tar, and of its header in a zip.
    pub start: u64,
    /// Unpacked.
    pub bytes: u64,
    pub(super) packing: Packing,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Packing {
    Plain,
    Zipped { is_deflated: bool, packed_bytes: u64, crc32: u32 },
    Flawed(Flaw),
}

/// Why a member cannot be read. It is listed all the same, so that it fails by name.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum Flaw {
    #[error("its archive ends inside it")]
    Cut,
    #[error("it is a link to no earlier member of its archive")]
    Link,
    #[error("it is a sparse file, which must be unpacked")]
    Sparse,
    #[error("it is encrypted, and must be unpacked")]
    Encrypted,
    #[error("it is compressed by another method than deflate, and must be unpacked")]
    OtherMethod,
    #[error("its archive is damaged there")]
    Damaged,
}

impl From<Flaw> for io::Error {
    fn from(flaw: Flaw) -> Self {
        Self::new(ErrorKind::InvalidData, flaw)
    }
}

impl Member {
    /// About where it lies in its archive.
    pub fn span(&self) -> Range<u64> {
        let len = match self.packing {
            Packing::Plain => self.bytes,
            Packing::Zipped { packed_bytes, .. } => packed_bytes.saturating_add(zip::USUAL_HEADER_BYTES),
            Packing::Flawed(_) => 0,
        };
        self.start..self.start.saturating_add(len)
    }

    pub fn open(&self, archive: Arc<dyn ReadAt>) -> io::Result<Arc<dyn ReadAt>> {
        match self.packing {
            Packing::Flawed(flaw) => Err(flaw.into()),
            Packing::Plain => Ok(Arc::new(Slice { archive, start: self.start, len: self.bytes })),
            Packing::Zipped { is_deflated, packed_bytes, crc32 } => {
                let start = zip::data_start(&*archive, self.start)?;
                let packed = Box::new(Slice { archive, start, len: packed_bytes });
                let content: Box<dyn ReadAt> =
                    if is_deflated { Box::new(Inflated::new(packed, self.bytes)) } else { packed };
                Ok(Arc::new(Checked { content, len: self.bytes, crc32, seen: Mutex::default() }))
            }
        }
    }
}

struct Slice {
    archive: Arc<dyn ReadAt>,
    start: u64,
    len: u64,
}

impl ReadAt for Slice {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let wanted = self.len.saturating_sub(offset).min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        match self.archive.read_at(&mut buffer[..wanted], self.start.saturating_add(offset))? {
            0 => Err(Flaw::Cut.into()),
            len => Ok(len),
        }
    }
}

/// Fails once all has been read from the start on, if that does not have the archive's checksum.
struct Checked {
    content: Box<dyn ReadAt>,
    len: u64,
    crc32: u32,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    bytes: u64,
    hasher: crc32fast::Hasher,
}

impl ReadAt for Checked {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = self.content.read_at(buffer, offset)?;
        let mut seen = lock(&self.seen);
        if let Some(new) = seen.bytes.checked_sub(offset).and_then(|known| buffer[..len].get(known as usize..)) {
            seen.hasher.update(new);
            seen.bytes += new.len() as u64;
        }
        if seen.bytes >= self.len && seen.hasher.clone().finalize() != self.crc32 {
            return Err(Flaw::Damaged.into());
        }
        Ok(len)
    }
}

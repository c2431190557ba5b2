//! Hashes a file as a worker reads it, so that a video which is too large for the cache is not fetched a second time.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use reelpack_dataset::mount::Opened;
use reelpack_dataset::{Stamp, Xxh3};
use xxhash_rust::xxh3::Xxh3Default;

use super::CHUNK_BYTES;
use crate::storage::lock;

/// A demuxer passes over other tracks. Such gaps are read for the hash alone.
const LONGEST_GAP: u64 = 256 << 10;
/// A file of which less has been read is not worth remembering.
const WORTH_KEEPING: u64 = 1 << 20;
const KEPT_PER_CORE: usize = 8;

/// The files that have been hashed in part, oldest first.
static BEGUN: Mutex<VecDeque<Arc<Hashing>>> = Mutex::new(VecDeque::new());

pub struct Hashing {
    path: PathBuf,
    file: Opened,
    so_far: Mutex<SoFar>,
}

#[derive(Default)]
struct SoFar {
    bytes: u64,
    hasher: Xxh3Default,
}

impl Hashing {
    pub fn new(path: &Path, file: Opened) -> Arc<Self> {
        Arc::new(Self { path: path.to_owned(), file, so_far: Mutex::default() })
    }

    pub fn fill_at(self: &Arc<Self>, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut so_far = lock(&self.so_far);
        let before = so_far.bytes;
        if before > 0 && offset.saturating_sub(before) <= LONGEST_GAP {
            self.hash_up_to(offset, &mut so_far)?;
        }
        let len = self.file.content.fill_at(buffer, offset)?;
        if so_far.bytes == offset {
            so_far.add(&buffer[..len]);
        }
        if before < WORTH_KEEPING && so_far.bytes >= WORTH_KEEPING {
            let mut begun = lock(&BEGUN);
            begun.push_back(self.clone());
            if begun.len() > KEPT_PER_CORE * crate::cores() {
                begun.pop_front();
            }
        }
        Ok(len)
    }

    fn hash_up_to(&self, end: u64, so_far: &mut SoFar) -> io::Result<()> {
        let mut buffer = Vec::new();
        while so_far.bytes < end {
            buffer.resize((end - so_far.bytes).min(CHUNK_BYTES as u64) as usize, 0);
            match self.file.content.fill_at(&mut buffer, so_far.bytes)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                len => so_far.add(&buffer[..len]),
            }
        }
        Ok(())
    }
}

impl SoFar {
    fn add(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
        self.bytes += bytes.len() as u64;
    }
}

/// The hash of a file that a worker has lately read much of.
pub fn finish_hash(path: &Path) -> Option<Xxh3> {
    let hashing = {
        let mut begun = lock(&BEGUN);
        let at = begun.iter().position(|hashing| hashing.path == path)?;
        begun.remove(at)?
    };
    let stamp = Stamp::of(path).ok().filter(|stamp| *stamp == hashing.file.stamp)?;
    let mut so_far = lock(&hashing.so_far);
    hashing.hash_up_to(stamp.bytes, &mut so_far).ok()?;
    Some(Xxh3::from(&so_far.hasher))
}

//! Tells a fault of the machine from one of the video.
//!
//! FFmpeg often reports a failed read as the end of the file and a failed allocation as invalid data, or conceals
//! either as damage. So both are noted where they happen, and overrule what FFmpeg made of them.

use std::cell::RefCell;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::sync::atomic::{AtomicU64, Ordering};

use errno::{Errno, set_errno};
use reelpack_dataset::SharedFile;
use reelpack_dataset::store::{Cause, Failure};

thread_local! {
    static READ_ERROR: RefCell<Option<Failure>> = const { RefCell::new(None) };
}

/// Codecs allocate on threads of their own, so these are counted for the whole process.
static REFUSED_ALLOCATIONS: AtomicU64 = AtomicU64::new(0);

/// Runs `work`, which reads a video on this thread, and puts the blame for a failure where it belongs.
pub fn watch<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    READ_ERROR.take();
    set_errno(Errno(0));
    let memory = MemoryWatch::start();
    let result = work();
    if let Some(failure) = READ_ERROR.take() {
        return Err(failure);
    }
    if result.is_err() {
        note_error();
        memory.check()?;
    }
    result
}

/// Call it straight after an error, on its thread: `errno` then tells whether an allocation was refused.
///
/// FFmpeg's own `ENOMEM` proves nothing, since it also stands for an absurd size in a broken file.
pub fn note_error() {
    if io::Error::last_os_error().kind() == ErrorKind::OutOfMemory {
        REFUSED_ALLOCATIONS.fetch_add(1, Ordering::Relaxed);
        set_errno(Errno(0));
    }
}

pub struct MemoryWatch {
    refused_before: u64,
}

impl MemoryWatch {
    pub fn start() -> Self {
        Self { refused_before: REFUSED_ALLOCATIONS.load(Ordering::Relaxed) }
    }

    /// Fails if errors since the start may be for lack of memory.
    pub fn check(&self) -> Result<(), Failure> {
        if REFUSED_ALLOCATIONS.load(Ordering::Relaxed) > self.refused_before {
            return Err(Cause::OutOfMemory.because("the system refused the decoder memory"));
        }
        Ok(())
    }
}

/// A file whose read errors [`watch`] hears of.
pub struct WatchedFile(pub SharedFile);

impl Read for WatchedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect_err(|error| {
            // A broken index can lead to an offset that no file has.
            if !matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::InvalidInput) {
                READ_ERROR.set(Some(Cause::Unreadable.because(error)));
            }
        })
    }
}

impl Seek for WatchedFile {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.0.seek(position)
    }
}

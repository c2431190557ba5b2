//! How long the videos are, as far as that is known while their captions are read.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use reelpack_dataset::Key;

/// With them, a caption without times ends with its video, and times without a unit get the one that fits.
/// The default knows of no video.
#[derive(Debug, Default)]
pub struct Lengths {
    seconds: HashMap<Key, f64>,
    are_pending: bool,
    were_needed: AtomicBool,
}

impl Lengths {
    /// For a reading that comes before the videos are measured. It refuses no file for its unit,
    /// and must be done again if they [were needed](Self::were_needed).
    pub fn pending() -> Self {
        Self { are_pending: true, ..Self::default() }
    }

    /// Whether the unit of any file has depended on them.
    pub fn were_needed(&self) -> bool {
        self.were_needed.load(Ordering::Relaxed)
    }

    /// Whether what has been read will be read again.
    pub fn are_awaited(&self) -> bool {
        self.are_pending && self.were_needed()
    }

    pub(crate) fn note_need(&self) {
        self.were_needed.store(true, Ordering::Relaxed);
    }

    pub(crate) fn seconds(&self, id: &str) -> Option<f64> {
        if self.seconds.is_empty() { None } else { self.seconds.get(&Key::of(id)).copied() }
    }
}

/// From each video's key and seconds.
impl FromIterator<(Key, f64)> for Lengths {
    fn from_iter<I: IntoIterator<Item = (Key, f64)>>(videos: I) -> Self {
        Self { seconds: videos.into_iter().collect(), ..Self::default() }
    }
}

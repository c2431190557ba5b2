//! What every way of running a network has in common.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Frames of one size, which someone else owns.
#[derive(Clone, Copy)]
pub struct ClipView<'a> {
    /// `[frame][row][column][rgb]`.
    pub pixels: &'a [u8],
    pub width: usize,
    pub height: usize,
}

impl ClipView<'_> {
    pub fn frames(&self) -> usize {
        self.pixels.len() / (self.width * self.height * 3)
    }
}

/// Clips in, rows out.
pub trait Executor: Send {
    /// One row for each clip, as the network gives it. The clips have one shape.
    fn embed(&mut self, clips: &[ClipView]) -> Result<Vec<Vec<f32>>, EmbedError>;

    /// The most clips that [`Self::embed`] takes.
    fn batch_size(&self) -> usize {
        1
    }

    /// Halves the batch size, unless it is 1.
    fn shrink(&mut self) -> bool {
        false
    }
}

#[derive(Debug, thiserror::Error)]
pub enum EmbedError {
    #[error("out of memory on the device; free some, or choose another with --device")]
    OutOfMemory,
    #[error("the network failed: {0}")]
    Other(String),
}

impl From<EmbedError> for reelpack_runtime::Error {
    fn from(error: EmbedError) -> Self {
        Self::Worker(error.to_string())
    }
}

/// A network that is ready to run.
pub struct Loaded {
    pub engine: Engine,
    pub executors: Vec<Box<dyn Executor>>,
    /// Whether each executor gets a thread of its own and a queue that all videos feed.
    /// Otherwise there is one for each decoding thread, which runs it between clips.
    pub batched: bool,
}

/// How a network ended up being run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Engine {
    /// Such as "native avx2 int16".
    pub description: String,
    pub is_exact: bool,
    pub on_gpu: bool,
    /// Threads that run the network.
    pub lanes: usize,
    pub libraries: BTreeMap<String, String>,
    pub notes: Vec<String>,
}

//! The worker processes, which do all that needs FFmpeg or libtorch, and write no file.
//!
//! Whatever a broken video does to one, the program that [`launch`]ed it survives. A worker does one
//! task in its life: [`extraction`], [`texts`] or [`thumbnails`].

mod batch;
pub mod extraction;
pub(crate) mod launch;
pub mod native;
mod process;
pub mod protocol;
pub mod texts;
pub mod thumbnails;

use protocol::Engine;

use crate::video::Clip;

/// Clips in, rows out.
pub trait Executor: Send {
    /// One row for each clip, as the network gives it. The clips have one shape.
    fn embed(&mut self, clips: &[&Clip]) -> Result<Vec<Vec<f32>>, EmbedError>;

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

/// A network that is ready to run.
pub struct Loaded {
    pub engine: Engine,
    pub executors: Vec<Box<dyn Executor>>,
    /// Whether each executor gets a thread of its own and a queue that all videos feed.
    /// Otherwise there is one for each decoding thread, which runs it between clips.
    pub batched: bool,
}

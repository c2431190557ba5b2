//! The worker processes, which do all that needs FFmpeg or libtorch, and write no file.
//!
//! Whatever a broken video does to one, the program that [`launch`]ed it survives. A worker does one
//! task in its life: [`extraction`], [`analysis`], [`clips`], [`encoding`], [`thumbnails`], [`hdr`], [`subtitles`],
//! [`transcription`], or the per-video stages.

pub mod analysis;
pub(crate) mod asking;
mod batch;
pub mod clips;
mod death;
pub mod encoding;
pub mod extraction;
pub mod hdr;
pub(crate) mod jobs;
pub(crate) mod launch;
mod libtorch;
pub(crate) mod process;
pub mod protocol;
pub mod subtitles;
pub mod thumbnails;
pub mod transcription;

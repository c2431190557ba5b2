//! Reelpack's on-disk format, read and written: feature files, id lists and MMPT's shards.
//!
//! Nothing here needs FFmpeg or libtorch. Every file gets its final name only once it is complete.

mod error;
mod file;
pub mod layout;
pub mod list;
pub mod npy;
pub mod sharded;

pub use error::{Error, IoContext, Result};
pub use file::{Checksum, NewFile, read_text, remove_if_present, write_file};

//! Reelpack's on-disk format, read and written: feature files, id lists and MMPT's shards.
//!
//! Nothing here needs FFmpeg or libtorch. Every file gets its final name only once it is complete.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use reelpack_dataset::sampling::{ClipOptions, Clips, Order};
//! use reelpack_dataset::{Dataset, layout::Split};
//!
//! let dataset = Arc::new(Dataset::open("dataset".as_ref(), Split::Train, None)?);
//! let order = Order::new(&[dataset.len()], &[], 0, true)?;
//! let (cues, rows) = Clips::new(dataset, ClipOptions::default())?.choose(order.draw(0));
//! # Ok::<(), reelpack_dataset::Error>(())
//! ```

pub mod cache;
mod dataset;
pub mod downstream;
mod error;
mod features;
mod file;
pub mod id;
pub mod json;
pub mod layout;
pub mod list;
mod mapped;
pub mod npy;
pub mod pickle;
pub mod sampling;
pub mod sharded;
pub mod store;
pub mod table;
pub mod tokenizer;

pub use dataset::{Dataset, Video};
pub use error::{Error, IoContext, Result};
pub use features::{Features, rows_between};
pub use file::{
    Checksum, NewFile, Stamp, has_extension, is_same_file, names_in, read_text, remove_if_present, sha256, write_file,
};
pub use id::Key;
pub use mapped::{MappedTensor, Rows};

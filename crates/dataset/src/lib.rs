//! Reelpack's on-disk format, read and written: the [`store`], its [`tables`], and MMPT's lists and [`shards`].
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
mod catalogue;
mod cue;
mod dataset;
mod digest;
pub mod downstream;
mod error;
mod file;
pub mod generation;
pub mod id;
pub mod json;
pub mod layout;
pub mod list;
mod mapped;
pub mod mount;
pub mod npy;
pub mod pickle;
pub mod sampling;
pub mod sharded;
pub mod shards;
mod shared_file;
pub mod store;
pub mod table;
pub mod tables;
mod time;
pub mod tokenizer;

pub use catalogue::{Catalogue, Cursor};
pub use cue::{Captions, Cue, Kind, ScreenTime, Stats, Subset};
pub use dataset::{Dataset, Video};
pub use digest::{Fingerprint, Xxh3};
pub use error::{Error, IoContext, Result};
pub use file::{
    Checksum, NewFile, Stamp, Written, digest, has_extension, is_same_file, names_in, read_text, remove_if_present,
    sha256, write_file,
};
pub use id::Key;
pub use mapped::{MappedTensor, Rows};
pub use shared_file::SharedFile;
pub use store::Features;
pub use time::rows_between;

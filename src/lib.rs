//! Builds video-text datasets: S3D features, deduplicated captions and MMPT's shards.
//!
//! Data flows one way. [`plan`] finds the videos, and [`extract`] has a [`worker`] process take them
//! through [`media`] and [`models`]. [`captions`] are read and deduplicated, [`pack`] makes lists and
//! shards of both, and [`build`] runs it all. [`dataset`] reads the result, [`export`] converts it,
//! [`report`] shows it, and [`retrieval`] sets texts against it through [`text`]. [`downstream`] extracts
//! benchmarks.
//!
//! ```no_run
//! let mut options = reelpack::build::Options::default();
//! options.captions = Some("raw_caption.json".into());
//! let summary = reelpack::build::build(&["videos".into()], "dataset".as_ref(), &options)?;
//! println!("{summary}");
//! # Ok::<(), reelpack::Error>(())
//! ```

pub mod build;
pub mod caption_files;
pub mod downstream;
pub mod export;
pub mod extract;
mod files;
pub mod pack;
pub mod picture_match;
pub mod plan;
pub mod report;
pub mod retrieval;
pub mod text;
pub mod worker;

/// Reads finished datasets, and samples from them.
pub use reelpack_dataset as dataset;
/// Describes and decodes videos. Only a worker calls it, so that `reelpack` itself needs no FFmpeg.
pub use reelpack_media as media;
/// The table of models, their weights and their executors.
pub use reelpack_models as models;
pub use reelpack_models::LIBTORCH_VERSION;
use reelpack_runtime::download;
pub use reelpack_runtime::{Error, Result, panics, progress, stop};
/// Reads, deduplicates and curates captions, and reads metadata.
pub use reelpack_text as captions;

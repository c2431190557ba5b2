//! Turns videos, with any text or none, into a training set.
//!
//! Data flows one way. [`sources`] find the videos, and [`extract`] has the [`supervisor`] take each through
//! a [`worker`] process, where [`media`] and [`models`] run. The [`corpus`] is all that the store knows of
//! them, [`stages`] add to it, and [`outputs`] are views of it. [`build`] runs it all, and the [`ledger`] tells
//! what is stale. [`dataset`] reads the result, and [`retrieval`] sets texts against it through [`text`].
//!
//! ```no_run
//! let mut options = reelpack::build::Options::recorded("dataset".as_ref())?;
//! options.captions = Some("raw_caption.json".into());
//! let summary = reelpack::build::build(&["videos".into()], "dataset".as_ref(), &options)?;
//! println!("{summary}");
//! # Ok::<(), reelpack::Error>(())
//! ```

pub mod account;
pub mod build;
pub mod corpus;
pub mod downstream;
pub mod encoder;
pub mod extract;
pub mod id_list;
pub mod ledger;
pub mod outputs;
pub mod retrieval;
pub mod sources;
pub mod stages;
pub mod supervisor;
pub mod text;
pub mod transcribe;
pub mod worker;

/// Reads finished datasets, and samples from them.
pub use reelpack_dataset as dataset;
/// Describes and decodes videos. Only a worker calls it, so that `reelpack` itself needs no FFmpeg.
pub use reelpack_media as media;
/// The table of models, their weights and their executors.
pub use reelpack_models as models;
pub use reelpack_models::LIBTORCH_VERSION;
use reelpack_runtime::download;
pub use reelpack_runtime::{Error, Result, panics, progress, stop, storage};
/// Reads, deduplicates and curates captions, and reads metadata.
pub use reelpack_text as captions;

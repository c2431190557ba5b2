//! The text that goes with videos. A [`Source`] streams captions from files of any format, [`dedup`] removes
//! repeats, [`curate`] removes videos, and [`write`] saves the rest. [`metadata`] reads what else is known of them.
//!
//! The stages take any [`Tracks`] and hand their results to the caller, so they know neither features nor models.

pub mod curate;
pub mod dedup;
mod formats;
mod losses;
pub mod mask;
pub mod metadata;
pub mod minhash;
pub mod record;
mod rows;
mod script;
mod source;
pub mod stats;
mod track;
pub mod write;

pub use losses::Losses;
pub use source::Source;
pub use stats::Stats;
pub use track::{Cue, Pass, Reading, Track, Tracks};

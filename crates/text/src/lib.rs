//! The text that goes with videos. A [`Source`] streams captions from files of any format, [`dedup`] removes
//! repeats, [`curate`] removes videos, and [`write`] saves the rest. [`metadata`] reads what else is known of them.
//!
//! The stages take any [`Tracks`] and hand their results to the caller, so they know neither features nor models.

pub mod curate;
pub mod dedup;
pub mod embedded;
mod formats;
pub mod language;
mod lengths;
mod losses;
pub mod mask;
mod meaning;
pub mod metadata;
pub mod minhash;
mod options;
pub mod record;
mod rows;
mod script;
mod source;
pub mod stats;
mod track;
pub mod write;

pub use lengths::Lengths;
pub use losses::Losses;
pub use options::{ColumnNames, Hints, Options, TimeUnit};
pub use source::Source;
pub use stats::Stats;
pub use track::{Cue, Kind, Pass, Reading, Subset, Track, Tracks};

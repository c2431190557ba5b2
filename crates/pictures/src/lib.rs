//! What a video's pictures show. Nothing here decodes, or touches a file.
//!
//! A [`Shrinker`] turns each picture into a [`Miniature`], and an [`Analyzer`] makes an [`Analysis`] of those: the
//! shots, the black and still stretches, the motion and a [`Print`]. By the prints, [`copies`] finds the videos that
//! show the same. All limits are in seconds and in shares of the picture, so none depends on a size or a frame rate.

mod activity;
mod analysis;
pub mod copies;
mod miniature;
mod print;
mod shots;
mod shrink;

pub use analysis::{Analysis, Analyzer, Measures, Shot};
pub use miniature::Miniature;
pub use print::{Anchor, Moment, Print};
pub use shrink::{Plane, Shrinker};

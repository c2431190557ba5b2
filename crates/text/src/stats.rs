//! Figures that show what deduplication did.

pub(crate) use reelpack_dataset::ScreenTime;
pub use reelpack_dataset::Stats;

/// `part / whole`, or 0 for nothing of nothing.
pub fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

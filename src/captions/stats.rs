//! Figures that show what deduplication did.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::Cue;

/// Sums over videos.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Stats {
    pub cues: usize,
    pub words: usize,
    /// The lengths of all cues, added up.
    pub cue_seconds: f64,
    /// The time during which any cue shows.
    pub covered_seconds: f64,
}

impl Stats {
    pub fn of(cues: &[Cue]) -> Self {
        let mut stats = Self { cues: cues.len(), ..Self::default() };
        let mut spans: Vec<_> =
            cues.iter().filter(|cue| !cue.text.trim().is_empty()).map(|cue| (cue.start, cue.end)).collect();
        spans.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut reached = 0.0_f64;
        for (start, end) in spans {
            stats.cue_seconds += (end - start).max(0.0);
            stats.covered_seconds += (end - start.max(reached)).max(0.0);
            reached = reached.max(end);
        }
        stats.words = cues.iter().map(|cue| count_words(cue.text.as_bytes())).sum();
        stats
    }
}

fn count_words(text: &[u8]) -> usize {
    let starts =
        text.iter().zip(text.iter().skip(1)).filter(|&(&before, &byte)| (before <= b' ') & (byte > b' ')).count();
    starts + usize::from(text.first().is_some_and(|&byte| byte > b' '))
}

impl AddAssign for Stats {
    fn add_assign(&mut self, other: Self) {
        self.cues += other.cues;
        self.words += other.words;
        self.cue_seconds += other.cue_seconds;
        self.covered_seconds += other.covered_seconds;
    }
}

/// `part / whole`, or 0 for nothing of nothing.
pub fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

//! A piece of a video's text, and sums over many.

use std::hash::{Hash, Hasher};
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// One caption, with times in seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cue {
    pub start: f64,
    pub end: f64,
    pub text: String,
}

impl Cue {
    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }
}

/// Of one video, or summed over many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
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
        let words = cues.iter().map(|cue| count_words(cue.text.as_bytes())).sum();
        let ScreenTime { cue_seconds, covered_seconds } = ScreenTime::of(cues.iter());
        Self { cues: cues.len(), words, cue_seconds, covered_seconds }
    }
}

impl Hash for Stats {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.cues, self.words, self.cue_seconds.to_bits(), self.covered_seconds.to_bits()).hash(hasher);
    }
}

impl AddAssign for Stats {
    fn add_assign(&mut self, other: Self) {
        self.cues += other.cues;
        self.words += other.words;
        self.cue_seconds += other.cue_seconds;
        self.covered_seconds += other.covered_seconds;
    }
}

/// How long cues show any text, as in [`Stats`].
#[derive(Default)]
pub struct ScreenTime {
    pub cue_seconds: f64,
    pub covered_seconds: f64,
}

impl ScreenTime {
    pub fn of<'a>(cues: impl Iterator<Item = &'a Cue>) -> Self {
        let mut shown: Vec<&Cue> = cues.filter(|cue| !cue.is_blank()).collect();
        shown.sort_by(|a, b| a.start.total_cmp(&b.start));
        let mut time = Self::default();
        let mut reached = 0.0_f64;
        for cue in shown {
            time.cue_seconds += (cue.end - cue.start).max(0.0);
            time.covered_seconds += (cue.end - cue.start.max(reached)).max(0.0);
            reached = reached.max(cue.end);
        }
        time
    }
}

fn count_words(text: &[u8]) -> usize {
    let Some((&first, rest)) = text.split_first() else { return 0 };
    // `&`, which does not branch, lets the loop be vectorized.
    let later_starts = text.iter().zip(rest).filter(|&(&before, &byte)| (before <= b' ') & (byte > b' ')).count();
    usize::from(first > b' ') + later_starts
}

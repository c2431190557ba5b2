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
    /// A caption without times, which is about all of a video whose length is not known.
    pub fn untimed(text: String) -> Self {
        Self { start: 0.0, end: f64::INFINITY, text }
    }

    pub fn is_timed(&self) -> bool {
        self.end.is_finite()
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }
}

/// What a video's text is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// What is said in it: subtitles, or a transcript.
    #[default]
    Speech,
    /// What someone wrote about it. Each cue stands alone, and may overlap or repeat others.
    Written,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Speech => "speech",
            Self::Written => "written",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Speech, Self::Written].into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name.trim()))
    }
}

/// The part of a benchmark that a video is in. Of two, the later is the more closely held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Subset {
    Train,
    Val,
    Test,
}

impl Subset {
    pub fn named(name: &str) -> Option<Self> {
        match name.trim().to_lowercase().as_str() {
            "train" | "training" => Some(Self::Train),
            "val" | "valid" | "validate" | "validation" | "dev" => Some(Self::Val),
            "test" | "testing" => Some(Self::Test),
            _ => None,
        }
    }
}

/// The published text of one video.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Captions {
    pub kind: Kind,
    pub cues: Vec<Cue>,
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
        let mut shown: Vec<&Cue> = cues.filter(|cue| cue.is_timed() && !cue.is_blank()).collect();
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

//! Tells whether a table with times holds speech or written captions.

use super::Sample;
use crate::dedup::overlap::{Begin, Overlap};
use crate::formats::parsed::Wording;
use crate::options::TimeUnit;
use crate::track::{Cue, Kind};

/// Characters a second. Speech has about 14, and over 6 even without its stop words.
const SLOWEST_SPEECH: f64 = 4.0;
/// From this many cues, in more than one video, their pace tells.
const TELLING_CUES: usize = 20;

/// What the format says outright.
pub fn stated(wording: Wording) -> Option<Kind> {
    match wording {
        Wording::Speech => Some(Kind::Speech),
        Wording::Written => Some(Kind::Written),
        Wording::Text | Wording::Caption | Wording::Description => None,
    }
}

/// With the reason, which goes on from "since".
pub fn of(samples: &[Sample], wording: Wording, unit: TimeUnit) -> (Kind, &'static str) {
    if let Some(kind) = stated(wording) {
        return (kind, "its format says so");
    }
    let joins = Joins::of(samples);
    if wording == Wording::Description {
        (Kind::Written, "its column is named so")
    } else if joins.tangled > 0 && 5 * joins.tangled >= joins.all {
        (Kind::Written, "its rows share their times")
    } else if joins.rolling >= 2 && 3 * joins.rolling >= joins.all {
        (Kind::Speech, "its rows repeat each other as rolling subtitles do")
    } else if wording == Wording::Caption {
        (Kind::Written, "its column is named so")
    } else if is_too_slow_for_speech(samples, unit) {
        (Kind::Written, "it has too few words for its times to be speech")
    } else {
        (Kind::Speech, "its rows follow each other as speech does")
    }
}

/// How each cue stands to the next of its video.
#[derive(Default)]
struct Joins {
    all: usize,
    /// The next has other words for a time within its own, which one speaker cannot have.
    tangled: usize,
    /// The next begins with its last words, and goes on.
    rolling: usize,
}

impl Joins {
    fn of(samples: &[Sample]) -> Self {
        let mut joins = Self::default();
        for sample in samples {
            let mut cues: Vec<&Cue> = sample.cues.iter().filter(|cue| !cue.is_blank()).collect();
            cues.sort_by(|a, b| a.start.total_cmp(&b.start));
            cues.array_windows().for_each(|[last, next]| joins.add(last, next));
        }
        joins
    }

    fn add(&mut self, last: &Cue, next: &Cue) {
        self.all += 1;
        let text = next.text.trim();
        if text == last.text.trim() {
            return;
        }
        let shares_span = next.start == last.start && next.end == last.end && last.start < last.end;
        let rolls = Overlap::longest(last.text.trim(), text, Begin::AtAnyWord).is_some_and(Overlap::is_evidence);
        if shares_span || next.end < last.end || (next.start == last.start && next.end > last.end && !rolls) {
            self.tangled += 1;
        } else if rolls {
            self.rolling += 1;
        }
    }
}

fn is_too_slow_for_speech(samples: &[Sample], unit: TimeUnit) -> bool {
    let cues = || samples.iter().flat_map(|sample| sample.cues).filter(|cue| cue.is_timed() && !cue.is_blank());
    // Bytes, since a script with fewer characters to a word has more bytes to each.
    let is_slow = |cue: &&Cue| (cue.text.len() as f64) < SLOWEST_SPEECH * unit.to_seconds(cue.end - cue.start);
    let count = cues().count();
    samples.len() > 1 && count >= TELLING_CUES && 2 * cues().filter(is_slow).count() > count
}

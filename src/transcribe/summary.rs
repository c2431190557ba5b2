//! The closing account of a transcription.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use indicatif::HumanCount;
use reelpack_dataset::store::Outcome;

use crate::media::{Cause, Failure};
use crate::models::Engine;
use crate::progress::{MAX_NAMED, counted, note};

/// Every video is counted in one of `transcribed`, `done_before`, `failed`, `obstructed` and `other_parts`.
#[derive(Debug, Default)]
pub struct Summary {
    pub transcribed: usize,
    pub done_before: usize,
    /// Of those two, the videos whose transcript is empty.
    pub without_sound: usize,
    pub without_speech: usize,
    pub failed: BTreeMap<Cause, usize>,
    /// Of `failed`, those that were not tried again.
    pub failed_before: usize,
    /// Those whose `ID.json` is another tool's.
    pub obstructed: usize,
    pub other_parts: usize,
    /// `None` if there was nothing to transcribe.
    pub speed: Option<Speed>,
}

#[derive(Debug)]
pub struct Speed {
    pub model: String,
    pub engine: Engine,
    pub sound_seconds: f64,
    pub seconds: f64,
}

impl Summary {
    pub fn failures(&self) -> usize {
        self.failed.values().sum::<usize>() + self.obstructed
    }

    pub(super) fn count_silence(&mut self, outcome: &Outcome) {
        self.without_sound += usize::from(*outcome == Outcome::NoSound);
        self.without_speech += usize::from(*outcome == Outcome::NoSpeech);
    }

    pub(super) fn count_failure(&mut self, video: &Path, failure: &Failure) {
        self.name(video, failure);
        *self.failed.entry(failure.cause).or_default() += 1;
    }

    pub(super) fn count_obstacle(&mut self, file: &Path) {
        self.name(file, "is not a transcript that Reelpack wrote; move it, or give another --out");
        self.obstructed += 1;
    }

    fn name(&self, path: &Path, problem: impl fmt::Display) {
        if self.failures() < MAX_NAMED {
            note(format_args!("not transcribed: {}: {problem}", path.display()));
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let counts = [
            (self.transcribed, "transcribed"),
            (self.done_before, "done before"),
            (self.failures(), "failed"),
            (self.other_parts, "left to other parts"),
        ];
        write!(f, "transcribe: {}", counted(counts.iter().map(|(count, _)| count).sum(), "video"))?;
        for (place, (count, what)) in counts.into_iter().filter(|(count, _)| *count > 0).enumerate() {
            write!(f, "{} {} {what}", if place == 0 { ':' } else { ',' }, HumanCount(count as u64))?;
        }
        let mut detail = |count: usize, what: &str| match count {
            0 => Ok(()),
            _ => write!(f, "\n  {} {what}", HumanCount(count as u64)),
        };
        detail(self.without_sound, "without sound")?;
        detail(self.without_speech, "without speech")?;
        self.failed.iter().try_for_each(|(cause, &count)| detail(count, &format!("failed: {cause}")))?;
        detail(self.obstructed, "failed: another file is in the way")?;
        detail(self.failed_before, "of those failed before and have not changed; --retry-failed tries them again")?;
        match &self.speed {
            Some(Speed { model, engine, sound_seconds, seconds }) => {
                write!(f, "\n  {sound_seconds:.0} s of sound in {seconds:.1} s ({model}, {})", engine.description)
            }
            None => Ok(()),
        }
    }
}

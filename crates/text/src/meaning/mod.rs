//! Turns what a file shows into what it means: seconds, a kind of text, and speech without its display.

mod highlights;
mod kind;
mod lingering;
mod speakers;
mod unit;

use crate::formats::markup;
use crate::formats::parsed::{Clues, Parsed, Times};
use crate::lengths::Lengths;
use crate::options::{Options, TimeUnit};
use crate::track::{Cue, Kind, Reading, Track};

pub const UNKNOWN_UNIT: &str = "its times could be seconds or milliseconds, and no video's length tells which; \
                            give --time-unit, or name the columns as in start_ms or start_sec";

/// Some of a file's captions, from which to tell how all are meant.
pub struct Sample<'a> {
    pub cues: &'a [Cue],
    pub video_seconds: Option<f64>,
}

/// What holds for all videos of a file.
#[derive(Clone, Copy, Debug)]
pub struct Verdict {
    /// Of numbers that have none. `None` if it cannot be told.
    pub unit: Option<TimeUnit>,
    /// Where the format does not say.
    pub kind: Kind,
    /// Goes on from "since".
    pub reason: &'static str,
}

/// Where a video's cues come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// `raw_caption.json` or a pickle, which may be our own output.
    Record,
    /// A format that has tags and entities, whatever its text is.
    Subtitles,
    Other,
}

pub struct Interpreter<'a> {
    pub options: &'a Options,
    pub reading: Reading,
    pub lengths: &'a Lengths,
}

impl Interpreter<'_> {
    pub fn survey(&self, samples: &[Sample], clues: Clues) -> Verdict {
        let unit = match clues.times {
            Times::Known | Times::Clocks => Some(TimeUnit::Seconds),
            bare => self.options.hints.time_unit.or_else(|| unit::of(samples, bare, self.lengths)),
        };
        let (kind, reason) = match self.reading {
            Reading::LikeMmpt => (Kind::Speech, "--method mmpt is for speech"),
            _ => kind::of(samples, clues.wording, unit.unwrap_or(TimeUnit::Seconds)),
        };
        Verdict { unit, kind, reason }
    }

    /// Fills in `track`, and returns what was wrong with the cues that it lacks.
    /// Without the `verdict` of a whole table, the video's own cues decide.
    pub fn interpret(
        &self,
        parsed: Parsed,
        origin: Origin,
        verdict: Option<Verdict>,
        track: &mut Track,
    ) -> Result<Vec<String>, String> {
        let Parsed { mut cues, mut problems, subset, clues } = parsed;
        let video_seconds = self.lengths.seconds(&track.id);
        let verdict = verdict.unwrap_or_else(|| self.survey(&[Sample { cues: &cues, video_seconds }], clues));
        let unit = match clues.times {
            Times::Known | Times::Clocks => TimeUnit::Seconds,
            _ => verdict.unit.ok_or(UNKNOWN_UNIT)?,
        };
        for cue in &mut cues {
            cue.start = unit.to_seconds(cue.start);
            cue.end = if cue.is_timed() { unit.to_seconds(cue.end) } else { video_seconds.unwrap_or(cue.end) };
        }
        track.kind = self.options.hints.kind.or(kind::stated(clues.wording)).unwrap_or(verdict.kind);
        match (track.kind, origin, self.reading) {
            (Kind::Written, ..) => {
                if origin == Origin::Subtitles {
                    remove_markup(&mut cues);
                }
                tidy_written(&mut cues);
                drop_backward(&mut cues, &mut problems);
            }
            (Kind::Speech, Origin::Record, Reading::Verbatim | Reading::LikeMmpt) => {}
            (Kind::Speech, _, Reading::LikeMmpt) => remove_markup(&mut cues),
            (Kind::Speech, ..) => {
                if origin == Origin::Subtitles {
                    drop_backward(&mut cues, &mut problems);
                }
                track.never_rolls = highlights::remove_markup_and_merge(&mut cues);
                speakers::remove(&mut cues);
                lingering::end_with_speech(&mut cues, clues.lingers);
            }
        }
        track.cues = cues;
        track.subset = subset;
        Ok(problems)
    }
}

fn remove_markup(cues: &mut [Cue]) {
    cues.iter_mut().for_each(|cue| markup::remove(&mut cue.text));
}

fn drop_backward(cues: &mut Vec<Cue>, problems: &mut Vec<String>) {
    for Cue { start, end, text } in cues.extract_if(.., |cue| cue.end < cue.start && !cue.is_blank()) {
        problems.push(format!("{text:?} runs from {start} back to {end} s; correct its times"));
    }
}

/// Puts each caption on one line, and all in the order of their times. No word changes.
fn tidy_written(cues: &mut Vec<Cue>) {
    cues.retain_mut(|cue| {
        if cue.text.contains(['\n', '\r']) || cue.text.trim().len() < cue.text.len() {
            let lines = cue.text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
            cue.text = lines.collect::<Vec<_>>().join(" ");
        }
        cue.start = cue.start.max(0.0);
        !cue.text.is_empty()
    });
    cues.sort_by(|a, b| a.start.total_cmp(&b.start).then(a.end.total_cmp(&b.end)));
}

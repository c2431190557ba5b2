//! Videos in, one transcript each out: `ID.json`, in Whisper's layout.
//!
//! A video is transcribed once for each model and language, by the machine whose part it is in. [`overseer`] takes
//! the videos through a worker, and a build chooses its own in [`untexted`].

mod file;
mod options;
mod overseer;
mod summary;
pub(crate) mod untexted;

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use reelpack_dataset::store::{Cause, Content, HeardFile, Outcome, Transcripts};
use reelpack_dataset::{Fingerprint, NewFile, Stamp, remove_if_present};

pub(crate) use file::read as read_transcript;
pub use options::{Options, Settings};
pub use summary::{Speed, Summary};

pub use crate::models::speech::SpeechModel;
use crate::sources::{Part, Plan, VideoFile};
use crate::worker::transcription::Answer;
use crate::{Error, Result};

/// A video that is to have a transcript.
pub(crate) struct Wanted {
    id: String,
    path: PathBuf,
    file: HeardFile,
}

/// Transcribes the videos under `videos` into the folder `out`, less those that it already has.
pub fn transcribe(videos: &[PathBuf], out: &Path, options: &Options) -> Result<Summary> {
    let plan = Plan::new(videos, options.ids)?;
    if let Some(place) = plan.places.first().filter(|_| plan.is_empty()) {
        let problem = format!("has no file with a video's extension ({} others); check --videos", plan.passed_over);
        return Err(Error::invalid(place, problem));
    }
    let part = options.split.unwrap_or(Part::WHOLE);
    let mut run = Run::new(Transcripts::open(out)?, options);
    for rejected in &plan.rejected {
        match part.holds(&rejected.id) {
            true => run.summary.count_failure(&rejected.path, &rejected.failure),
            false => run.summary.other_parts += 1,
        }
    }
    let ours: Vec<&VideoFile> = plan.videos.iter().filter(|video| part.holds(video.id())).collect();
    run.summary.other_parts += plan.videos.len() - ours.len();
    let stamps: Vec<_> = ours.par_iter().map(|video| Stamp::of(&video.path())).collect();
    let mut wanted = Vec::new();
    for (video, stamp) in ours.into_iter().zip(stamps) {
        match stamp {
            Ok(Stamp { bytes, modified_ns }) => {
                let file = HeardFile { content: Content { bytes, xxh3: None }, modified_ns };
                wanted.push(Wanted { id: video.id().to_owned(), path: video.path(), file });
            }
            Err(error) => run.summary.count_failure(&video.path(), &Cause::Unreadable.because(error)),
        }
    }
    run.work_through(wanted)
}

/// Keeps the folder and the summary in step.
struct Run<'a> {
    transcripts: Transcripts,
    options: &'a Options,
    settings: Fingerprint,
    summary: Summary,
}

impl<'a> Run<'a> {
    fn new(transcripts: Transcripts, options: &'a Options) -> Self {
        Self { transcripts, options, settings: options.settings.fingerprint(), summary: Summary::default() }
    }

    fn work_through(mut self, mut wanted: Vec<Wanted>) -> Result<Summary> {
        wanted.retain(|video| self.is_to_do(video));
        if !wanted.is_empty() {
            NewFile::remove_leftovers(self.transcripts.folder());
            let speed = overseer::oversee(&wanted, self.options, |video, answer| self.save(video, answer))?;
            self.summary.speed = Some(speed);
        }
        Ok(self.summary)
    }

    /// Counts the video if not.
    fn is_to_do(&mut self, video: &Wanted) -> bool {
        let path = self.transcripts.file(&video.id);
        let latest = self.transcripts.latest(&video.id);
        let same = latest.filter(|latest| latest.settings == self.settings && latest.file.is(video.file));
        match same.map(|same| &same.outcome) {
            Some(Outcome::Failed(failure)) => {
                let is_kept = failure.cause == Cause::Truncated && self.options.keep_truncated;
                if !(self.options.retry_failed || failure.cause.is_of_machine() || is_kept) {
                    self.summary.count_failure(&video.path, failure);
                    self.summary.failed_before += 1;
                    return false;
                }
            }
            Some(outcome) if path.exists() => {
                self.summary.done_before += 1;
                self.summary.count_silence(outcome);
                return false;
            }
            _ => {}
        }
        let is_in_the_way = path.exists() && !file::is_ours(&path);
        if is_in_the_way {
            self.summary.count_obstacle(&path);
        }
        !is_in_the_way
    }

    fn save(&mut self, video: &Wanted, answer: Answer) -> Result<()> {
        let path = self.transcripts.file(&video.id);
        let outcome = match answer {
            Ok(transcript) => {
                let outcome = match &transcript {
                    None => Outcome::NoSound,
                    Some(transcript) if transcript.segments.is_empty() => Outcome::NoSpeech,
                    Some(_) => Outcome::Speech,
                };
                file::write(&path, transcript.unwrap_or_default(), &self.options.settings.model)?;
                self.summary.transcribed += 1;
                self.summary.count_silence(&outcome);
                outcome
            }
            Err(failure) => {
                // The words of the file that had this name before are not this one's.
                if self.transcripts.latest(&video.id).is_some_and(|latest| !latest.file.is(video.file)) {
                    remove_if_present(&path)?;
                }
                self.summary.count_failure(&video.path, &failure);
                Outcome::Failed(failure)
            }
        };
        Ok(self.transcripts.record(&video.id, self.settings, video.file, outcome)?)
    }
}

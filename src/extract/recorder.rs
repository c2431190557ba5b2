//! Carries out each decision and outcome on the disk: a feature file if there is one, and always a record.

use std::fs;
use std::path::Path;
use std::sync::Mutex;

use reelpack_dataset::npy::Npy;
use reelpack_dataset::store::{Cause, Failure, FeaturesManifest, Journal, Record, Records, Removed};
use reelpack_dataset::{Features, IoContext, Key, NewFile, Stamp, Xxh3, id, remove_if_present};

use super::decide::{Action, Decision, Occasion, whole_rows};
use super::{Options, Summary, agreement};
use crate::Result;
use crate::progress::{MAX_NAMED, note};
use crate::sources::VideoFile;
use crate::stages::analysis;
use crate::supervisor::{Made, Outcome};

/// An adopted video up to this size is hashed at once. Such files often share a size, and hashing them later would
/// take a second record.
const SMALL_BYTES: u64 = 256 << 10;

/// A video that needs the worker.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub video: &'a VideoFile,
    pub stamp: Stamp,
    pub occasion: Occasion<'a>,
}

pub struct Recorder<'a> {
    features: &'a Features,
    manifest: &'a FeaturesManifest,
    records: &'a Records,
    options: &'a Options,
    journal: Journal<Record>,
    analyses: analysis::Writer,
    done: Mutex<Done>,
}

/// What a run has done so far.
#[derive(Default)]
pub struct Done {
    pub summary: Summary,
    #[expect(clippy::vec_box, reason = "they are kept in boxes, which then need no copying")]
    pub records: Vec<Box<Record>>,
    /// Removed videos that have turned up under another id.
    pub removed_again: Vec<Removed>,
}

impl<'a> Recorder<'a> {
    pub fn new(features: &'a Features, records: &'a Records, options: &'a Options) -> Self {
        let manifest = features.manifest().expect("the folder has been claimed");
        let journal = Records::journal(features);
        let analyses = analysis::Writer::new(features);
        Self { features, manifest, records, options, journal, analyses, done: Mutex::default() }
    }

    pub fn saves_analyses(&self) -> bool {
        self.options.analyze
    }

    pub fn into_done(self) -> Done {
        self.done.into_inner().expect("no holder panics")
    }

    pub fn count(&self, change: impl FnOnce(&mut Summary)) {
        change(&mut self.done.lock().expect("no holder panics").summary);
    }

    /// Returns the task that is left, if any.
    pub fn apply<'t>(&self, Decision { video, stamp, action, hdr }: Decision<'t>) -> Result<Option<Task<'t>>> {
        let task = |occasion| Ok(Some(Task { video, stamp, occasion }));
        match action {
            Action::Extract(occasion) => return task(occasion),
            Action::Keep(made) => self.count(|summary| summary.count_done_before(made)),
            Action::Confirm(made) => {
                self.append(Record { hdr: hdr.or(made.hdr), ..self.carried_over(made, video, stamp) })?;
                self.count(|summary| summary.count_done_before(made));
            }
            Action::Adopt { rows } => {
                let path = video.path();
                let xxh3 = (stamp.bytes <= SMALL_BYTES).then(|| hash_unchanged(&path, stamp).ok()).flatten();
                let rows = rows as u32;
                self.append(Record { rows, xxh3, adopted: true, hdr, ..Record::new(video.id(), &path, stamp) })?;
                self.count(|summary| summary.adopted += 1);
            }
            Action::Rename(earlier) => {
                if !self.rename(earlier, video, stamp)? {
                    return task(Occasion::Plain);
                }
            }
            Action::Fail(failure) => self.fail(video.id(), &video.path(), stamp, failure)?,
            Action::StillFailed(failure) => {
                self.count(|summary| summary.failed_before += 1);
                self.fail(video.id(), &video.path(), stamp, failure.clone())?;
            }
            Action::Skip { content } => {
                let mut done = self.done.lock().expect("no holder panics");
                done.summary.removed += 1;
                done.removed_again.extend(content.map(|_| Removed {
                    id: video.id().to_owned(),
                    content,
                    analysis: None,
                }));
            }
        }
        Ok(None)
    }

    /// The record of rows that are there already, for the file where it is now. Its time stays that of the work.
    fn carried_over(&self, made: &Record, video: &VideoFile, stamp: Stamp) -> Record {
        let Record { id, bytes, modified_ns, path, .. } = Record::new(video.id(), &video.path(), stamp);
        Record { id, bytes, modified_ns, path, ..made.clone() }
    }

    /// `false` if a copy of the video has taken the rows first.
    fn rename(&self, earlier: &Record, video: &VideoFile, stamp: Stamp) -> Result<bool> {
        let record = Record { renamed_from: Some(earlier.id.clone()), ..self.carried_over(earlier, video, stamp) };
        // The record comes first: without its file, it only has the next run try again.
        self.append(record)?;
        let file = self.features.file(video.id());
        let folder = file.parent().expect("it is in the feature folder");
        let moved = fs::create_dir_all(folder).and_then(|()| fs::rename(self.features.file(&earlier.id), &file));
        match moved.or_cannot("write", &file) {
            Err(error) if error.is_not_found() => return Ok(false),
            moved => moved?,
        }
        self.count(|summary| {
            summary.count_done_before(earlier);
            summary.renamed += 1;
        });
        Ok(true)
    }

    /// `is_fast` tells that the arithmetic was not exact.
    pub fn save(&self, task: Task, outcome: Outcome, is_fast: bool) -> Result<()> {
        let Task { video, stamp, occasion } = task;
        let path = video.path();
        let checked = outcome.and_then(|made| Ok((self.whole_enough(made)?, hash_unchanged(&path, stamp)?)));
        let (Made { mut rows, findings, analysis }, xxh3) = match checked {
            Ok(checked) => checked,
            Err(failure) => return self.fail(video.id(), &path, stamp, failure),
        };
        let mut file = NewFile::create(&self.features.file(video.id()))?;
        file.append(&self.manifest.settings.row_type().header(rows.count))?;
        rows.copy_to(&mut file).or_cannot("write", file.path())?;
        let written = file.sync()?;
        let renamed_from = match occasion {
            Occasion::MayBeRenamed(earlier) if self.has_rows_of(earlier, written) => Some(earlier.id.clone()),
            Occasion::Renamed(earlier) => Some(earlier.id.clone()),
            _ => None,
        };
        let record = Record {
            xxh3: Some(xxh3),
            rows: rows.count as u32,
            frames: findings.frames as u32,
            decode_errors: findings.errors,
            fast: is_fast,
            kept_truncated: findings.truncation.is_some(),
            hdr: Some(findings.tone_mapped),
            replaced: matches!(occasion, Occasion::Replacement),
            renamed_from,
            ..Record::new(video.id(), &path, stamp)
        };
        if let Some(found) = analysis {
            self.analyses.save(analysis::made_from(&record), *found)?;
        }
        // In this order, a kill at any moment leaves either a file with its true record, or no file.
        remove_if_present(file.path())?;
        self.append(record.clone())?;
        if let Some(earlier) = &record.renamed_from {
            remove_if_present(&self.features.file(earlier))?;
        }
        file.commit()?;
        self.count(|summary| {
            if record.replaced && summary.replaced < MAX_NAMED {
                note(format_args!("replaced: {} has changed, so {:?} has new features", path.display(), record.id));
            }
            summary.count_extracted(&record);
        });
        Ok(())
    }

    fn whole_enough(&self, made: Made) -> Result<Made, Failure> {
        match made.findings.truncation {
            Some(failure) if !self.options.keep_truncated => Err(failure),
            _ => Ok(made),
        }
    }

    fn has_rows_of(&self, earlier: &Record, feature_file: &Path) -> bool {
        let both = Npy::open(feature_file).ok().zip(Npy::open(&self.features.file(&earlier.id)).ok());
        both.is_some_and(|(ours, theirs)| agreement::are_of_one_video(&ours, &theirs))
    }

    /// Names and counts a failure, and records it unless that would only repeat the last record.
    pub fn fail(&self, id: &str, path: &Path, stamp: Stamp, failure: Failure) -> Result<()> {
        self.count(|summary| {
            match summary.failures() {
                ..MAX_NAMED => note(format_args!("failed: {}: {failure}", path.display())),
                MAX_NAMED => note("More have failed; `reelpack status --json` lists them all."),
                _ => {}
            }
            *summary.failed.entry(failure.cause).or_default() += 1;
        });
        let history = self.records.get(Key::of(id));
        let last = history.and_then(|history| history.failed.as_deref());
        if last.is_some_and(|last| last.stamp() == stamp && last.failure.as_deref() == Some(&failure)) {
            return Ok(());
        }
        if history.is_none() && id::problem(id).is_none() {
            let file = self.features.file(id);
            if file.exists() && whole_rows(&file, self.manifest).is_none() {
                // MMPT was killed while writing it, and it cannot be made again.
                remove_if_present(&file)?;
            }
        }
        self.append(Record { failure: Some(Box::new(failure)), ..Record::new(id, path, stamp) })
    }

    /// Makes this the latest record of its id.
    fn append(&self, mut record: Record) -> Result<()> {
        let latest = self.records.get(Key::of(&record.id)).and_then(|history| history.latest());
        record.attempt = latest.map_or(0, |latest| latest.attempt) + 1;
        self.journal.append(&record)?;
        self.done.lock().expect("no holder panics").records.push(Box::new(record));
        Ok(())
    }
}

/// Rows and hash must be of the same bytes.
fn hash_unchanged(video: &Path, stamp: Stamp) -> Result<Xxh3, Failure> {
    let xxh3 =
        Xxh3::of_file(video).map_err(|error| Cause::Unreadable.because(crate::Error::from(error).without_path()))?;
    match Stamp::of(video) {
        Ok(now) if now == stamp => Ok(xxh3),
        _ => Err(Cause::Unreadable.because("it changed while it was read")),
    }
}

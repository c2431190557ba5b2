//! Puts each outcome on the disk: a feature file if there is one, and always a record.

use std::path::Path;
use std::sync::Mutex;

use reelpack_dataset::{NewFile, remove_if_present};

use super::folder::Settings;
use super::records::{Journal, Record, Records};
use super::supervisor::{Features, Outcome};
use super::{Run, Summary};
use crate::Result;
use crate::media::Failure;
use crate::plan::{Key, Video};
use crate::progress::{MAX_NAMED, note};
use reelpack_dataset::Stamp;

pub struct Store<'a> {
    run: &'a Run<'a>,
    pub features: reelpack_dataset::Features,
    settings: &'a Settings,
    records: &'a Records,
    journal: Journal,
    summary: Mutex<Summary>,
}

impl<'a> Store<'a> {
    pub fn new(run: &'a Run, settings: &'a Settings, records: &'a Records) -> Result<Self> {
        let features = reelpack_dataset::Features::open(run.out)?;
        Ok(Self { run, features, settings, records, journal: Journal::new(run.out), summary: Mutex::default() })
    }

    pub fn count(&self, change: impl FnOnce(&mut Summary)) {
        change(&mut self.summary.lock().expect("no holder panics"));
    }

    pub fn into_summary(self) -> Summary {
        self.summary.into_inner().expect("no holder panics")
    }

    fn record<'b>(&self, id: &'b str, stamp: Stamp) -> Record<'b> {
        Record::after(self.records.get(Key::of(id)), id, stamp)
    }

    pub fn save(&self, video: &Video, stamp: Stamp, outcome: Outcome, fast: bool) -> Result<()> {
        let whole_enough = |features: Features| match features.findings.truncation {
            Some(failure) if !self.run.options.keep_truncated => Err(failure),
            _ => Ok(features),
        };
        let Features { rows, data, findings } = match outcome.and_then(whole_enough) {
            Ok(features) => features,
            Err(failure) => return self.fail(video.id(), &video.path(), stamp, failure),
        };
        let (decode_errors, kept_truncated) = (findings.errors, findings.truncation.is_some());
        let mut file = NewFile::create(&self.features.file(video.id()))?;
        file.append(&self.settings.row_type().header(rows))?;
        file.append(&data)?;
        file.sync()?;
        // In this order, a kill at any moment leaves either a file with its true record, or no file.
        remove_if_present(file.path())?;
        let (rows, frames) = (rows as u32, findings.frames as u32);
        self.journal.append(&Record {
            rows,
            frames,
            decode_errors,
            fast,
            kept_truncated,
            ..self.record(video.id(), stamp)
        })?;
        file.commit()?;
        self.count(|summary| {
            summary.extracted += 1;
            summary.count_damage(decode_errors, kept_truncated);
        });
        Ok(())
    }

    /// Records a feature file that was there before us.
    pub fn adopt(&self, video: &Video, stamp: Stamp, rows: usize) -> Result<()> {
        self.count(|summary| summary.adopted += 1);
        self.journal.append(&Record { rows: rows as u32, adopted: true, ..self.record(video.id(), stamp) })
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
        let previous = self.records.get(Key::of(id));
        if previous
            .is_some_and(|entry| entry.stamp == stamp && entry.failure.as_ref().is_some_and(|old| old.1 == failure))
        {
            return Ok(());
        }
        if previous.is_none() && reelpack_dataset::id::problem(id).is_none() {
            let file = self.features.file(id);
            if file.exists() && super::adopt::whole_rows(&file, self.settings).is_none() {
                // MMPT was killed while writing it, and it cannot be made again.
                remove_if_present(&file)?;
            }
        }
        self.journal.append(&Record { failure: Some(failure), ..self.record(id, stamp) })
    }
}

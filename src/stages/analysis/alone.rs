//! The analysis as a command of its own: `videos.parquet` and `shots.parquet`, with no model.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rayon::prelude::*;
use reelpack_dataset::id::Naming;
use reelpack_dataset::store::{Cause, Failure, Record, Records, Video};
use reelpack_dataset::tables::VideoTable;
use reelpack_dataset::{Features, Key, Stamp, Xxh3, layout};
use serde_json::Map;

use super::{Analyses, Job, Writer, made_from};
use crate::media::Analyzed;
use crate::outputs::shots;
use crate::progress::{MAX_NAMED, counted, note};
use crate::sources::{Part, Plan, VideoFile};
use crate::stages::corpus::copies;
use crate::stages::video;
use crate::worker::jobs::Crew;
use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    pub ids: Naming,
    /// Cores to use; by default all.
    pub threads: Option<NonZeroUsize>,
    pub retry_failed: bool,
}

#[derive(Debug)]
pub struct Summary {
    pub videos: usize,
    /// Those that an earlier run had analysed.
    pub done_before: usize,
    pub failed: usize,
    pub shots: usize,
    pub copies: copies::Summary,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "analyze: {} with {}", counted(self.videos, "video"), counted(self.shots, "shot"))?;
        if self.done_before > 0 {
            write!(f, ", {} done before", self.done_before)?;
        }
        if self.failed > 0 {
            write!(f, "; {} failed", self.failed)?;
        }
        if self.copies.is_empty() { Ok(()) } else { write!(f, "\n{}", self.copies) }
    }
}

/// The tables in `out` are of the videos under `places`. Those that an earlier run did there are not decoded again.
pub fn analyze(places: &[PathBuf], out: &Path, options: &Options) -> Result<Summary> {
    if [layout::MANIFEST, layout::STORE, layout::FEATURES].iter().any(|name| out.join(name).exists()) {
        return Err(Error::invalid(out, "holds a dataset, which `reelpack build` analyses; choose another folder"));
    }
    let plan = Plan::of_some(places, options.ids)?;
    let folder = Features::open(&out.join(layout::ANALYSIS))?;
    let crew = Crew::of(options.threads);
    let Outcomes { records, done_before } = bring_up_to_date(&plan.videos, &folder, crew, options.retry_failed)?;
    let mut videos: Vec<Video> = plan.videos.iter().map(|file| row(file, &records)).collect();
    let rejected = plan.rejected.iter().map(|rejected| Video {
        source: rejected.source.clone(),
        failure: Some(rejected.failure.cause),
        ..Video::new(&rejected.id)
    });
    videos.extend(rejected);
    name_failures(&plan, &records);

    let facts = video::run(&folder, &records, Part::WHOLE, crew.threads)?;
    let analyses = Analyses::read(&folder)?;
    let mut shots = 0;
    for video in &mut videos {
        let Some(saved) = video.analysis.and_then(|made_from| analyses.get(made_from)) else { continue };
        video::update(&mut video.facts, &facts, records.made(Key::of(&video.id)).expect("it has an analysis"));
        video.facts = video.facts.with(&super::values(saved.measures));
        shots += saved.measures.shots as usize;
    }
    let copies = copies::mark(&mut videos, &[], &analyses)?;

    let rows: Vec<&Video> = videos.iter().collect();
    let table = VideoTable { videos: &rows, facts: &video::columns(), users_columns: &|_| Map::new() };
    shots::write(&rows, &analyses, None, &out.join(layout::SHOTS_TABLE))?;
    table.write(&out.join(layout::VIDEOS_TABLE))?;
    let failed = videos.iter().filter(|video| video.failure.is_some()).count();
    Ok(Summary { videos: videos.len() - failed, done_before, failed, shots, copies })
}

struct Outcomes {
    /// The latest of each video is of its file as it is now.
    records: Records,
    done_before: usize,
}

/// Analyses the videos that are new or have changed, and keeps a record of each in `folder`.
fn bring_up_to_date(files: &[VideoFile], folder: &Features, crew: Crew, retry_failed: bool) -> Result<Outcomes> {
    let mut records = Records::read(folder)?;
    let analyses = Analyses::read(folder)?;
    let attempt = |file: &VideoFile| {
        let path = file.path();
        let earlier = records.get(file.key()).and_then(|history| history.latest());
        let record = Record::new(file.id(), &path, Stamp::of(&path).unwrap_or_default());
        let is_settled = |earlier: &Record| match &earlier.failure {
            Some(failure) => !retry_failed && !failure.cause.is_of_machine(),
            None => analyses.get(made_from(earlier)).is_some(),
        };
        let is_same = |earlier: &&Record| earlier.stamp() == record.stamp() && earlier.path == record.path;
        let is_done = earlier.filter(is_same).is_some_and(is_settled);
        let job = Job { made_from: made_from(&record), path, bytes: record.bytes };
        (!is_done).then(|| (job, Record { attempt: earlier.map_or(0, |earlier| earlier.attempt) + 1, ..record }))
    };
    let (jobs, attempts): (Vec<Job>, Vec<Record>) = files.par_iter().filter_map(attempt).unzip();

    let writer = Writer::new(folder);
    let journal = Records::journal(folder);
    let added = Mutex::new(Vec::new());
    super::decode(&jobs, crew, |at, outcome| {
        let mut record = attempts[at].clone();
        match outcome.and_then(|analyzed| whole(analyzed, &jobs[at].path)) {
            Ok((Analyzed { analysis, .. }, xxh3)) => {
                record.xxh3 = Some(xxh3);
                writer.save(made_from(&record), analysis)?;
            }
            Err(failure) => record.failure = Some(Box::new(failure)),
        }
        journal.append(&record)?;
        added.lock().expect("no holder panics").push(Box::new(record));
        Ok(())
    })?;
    records.extend(added.into_inner().expect("no holder panics"));
    Ok(Outcomes { records, done_before: files.len() - jobs.len() })
}

/// With the hash by which a file's exact copies are known, which may show nothing that a print could match.
fn whole(analyzed: Analyzed, path: &Path) -> Result<(Analyzed, Xxh3), Failure> {
    match analyzed.truncation {
        Some(failure) => Err(failure),
        None => Ok((analyzed, Xxh3::of_file(path).map_err(|error| Cause::Unreadable.because(error))?)),
    }
}

fn row(file: &VideoFile, records: &Records) -> Video {
    let record = records.get(file.key()).and_then(|history| history.latest()).expect("each has been tried");
    Video {
        source: Some(file.source()),
        content: Some(record.content()),
        failure: record.failure.as_ref().map(|failure| failure.cause),
        analysis: record.failure.is_none().then(|| made_from(record)),
        ..Video::new(file.id())
    }
}

fn name_failures(plan: &Plan, records: &Records) {
    let failed = plan.videos.iter().filter_map(|file| Some((file.path(), records.get(file.key())?.failure()?)));
    let rejected = plan.rejected.iter().map(|rejected| (rejected.path.clone(), &rejected.failure));
    for (path, failure) in failed.chain(rejected).take(MAX_NAMED) {
        note(format_args!("failed: {}: {failure}", path.display()));
    }
}

//! The analysis of each video's pictures: its shots, its black and still stretches, its motion and its print.
//!
//! It rides on extraction's decode. A video that has rows but no analysis is decoded here, with the same result.

pub mod alone;
mod store;

use std::ffi::OsString;
use std::path::PathBuf;

use rayon::prelude::*;
use reelpack_dataset::store::{Columns, Failure, Record, Records, Video};
use reelpack_dataset::tables::{Column, Kind};
use reelpack_dataset::{Features, Fingerprint, Key};
use reelpack_pictures::Measures;
use serde_json::{Value, json};

pub(crate) use store::{Analyses, Saved, Writer};

use super::video;
use crate::Result;
use crate::media::Analyzed;
use crate::progress::{Progress, note};
use crate::worker::analysis::TASK;
use crate::worker::jobs::{Crew, Report};

/// Change it to have every video analysed again.
const NAME: &str = "pictures";

pub fn columns() -> Vec<Column> {
    vec![
        Column::new("shots", Kind::Int),
        Column::new("black_share", Kind::Float),
        Column::new("still_share", Kind::Float),
        Column::new("motion", Kind::Float),
    ]
}

fn values(Measures { shots, black_share, still_share, motion, .. }: Measures) -> Columns {
    let values = [json!(shots), json!(black_share), json!(still_share), Value::from(motion)];
    Columns::new(&columns().into_iter().map(|column| column.name).zip(values).collect())
}

/// What the analysis of this record's video is saved under.
pub(crate) fn made_from(record: &Record) -> Fingerprint {
    video::made_from(NAME, record)
}

/// A video that is to be decoded.
pub(crate) struct Job {
    pub made_from: Fingerprint,
    pub path: PathBuf,
    pub bytes: u64,
}

impl Job {
    /// `None` if the video is not at hand.
    pub fn of(record: &Record) -> Option<Self> {
        Some(Self { made_from: made_from(record), path: record.video_at_hand()?.into(), bytes: record.bytes })
    }
}

/// Analyses those of these videos that are at hand and have not been tried. Returns all analyses.
pub(crate) fn complete(features: &Features, records: &[&Record], crew: Crew) -> Result<Analyses> {
    let analyses = Analyses::read(features)?;
    let untried = records.par_iter().filter(|record| !analyses.was_tried(made_from(record)));
    let mut jobs: Vec<Job> = untried.filter_map(|record| Job::of(record)).collect();
    if jobs.is_empty() {
        return Ok(analyses);
    }
    // Copies have one answer.
    jobs.par_sort_unstable_by_key(|job| job.made_from);
    jobs.dedup_by_key(|job| job.made_from);
    jobs.par_sort_unstable_by(|a, b| a.path.cmp(&b.path));

    let writer = Writer::new(features);
    let failures = std::sync::Mutex::new(Vec::new());
    decode(&jobs, crew, |at, outcome| match outcome {
        Ok(Analyzed { analysis, .. }) => writer.save(jobs[at].made_from, analysis),
        Err(failure) => {
            let is_final = !failure.cause.is_of_machine();
            failures.lock().expect("no holder panics").push(format!("{}: {failure}", jobs[at].path.display()));
            if is_final { writer.give_up(jobs[at].made_from) } else { Ok(()) }
        }
    })?;
    let failures = failures.into_inner().expect("no holder panics");
    if let Some(example) = failures.iter().min() {
        let count = crate::progress::counted(failures.len(), "video");
        note(format_args!("warning: the pictures of {count} cannot be analysed, such as {example}"));
    }
    Analyses::read(features)
}

/// Tells `take` what became of each job, by its place.
fn decode(
    jobs: &[Job],
    crew: Crew,
    take: impl Fn(usize, Result<Analyzed, Failure>) -> Result<()> + Sync,
) -> Result<()> {
    let paths: Vec<OsString> = jobs.iter().map(|job| job.path.clone().into()).collect();
    let progress = Progress::bytes(TASK, jobs.iter().map(|job| job.bytes).sum());
    crew.run(
        TASK,
        &paths,
        |path| path.as_ref(),
        |at, report| match report {
            Report::Part(analyzed) => take(at, Ok(analyzed)),
            Report::Done(ending) => {
                progress.advance(jobs[at].bytes);
                ending.or_else(|failure| take(at, Err(failure)))
            }
        },
    )
}

/// Gives each video that has rows the columns of its analysis. With a `crew`, any that is missing is made.
pub(crate) fn update(videos: &mut [Video], features: &Features, records: &Records, crew: Option<Crew>) -> Result<()> {
    let record_of = |video: &Video| records.made(Key::of(&video.id)).filter(|_| video.rows > 0);
    let is_stale = |video: &Video| record_of(video).is_some_and(|record| video.analysis != Some(made_from(record)));
    if Analyses::exist(features) && !videos.par_iter().any(is_stale) {
        return Ok(());
    }
    let analyses = match crew {
        Some(crew) => complete(features, &Vec::from_iter(videos.iter().filter_map(record_of)), crew)?,
        None => Analyses::read(features)?,
    };
    videos.par_iter_mut().filter(|video| is_stale(video)).for_each(|video| {
        let made_from = made_from(record_of(video).expect("it is stale"));
        if let Some(saved) = analyses.get(made_from) {
            video.analysis = Some(made_from);
            video.facts = video.facts.with(&values(saved.measures));
        }
    });
    Ok(())
}

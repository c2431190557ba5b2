//! Stages that look at one video at a time, and give columns of `videos.parquet`.
//!
//! They run in a worker, on the machine that extracts the video. Their results are saved among the features
//! under a fingerprint of the stage and of the video's content, so each is made once.

mod probe;
pub mod worker;

use std::path::Path;
use std::sync::LazyLock;

use rayon::prelude::*;
use reelpack_dataset::store::{Columns, Facts, Failure, Record, Records};
use reelpack_dataset::tables::Column;
use reelpack_dataset::{Features, Fingerprint};
use serde_json::{Map, Value};

pub use probe::Probe;
use worker::Question;

use crate::Result;
use crate::sources::Part;

pub trait VideoStage {
    /// Change it to have every video examined again.
    const NAME: &str;

    fn columns() -> Vec<Column>;

    /// A value for each column that has one. A crash costs only this video's values.
    fn examine(video: &Path) -> Result<Map<String, Value>, Failure>;
}

/// The list of stages. It is no table of trait objects, since that would link every `examine`, and with it FFmpeg,
/// into the `reelpack` program.
fn each_stage<V: View>() -> Vec<V> {
    vec![V::of::<Probe>()]
}

/// What one program needs of a stage.
trait View {
    fn of<S: VideoStage>() -> Self;
}

struct Declared {
    name: &'static str,
    columns: Vec<Column>,
}

impl View for Declared {
    fn of<S: VideoStage>() -> Self {
        Self { name: S::NAME, columns: S::columns() }
    }
}

static STAGES: LazyLock<Vec<Declared>> = LazyLock::new(each_stage);

pub fn columns() -> Vec<Column> {
    STAGES.iter().flat_map(|stage| stage.columns.clone()).chain(super::analysis::columns()).collect()
}

/// Examines those videos of `part` that have rows, are at hand and have not been examined. Returns all results.
pub fn run(features: &Features, records: &Records, part: Part, threads: usize) -> Result<Facts> {
    let mut facts = Facts::read(features)?;
    let made: Vec<&Record> = records.iter().filter_map(|(_, history)| history.made.as_deref()).collect();
    let mut questions = Vec::new();
    for stage in &*STAGES {
        let question = |record: &&Record| {
            let made_from = made_from(stage.name, record);
            let is_needed = part.holds(&record.id) && facts.get(made_from).is_none();
            let path = is_needed.then(|| record.video_at_hand())??;
            Some(Question { stage: stage.name.into(), path: path.into(), made_from })
        };
        questions.par_extend(made.par_iter().filter_map(question));
    }
    // Copies have one answer.
    questions.par_sort_unstable_by_key(|question| question.made_from);
    questions.dedup_by_key(|question| question.made_from);
    questions.par_sort_unstable_by(|a, b| a.path.cmp(&b.path));
    facts.extend(worker::ask_all(&questions, &Facts::journal(features), threads)?);
    Ok(facts)
}

/// The columns that are `known` of a video, with those that the stages have found for this record.
pub fn update(known: &mut Columns, facts: &Facts, record: &Record) {
    for found in STAGES.iter().filter_map(|stage| facts.get(made_from(stage.name, record))) {
        if !known.includes(found) {
            *known = known.with(found);
        }
    }
}

pub(super) fn made_from(stage: &str, record: &Record) -> Fingerprint {
    match record.xxh3 {
        Some(_) => Fingerprint::of((stage, record.content())),
        None => Fingerprint::of((stage, &record.id, record.stamp())),
    }
}

//! Both sides of the worker's task of running per-video stages.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Mutex;

use reelpack_dataset::Fingerprint;
use reelpack_dataset::store::{Columns, Fact, Failure, Journal};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{VideoStage, View, each_stage};
use crate::Result;
use crate::storage::{self, Need};
use crate::worker::asking;

pub const TASK: &str = "examine";
/// Questions for each worker whose remote videos are asked for before their turn.
const FETCHED_AHEAD: usize = 96;

#[derive(Serialize, Deserialize)]
pub(super) struct Question {
    pub stage: String,
    pub path: OsString,
    pub made_from: Fingerprint,
}

/// Saves each answer in the `journal` as it comes. A later run asks again where there is none.
pub(super) fn ask_all(questions: &[Question], journal: &Journal<Fact>, threads: usize) -> Result<Vec<Fact>> {
    let unfetched = Mutex::new(questions.iter());
    let fetch_next = || {
        if let Some(question) = unfetched.lock().expect("no holder panics").next() {
            storage::fetch_ahead(Path::new(&question.path), Need::Headers);
        }
    };
    (0..FETCHED_AHEAD * threads).for_each(|_| fetch_next());
    asking::ask_all(TASK, questions, threads, |question, columns: Map<String, Value>| {
        fetch_next();
        let fact = Fact { made_from: question.made_from, columns: Columns::new(&columns) };
        journal.append(&fact)?;
        Ok(fact)
    })
}

struct Runnable {
    name: &'static str,
    examine: fn(&Path) -> Result<Map<String, Value>, Failure>,
}

impl View for Runnable {
    fn of<S: VideoStage>() -> Self {
        Self { name: S::NAME, examine: S::examine }
    }
}

pub fn serve() -> ! {
    asking::serve(answer)
}

fn answer(question: &Question) -> Option<Map<String, Value>> {
    let stage = each_stage::<Runnable>().into_iter().find(|stage| stage.name == question.stage)?;
    match (stage.examine)(Path::new(&question.path)) {
        Ok(columns) => Some(columns),
        Err(failure) if failure.cause.is_of_machine() => None,
        Err(_) => Some(Map::new()),
    }
}

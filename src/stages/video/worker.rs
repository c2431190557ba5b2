//! Both sides of the worker's task of running per-video stages.

use std::ffi::OsString;
use std::path::Path;
use std::thread;
use std::time::Duration;

use reelpack_dataset::Fingerprint;
use reelpack_dataset::store::{Cause, Columns, Fact, Journal};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::STAGES;
use crate::progress::Progress;
use crate::worker::launch::{Launcher, Worker};
use crate::worker::process::{self, leave};
use crate::worker::protocol;
use crate::{Error, Result};

pub const TASK: &str = "examine";
/// Questions in one message.
const BATCH: usize = 32;
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
pub(super) struct Question {
    pub stage: String,
    pub path: OsString,
    pub made_from: Fingerprint,
}

/// `None` if the video is not to blame for the lack of one, so that a later run asks again.
type Answer = Option<Map<String, Value>>;

/// Saves each answer in the `journal` as it comes.
pub(super) fn ask_all(questions: &[Question], journal: &Journal<Fact>, threads: usize) -> Result<Vec<Fact>> {
    let (sender, batches) = crossbeam_channel::unbounded();
    questions.chunks(BATCH).for_each(|batch| sender.send(batch).expect("we hold the receiver"));
    let progress = Progress::described("examine", questions.len() as u64);
    let work = || -> Result<Vec<Fact>> {
        let mut asker = Asker(None);
        let mut facts = Vec::new();
        for batch in batches.try_iter() {
            for (question, answer) in batch.iter().zip(asker.ask(batch)?) {
                let Some(columns) = answer else { continue };
                let fact = Fact { made_from: question.made_from, columns: Columns::new(&columns) };
                journal.append(&fact)?;
                facts.push(fact);
            }
            progress.advance(batch.len() as u64);
        }
        Ok(facts)
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..threads.min(questions.len().div_ceil(BATCH))).map(|_| scope.spawn(work)).collect();
        let mut facts = Vec::new();
        for worker in workers {
            facts.extend(worker.join().expect("asking does not panic")?);
        }
        Ok(facts)
    })
}

/// Has a worker, unless the last one died.
struct Asker(Option<Worker<Vec<Answer>>>);

impl Asker {
    /// After a crash or a stall, each question is asked alone.
    fn ask(&mut self, batch: &[Question]) -> Result<Vec<Answer>> {
        let mut worker = self.0.take().map_or_else(|| Launcher::native()?.start(TASK), Ok)?;
        match worker.ask(&batch, PATIENCE) {
            Ok(answers) => {
                self.0 = Some(worker);
                Ok(answers)
            }
            Err(Error::Worker(_)) if batch.len() == 1 => Ok(vec![None]),
            Err(Error::Worker(_)) => Ok(batch.chunks(1).map(|one| self.ask(one)).collect::<Result<Vec<_>>>()?.concat()),
            Err(error) => Err(error),
        }
    }
}

pub fn serve() -> ! {
    let (mut inbox, outbox) = process::connect();
    while let Some(batch) = protocol::receive::<Vec<Question>>(&mut inbox) {
        outbox.send(&batch.iter().map(answer).collect::<Vec<_>>());
    }
    leave(0)
}

fn answer(question: &Question) -> Answer {
    let stage = STAGES.iter().find(|stage| stage.name() == question.stage)?;
    match stage.examine(Path::new(&question.path)) {
        Ok(columns) => Some(columns),
        Err(failure) if failure.cause == Cause::Unreadable => None,
        Err(_) => Some(Map::new()),
    }
}

//! Puts a question about each of many videos to workers, so that a crash costs one answer.

use std::thread;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::launch::{Launcher, Worker};
use super::process::{self, leave};
use super::protocol;
use crate::progress::Progress;
use crate::{Error, Result};

/// Questions in one message.
const BATCH: usize = 32;
const PATIENCE: Duration = Duration::from_secs(60);

/// Has up to `threads` workers of this `task` answer, and gives each answer to `take` as it comes. Returns what that
/// makes of them, in no order. A question to which a worker has no answer is passed over.
pub(crate) fn ask_all<Question, Answer, Taken>(
    task: &str,
    questions: &[Question],
    threads: usize,
    take: impl Fn(&Question, Answer) -> Result<Taken> + Sync,
) -> Result<Vec<Taken>>
where
    Question: Serialize + Sync,
    Answer: DeserializeOwned + Send + 'static,
    Taken: Send,
{
    let (sender, batches) = crossbeam_channel::unbounded();
    questions.chunks(BATCH).for_each(|batch| sender.send(batch).expect("we hold the receiver"));
    let progress = Progress::described(task, questions.len() as u64);
    let work = || -> Result<Vec<Taken>> {
        let mut asker = Asker::new(task, PATIENCE);
        let mut taken = Vec::new();
        for batch in batches.try_iter() {
            for (question, answer) in batch.iter().zip(asker.ask(batch)?) {
                taken.extend(answer.map(|answer| take(question, answer)).transpose()?);
            }
            progress.advance(batch.len() as u64);
        }
        Ok(taken)
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..threads.min(questions.len().div_ceil(BATCH))).map(|_| scope.spawn(work)).collect();
        let mut taken = Vec::new();
        for worker in workers {
            taken.extend(worker.join().expect("asking does not panic")?);
        }
        Ok(taken)
    })
}

pub(super) struct Asker<'a, Answer> {
    task: &'a str,
    patience: Duration,
    /// `None` if the last one died.
    worker: Option<Worker<Vec<Option<Answer>>>>,
}

impl<'a, Answer: DeserializeOwned + Send + 'static> Asker<'a, Answer> {
    pub fn new(task: &'a str, patience: Duration) -> Self {
        Self { task, patience, worker: None }
    }

    /// After a crash or a stall, each question is asked alone.
    pub fn ask(&mut self, batch: &[impl Serialize]) -> Result<Vec<Option<Answer>>> {
        let mut worker = self.worker.take().map_or_else(|| Launcher::native()?.start(self.task), Ok)?;
        match worker.ask(&batch, self.patience) {
            Ok(answers) => {
                self.worker = Some(worker);
                Ok(answers)
            }
            Err(Error::Worker(_)) if batch.len() == 1 => Ok(vec![None]),
            Err(Error::Worker(_)) => {
                drop(worker);
                let answers: Vec<_> = batch.chunks(1).map(|one| self.ask(one)).collect::<Result<_>>()?;
                Ok(answers.into_iter().flatten().collect())
            }
            Err(error) => Err(error),
        }
    }
}

/// The worker's side. `answer` gives `None` if the video is not to blame for the lack of one.
pub(crate) fn serve<Question: DeserializeOwned, Answer: Serialize>(answer: impl Fn(&Question) -> Option<Answer>) -> ! {
    let (mut inbox, outbox) = process::connect();
    while let Some(batch) = protocol::receive::<Vec<Question>>(&mut inbox) {
        outbox.send(&batch.iter().map(&answer).collect::<Vec<_>>());
    }
    leave(0)
}

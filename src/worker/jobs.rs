//! Has workers do a long job on each of many videos, so that a crash or a stall costs one job.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::RecvTimeoutError;
use reelpack_runtime::wait::POLL;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::launch::{Launcher, Worker};
use super::process::{self, Outbox, leave};
use super::protocol;
use crate::media::{Cause, Failure};
use crate::storage::{self, Need};
use crate::{Result, stop};

const PATIENCE: Duration = Duration::from_secs(120);
const HEARTBEAT: Duration = Duration::from_millis(250);
/// Jobs for each worker whose remote videos are asked for before their turn.
const FETCHED_AHEAD: usize = 4;
/// FFmpeg's codecs gain nothing from more.
pub(crate) const MAX_CODEC_THREADS: usize = 16;

/// How many workers there are, and how long each may be silent.
#[derive(Clone, Copy)]
pub(crate) struct Crew {
    pub threads: usize,
    pub patience: Duration,
}

#[derive(Serialize, Deserialize)]
struct Order<Job> {
    job: Job,
    codec_threads: usize,
}

#[derive(Serialize, Deserialize)]
enum Message<Part> {
    Alive,
    Part(Part),
    Done(Result<(), Failure>),
}

/// What becomes of a job: any number of parts, and then its end.
pub(crate) enum Report<Part> {
    Part(Part),
    Done(Result<(), Failure>),
}

impl Crew {
    /// Of so many workers, or of one for each core.
    pub fn of(threads: Option<NonZeroUsize>) -> Self {
        Self { threads: threads.map_or_else(reelpack_runtime::cores, NonZeroUsize::get), patience: PATIENCE }
    }

    /// Tells `take` of each job, by its place among the `jobs`.
    pub fn run<Job: Serialize + Sync, Part: DeserializeOwned + Send + 'static>(
        self,
        task: &str,
        jobs: &[Job],
        video_of: fn(&Job) -> &Path,
        take: impl Fn(usize, Report<Part>) -> Result<()> + Sync,
    ) -> Result<()> {
        let next = AtomicUsize::new(0);
        let has_failed = AtomicBool::new(false);
        let codec_threads = (self.threads / jobs.len().max(1)).clamp(1, MAX_CODEC_THREADS);
        let fetch_ahead = |job: &Job| storage::fetch_ahead(video_of(job), Need::All);
        let lead = FETCHED_AHEAD * self.threads;
        jobs.iter().take(lead).for_each(fetch_ahead);
        let work = || -> Result<()> {
            let mut idle = None;
            loop {
                let at = next.fetch_add(1, Ordering::Relaxed);
                let Some(job) = jobs.get(at).filter(|_| !has_failed.load(Ordering::Relaxed)) else { return Ok(()) };
                jobs.get(at + lead).into_iter().for_each(fetch_ahead);
                let mut worker = idle.take().map_or_else(|| Launcher::native()?.start(task), Ok)?;
                worker.give(&Order { job, codec_threads });
                let ending = self.follow(&mut worker, |part| take(at, Report::Part(part)))?;
                idle = ending.is_ok().then_some(worker);
                take(at, Report::Done(ending.flatten()))?;
            }
        };
        let work = || work().inspect_err(|_| has_failed.store(true, Ordering::Relaxed));
        thread::scope(|scope| {
            let threads: Vec<_> = (0..self.threads.min(jobs.len())).map(|_| scope.spawn(work)).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("following a worker does not panic"))
        })
    }

    /// How the job ended, or else how the worker did.
    fn follow<Part>(
        self,
        worker: &mut Worker<Message<Part>>,
        take: impl Fn(Part) -> Result<()>,
    ) -> Result<Result<Result<(), Failure>, Failure>> {
        let mut last_heard = Instant::now();
        loop {
            let message = worker.events.recv_timeout(POLL);
            stop::check()?;
            match message {
                Ok(Message::Alive) => {}
                Ok(Message::Part(part)) => take(part)?,
                Ok(Message::Done(outcome)) => return Ok(Ok(outcome)),
                Err(RecvTimeoutError::Disconnected) => return Ok(Err(worker.cause_of_death().failure())),
                Err(RecvTimeoutError::Timeout) if last_heard.elapsed() <= self.patience => continue,
                Err(RecvTimeoutError::Timeout) => return Ok(Err(stall(worker, self.patience))),
            }
            last_heard = Instant::now();
        }
    }
}

/// What to say of a worker that has been silent for so long.
pub(crate) fn stall<M>(worker: &Worker<M>, silence: Duration) -> Failure {
    let seconds = silence.as_secs();
    if worker.is_waiting_for_disk() {
        Cause::Unreadable.because(format_args!("a disk or a mount gave no answer in {seconds} s"))
    } else {
        Cause::Stalled.because(format_args!("no progress in {seconds} s"))
    }
}

/// A worker's way to tell of its job.
pub(crate) struct Reporter<'a> {
    outbox: &'a Outbox,
    last_beat: Cell<Instant>,
    pub codec_threads: usize,
}

impl Reporter<'_> {
    /// Call it often, to show that the job goes on.
    pub fn tick(&self) {
        if self.last_beat.get().elapsed() > HEARTBEAT {
            self.outbox.send(&Message::<()>::Alive);
            self.last_beat.set(Instant::now());
        }
    }

    pub fn send(&self, part: impl Serialize) {
        self.outbox.send(&Message::Part(part));
    }
}

/// The worker's side.
pub(crate) fn serve<Job: DeserializeOwned>(work: impl Fn(Job, &Reporter) -> Result<(), Failure>) -> ! {
    let (mut inbox, outbox) = process::connect();
    while let Some(Order { job, codec_threads }) = protocol::receive(&mut inbox) {
        let reporter = Reporter { outbox: &outbox, last_beat: Instant::now().into(), codec_threads };
        outbox.send(&Message::<()>::Done(work(job, &reporter)));
    }
    leave(0)
}

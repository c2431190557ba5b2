//! Feeds videos to a worker and puts their rows together, whatever becomes of the worker.
//!
//! After a crash or a stall, each video that was in flight is tried alone on a new worker. Only
//! one that brings down a worker by itself is failed.

mod rows;

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::time::{Duration, Instant};

use crossbeam_channel::RecvTimeoutError;
use reelpack_dataset::IoContext;
use reelpack_dataset::store::Settings;
use reelpack_pictures::Analysis;
use reelpack_runtime::wait::{POLL, Wait};

pub use rows::{Rows, encode};

use crate::media::{Cause, Failure, Findings};
use crate::progress::note;
use crate::sources::VideoFile;
use crate::storage::{self, Need};
use crate::worker::extraction;
use crate::worker::jobs::{MAX_CODEC_THREADS, stall};
use crate::worker::launch::{Launcher, Worker};
use crate::worker::protocol::{Ending, Engine, Event, Job, Setup};
use crate::{Error, Result, stop};

/// Loading libtorch from a cold network drive and tuning cuDNN can take minutes.
const START_TIMEOUT: Duration = Duration::from_secs(900);

/// What became of a video that could be decoded.
pub struct Made {
    pub rows: Rows,
    pub findings: Findings,
    pub analysis: Option<Box<Analysis>>,
}

pub type Outcome = Result<Made, Failure>;

/// Videos to take through the network.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub videos: &'a [&'a VideoFile],
    pub settings: &'a Settings,
    /// A video may be left off after so many.
    pub enough_rows: usize,
    /// Whether their pictures are analysed on the way.
    pub analyze: bool,
    /// Where the rows of long videos wait.
    pub folder: &'a Path,
}

/// What the supervisor tells its caller. Videos are named by their place in the list.
pub enum Update {
    /// `rows` more are made, out of about `expected_rows`.
    Progress {
        video: usize,
        rows: usize,
        expected_rows: Option<f64>,
    },
    Finished {
        video: usize,
        outcome: Outcome,
    },
}

/// Where the worker's threads spent their time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub decode_seconds: f64,
    pub network_seconds: f64,
}

#[derive(Clone, Copy)]
struct Task {
    video: usize,
    /// It was in flight when a worker went down.
    suspect: bool,
    one_codec_thread: bool,
}

struct Flight {
    task: Task,
    /// `None` until the worker starts on it.
    last_heard: Option<Instant>,
    expected_rows: Option<f64>,
    rows: Rows,
    ending: Option<Ending>,
}

pub struct Supervisor {
    launcher: Launcher,
    setup: Setup,
    stall_timeout: Duration,
    worker: Worker<Event>,
    pub engine: Engine,
    pub usage: Usage,
    waiting: VecDeque<Task>,
    flights: BTreeMap<u64, Flight>,
    next_ticket: u64,
}

impl Supervisor {
    /// Starts a worker, and waits until it has loaded the network.
    pub fn start(setup: Setup, stall_timeout: Duration) -> Result<Self> {
        let launcher = Launcher::choose(&setup)?;
        let (worker, engine) = start_worker(&launcher, &setup)?;
        engine.notes.iter().for_each(|text| note(format_args!("note: {text}")));
        Ok(Self {
            launcher,
            setup,
            stall_timeout,
            worker,
            engine,
            usage: Usage::default(),
            waiting: VecDeque::new(),
            flights: BTreeMap::new(),
            next_ticket: 0,
        })
    }

    /// Reports [`Update::Finished`] once for each video.
    pub fn run(&mut self, work: Work, mut tell: impl FnMut(Update) -> Result<()>) -> Result<()> {
        self.waiting =
            (0..work.videos.len()).map(|video| Task { video, suspect: false, one_codec_thread: false }).collect();
        let mut last_event = Instant::now();
        while !(self.waiting.is_empty() && self.flights.is_empty()) {
            self.hand_out(work);
            let event = self.worker.events.recv_timeout(POLL);
            stop::check()?;
            let trouble = match event {
                Ok(event) => {
                    self.handle(event, work, &mut tell)?;
                    last_event = Instant::now();
                    None
                }
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => Some(self.worker.cause_of_death().failure()),
            };
            let longest_wait =
                self.flights.values().filter_map(|flight| flight.last_heard).fold(last_event, Instant::min).elapsed();
            let stalled = longest_wait > self.stall_timeout && self.worker.events.is_empty();
            if let Some(trouble) = trouble.or_else(|| stalled.then(|| stall(&self.worker, self.stall_timeout))) {
                self.recover(trouble, &mut tell)?;
                last_event = Instant::now();
            }
        }
        Ok(())
    }

    fn hand_out(&mut self, Work { videos, enough_rows, analyze, folder, .. }: Work) {
        // Rows that wait for a batch must not keep the decoders from further videos.
        let decoding =
            |flights: &BTreeMap<u64, Flight>| flights.values().filter(|flight| flight.ending.is_none()).count();
        while let Some(&task) = self.waiting.front() {
            let needs_solitude = task.suspect || self.flights.values().any(|flight| flight.task.suspect);
            if decoding(&self.flights) >= 2 * self.setup.threads || (needs_solitude && !self.flights.is_empty()) {
                break;
            }
            let spare_threads = self.setup.threads / (self.waiting.len() + self.flights.len());
            let codec_threads = if task.one_codec_thread { 1 } else { spare_threads.clamp(1, MAX_CODEC_THREADS) };
            storage::fetch_ahead(&videos[task.video].path(), Need::All);
            self.worker.give(&Job {
                ticket: self.next_ticket,
                path: videos[task.video].path().into(),
                codec_threads,
                enough_rows,
                analyze,
            });
            let flight = Flight { task, last_heard: None, expected_rows: None, rows: Rows::new(folder), ending: None };
            self.flights.insert(self.next_ticket, flight);
            self.next_ticket += 1;
            self.waiting.pop_front();
        }
    }

    fn handle(&mut self, event: Event, work: Work, tell: &mut impl FnMut(Update) -> Result<()>) -> Result<()> {
        let ticket = match event {
            Event::Fatal(message) => return Err(Error::Worker(message)),
            Event::Note(text) => {
                note(format_args!("note: {text}"));
                return Ok(());
            }
            Event::Ready(_) => return Ok(()),
            Event::Started { ticket }
            | Event::Opened { ticket, .. }
            | Event::Rows { ticket, .. }
            | Event::Ended { ticket, .. } => ticket,
        };
        // Rows may trail a video that has failed.
        let Some(mut flight) = self.flights.remove(&ticket) else { return Ok(()) };
        flight.last_heard = Some(Instant::now());
        match event {
            Event::Opened { expected_seconds, .. } => {
                flight.expected_rows = expected_seconds.map(|seconds| seconds * self.setup.recipe.rows_per_second());
            }
            Event::Rows { first, count, values, network_seconds, .. } => {
                self.usage.network_seconds += network_seconds;
                flight.rows.place(first, count, encode(values, work.settings)).or_cannot("write in", work.folder)?;
                tell(Update::Progress { video: flight.task.video, rows: count, expected_rows: flight.expected_rows })?;
            }
            Event::Ended { ending, decode_seconds, .. } => {
                self.usage.decode_seconds += decode_seconds;
                flight.ending = Some(ending);
            }
            _ => {}
        }
        let outcome = match flight.ending {
            Some(Ending::NeedsOneThread) => {
                self.waiting.push_front(Task { one_codec_thread: true, ..flight.task });
                return Ok(());
            }
            Some(Ending::Failed(failure)) => Err(failure),
            Some(Ending::Decoded { rows, findings, analysis }) if rows == flight.rows.count => {
                match flight.rows.are_finite {
                    true => Ok(Made { rows: flight.rows, findings, analysis }),
                    false => Err(Cause::NotFinite.because("the network gave NaN, or more than the stored type holds")),
                }
            }
            _ => {
                self.flights.insert(ticket, flight);
                return Ok(());
            }
        };
        tell(Update::Finished { video: flight.task.video, outcome })
    }

    fn recover(&mut self, trouble: Failure, tell: &mut impl FnMut(Update) -> Result<()>) -> Result<()> {
        self.worker.cause_of_death();
        let mut started = Vec::new();
        let mut unstarted = Vec::new();
        for flight in std::mem::take(&mut self.flights).into_values() {
            match (flight.task, flight.last_heard) {
                (Task { suspect: true, video, .. }, Some(_)) => {
                    tell(Update::Finished { video, outcome: Err(trouble.clone()) })?
                }
                (Task { suspect: true, .. }, None) => {
                    return Err(Error::Worker(format!(
                        "{} before it opened any video, twice; check the machine's free memory",
                        trouble.detail
                    )));
                }
                (task, Some(_)) => started.push(task),
                (task, None) => unstarted.push(task),
            }
        }
        if started.is_empty() && !unstarted.is_empty() {
            // No video is to blame. Marking one makes a second such failure end the run.
            started.push(unstarted.remove(0));
        }
        if !started.is_empty() {
            note(format_args!(
                "note: {}; starting another worker, and trying the videos in flight one at a time",
                trouble.detail
            ));
        }
        let suspects = started.into_iter().map(|task| Task { suspect: true, one_codec_thread: true, ..task });
        suspects.chain(unstarted).rev().for_each(|task| self.waiting.push_front(task));
        if !self.waiting.is_empty() {
            self.worker = start_worker(&self.launcher, &self.setup)?.0;
        }
        Ok(())
    }
}

fn start_worker(launcher: &Launcher, setup: &Setup) -> Result<(Worker<Event>, Engine)> {
    let start = || launcher.start(extraction::TASK).inspect(|worker| worker.give(setup));
    let mut worker = start()?;
    let mut wait = Wait::new(format!("the worker to load {}", setup.weights.display()));
    let mut is_second_try = false;
    loop {
        let event = worker.events.recv_timeout(POLL);
        wait.go_on()?;
        let problem = match event {
            Ok(Event::Ready(engine)) => return Ok((worker, engine)),
            Ok(Event::Fatal(message)) => return Err(Error::Worker(message)),
            Ok(Event::Note(text)) => {
                note(format_args!("note: {text}"));
                continue;
            }
            Err(RecvTimeoutError::Disconnected) if !is_second_try => {
                worker = start()?;
                is_second_try = true;
                continue;
            }
            Err(RecvTimeoutError::Disconnected) => format!("died ({})", worker.cause_of_death()),
            _ if wait.elapsed() > START_TIMEOUT => "hung".into(),
            _ => continue,
        };
        let remedy = format!("check the free memory, and that any libtorch is version {}", crate::LIBTORCH_VERSION);
        return Err(Error::Worker(format!("the worker {problem} while loading the network; {remedy}")));
    }
}

//! Takes videos through a worker. After a crash or a stall, those in flight are tried one at a time on a new one.

use std::collections::BTreeSet;
use std::time::Duration;

use crossbeam_channel::RecvTimeoutError;
use reelpack_runtime::wait::POLL;

use super::{Options, Speed, Wanted};
use crate::media::{Cause, Failure};
use crate::models::{Engine, Model};
use crate::progress::{Progress, counted, note};
use crate::storage::{self, Need};
use crate::worker::launch::{Launcher, Worker};
use crate::worker::transcription::{Answer, Event, Job, Setup, TASK};
use crate::{Error, Result, stop};

/// For a large checkpoint on a slow disk.
const LOADING_TIME: Duration = Duration::from_mins(30);

/// Gives each video's answer to `take`, as it comes.
pub(super) fn oversee(
    videos: &[Wanted],
    options: &Options,
    mut take: impl FnMut(&Wanted, Answer) -> Result<()>,
) -> Result<Speed> {
    // Whisper runs wherever the default model does.
    let launcher = Launcher::choose_for(Model::default(), options.device, options.backend)?;
    let setup = options.setup()?;
    let mut hired = Hired::start(&launcher, &setup)?;
    hired.engine.notes.iter().for_each(|text| note(format_args!("note: {text}")));
    let progress = Progress::described("transcribe", videos.len() as u64);
    let patience = Duration::from_secs(options.stall_timeout.into());
    let mut sound_seconds = 0.0;
    let mut fresh = 0..videos.len();
    let mut in_flight = BTreeSet::new();
    // While there are any, the first is alone in the worker.
    let mut suspects = BTreeSet::new();
    loop {
        let room = if suspects.is_empty() { hired.room } else { 1 };
        while in_flight.len() < room
            && let Some(ticket) = suspects.first().copied().or_else(|| fresh.next())
        {
            if hired.is_spent {
                hired = Hired::start(&launcher, &setup)?;
            }
            storage::fetch_ahead(&videos[ticket].path, Need::All);
            hired.worker.give(&Job { ticket, path: videos[ticket].path.clone().into() });
            in_flight.insert(ticket);
        }
        let Some(&first) = in_flight.first() else { break };
        let (ticket, answer) = match hired.next_event(patience)? {
            Ok(Event::Done { ticket, answer }) => (ticket, answer),
            Ok(Event::Working { seconds }) => {
                sound_seconds += seconds;
                progress.describe(format!("{} of sound", counted(sound_seconds as usize / 60, "minute")));
                progress.advance(0);
                continue;
            }
            Ok(Event::Fatal(cause)) => return Err(Error::Worker(cause)),
            Ok(Event::Ready { .. }) => unreachable!("a worker is ready once"),
            Err(failure) if in_flight.len() == 1 => (first, Err(failure)),
            Err(_) => {
                suspects.append(&mut in_flight);
                continue;
            }
        };
        in_flight.remove(&ticket);
        suspects.remove(&ticket);
        take(&videos[ticket], answer)?;
        progress.advance(1);
    }
    let seconds = progress.elapsed().as_secs_f64();
    Ok(Speed { model: options.settings.model.name.clone(), engine: hired.engine, sound_seconds, seconds })
}

/// A worker that has loaded the model.
struct Hired {
    worker: Worker<Event>,
    engine: Engine,
    /// Videos that it can work on at a time.
    room: usize,
    is_spent: bool,
}

impl Hired {
    fn start(launcher: &Launcher, setup: &Setup) -> Result<Self> {
        let mut worker = launcher.start(TASK)?;
        match worker.ask(setup, LOADING_TIME)? {
            Event::Ready { engine, videos } => Ok(Self { worker, engine, room: videos, is_spent: false }),
            Event::Fatal(cause) => Err(Error::Worker(cause)),
            Event::Working { .. } | Event::Done { .. } => unreachable!("it has no job yet"),
        }
    }

    /// If it dies or stalls, the failure of a video that was alone in it.
    fn next_event(&mut self, patience: Duration) -> Result<Result<Event, Failure>> {
        // Counting polls leaves out any time for which the whole job was suspended.
        let mut waited = Duration::ZERO;
        let failure = loop {
            stop::check()?;
            match self.worker.events.recv_timeout(POLL) {
                Ok(event) => return Ok(Ok(event)),
                Err(RecvTimeoutError::Disconnected) => break self.worker.cause_of_death().failure(),
                Err(RecvTimeoutError::Timeout) if waited < patience => waited += POLL,
                Err(RecvTimeoutError::Timeout) => {
                    let cause = if self.worker.is_waiting_for_disk() { Cause::Unreadable } else { Cause::Stalled };
                    self.worker.cause_of_death();
                    break cause.because(format_args!("nothing came of it for {} s", patience.as_secs()));
                }
            }
        };
        self.is_spent = true;
        Ok(Err(failure))
    }
}

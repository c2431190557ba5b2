//! The worker's task of turning videos into transcripts.
//!
//! Readers take a video each and cut its sound into windows. Lanes take windows of any videos, so one long video
//! fills all cores as many short ones do. Whoever finishes a video's last window sends its transcript.

use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{mem, thread};

use crossbeam_channel::{Receiver, Sender, select_biased};
use reelpack_speech::{Draft, Heard, Listener, Recognizer, Transcript, Window};
use serde::{Deserialize, Serialize};

use super::process::{self, Outbox, leave, lock};
use super::protocol::{self, Engine};
use crate::Result;
use crate::captions::language::Language;
use crate::media::{self, Failure, SoundReader};
use crate::models::speech::{LoadedSpeech, SpeechNetwork, SpeechSetup};

pub const TASK: &str = "transcription";

const _: () = assert!(media::SAMPLE_RATE as usize == reelpack_speech::SAMPLE_RATE);
/// What bounds the windows that one lane decodes together.
const ON_CPU: Room = Room { windows: 12, bytes: 512 << 20 };
const ON_GPU: Room = Room { windows: 32, bytes: 1 << 30 };
/// How long a lane that has room waits for one more window.
const GRACE: Duration = Duration::from_millis(30);
/// Sound that is read between two signs of life.
const REPORT_SECONDS: f64 = 60.0;

struct Room {
    windows: usize,
    bytes: usize,
}

/// The first message. Every later one is a [`Job`].
#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    pub model: SpeechSetup,
    /// A code such as `de`.
    pub language: Option<String>,
    pub keep_truncated: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub ticket: usize,
    pub path: OsString,
}

#[derive(Serialize, Deserialize)]
pub enum Event {
    /// It can work on so many videos at a time.
    Ready {
        engine: Engine,
        videos: usize,
    },
    /// It is alive, and has read so many more seconds of sound.
    Working {
        seconds: f64,
    },
    Done {
        ticket: usize,
        answer: Answer,
    },
    /// It cannot go on, and no video is to blame.
    Fatal(String),
}

/// `None` for a video without sound.
pub type Answer = Result<Option<Transcript>, Failure>;

pub fn serve(load: impl FnOnce(&SpeechSetup) -> Result<LoadedSpeech> + Send) -> ! {
    let (mut inbox, outbox) = process::connect();
    let Some(setup) = protocol::receive::<Setup>(&mut inbox) else { leave(1) };
    let loaded = process::on_threads(setup.model.threads, || load(&setup.model));
    let LoadedSpeech { engine, networks } = or_leave(loaded, &outbox);
    let sizes = networks[0].sizes();
    let recognizer = or_leave(Recognizer::new(setup.model.weights.as_ref(), sizes, setup.language.as_deref()), &outbox);

    let room = if engine.on_gpu { ON_GPU } else { ON_CPU };
    let batch_size = (room.bytes / sizes.bytes_per_window).clamp(1, room.windows);
    let readers = if engine.on_gpu { setup.model.threads } else { setup.model.threads.div_ceil(2) };
    let (new_jobs, jobs) = crossbeam_channel::unbounded::<Job>();
    let (fresh, retries) = (Queue::new(Some(2 * engine.lanes)), Queue::new(None));
    let shared = Shared { setup, recognizer, outbox, fresh, retries };
    thread::scope(|scope| {
        let shared = &shared;
        for network in networks.iter().cycle().take(engine.lanes) {
            let mut run = move || shared.run_lane(&**network, batch_size);
            scope.spawn(move || or_leave(network.on_this_thread(&mut run), &shared.outbox));
        }
        for _ in 0..readers {
            scope.spawn(|| jobs.iter().for_each(|job| shared.read(job)));
        }
        shared.outbox.send(&Event::Ready { videos: engine.lanes * (batch_size + 2) + readers, engine });
        while let Some(job) = protocol::receive(&mut inbox) {
            new_jobs.send(job).expect("we hold the receiver");
        }
        leave(0)
    })
}

fn or_leave<T>(result: Result<T>, outbox: &Outbox) -> T {
    result.unwrap_or_else(|error| {
        outbox.send(&Event::Fatal(error.to_string()));
        leave(1)
    })
}

/// A video in the works.
struct Video {
    ticket: usize,
    draft: Draft,
    /// Windows that are under way, and 1 for its reader.
    unfinished: usize,
    /// What the reader has to answer in place of a transcript.
    other_answer: Option<Answer>,
}

struct Task {
    video: Arc<Mutex<Video>>,
    window: Window,
}

struct Queue {
    sender: Sender<Task>,
    receiver: Receiver<Task>,
}

impl Queue {
    fn new(bound: Option<usize>) -> Self {
        let (sender, receiver) = bound.map_or_else(crossbeam_channel::unbounded, crossbeam_channel::bounded);
        Self { sender, receiver }
    }

    fn push(&self, video: &Arc<Mutex<Video>>, window: Window) {
        self.sender.send(Task { video: video.clone(), window }).expect("we hold the receiver");
    }
}

struct Shared {
    setup: Setup,
    recognizer: Recognizer,
    outbox: Outbox,
    /// Readers wait for room in it, which keeps memory flat. Lanes must never wait, so they fill the other.
    fresh: Queue,
    retries: Queue,
}

impl Shared {
    fn read(&self, Job { ticket, path }: Job) {
        let video = Arc::new(Mutex::new(Video { ticket, draft: Draft::default(), unfinished: 1, other_answer: None }));
        let read = self.cut_into_windows(path.as_ref(), |window| {
            lock(&video).unfinished += 1;
            self.fresh.push(&video, window);
        });
        lock(&video).other_answer = match read {
            Ok(true) => None,
            Ok(false) => Some(Ok(None)),
            Err(failure) => Some(Err(failure)),
        };
        self.finish_part(&video, Heard::default());
    }

    /// Returns whether the video has sound.
    fn cut_into_windows(&self, path: &Path, mut take: impl FnMut(Window)) -> Result<bool, Failure> {
        let is_wanted = |tag: &str| self.setup.language == Some(Language::asked(tag).code);
        let Some(mut reader) = SoundReader::open(path, is_wanted)? else { return Ok(false) };
        let mut listener = Listener::default();
        let mut seconds = 0.0;
        while let Some(sound) = reader.read()? {
            listener.hear(sound.start, &sound.samples).into_iter().for_each(&mut take);
            seconds += sound.samples.len() as f64 / f64::from(media::SAMPLE_RATE);
            if seconds > REPORT_SECONDS {
                self.outbox.send(&Event::Working { seconds: mem::take(&mut seconds) });
            }
        }
        self.outbox.send(&Event::Working { seconds });
        reader.truncation().filter(|_| !self.setup.keep_truncated).map_or(Ok(()), Err)?;
        listener.finish().into_iter().for_each(take);
        Ok(true)
    }

    fn run_lane(&self, network: &dyn SpeechNetwork, batch_size: usize) -> Result<()> {
        let is_alive = || self.outbox.send(&Event::Working { seconds: 0.0 });
        loop {
            let mut hearing = self.recognizer.hearing(network);
            for count in 0..batch_size {
                let Some(Task { video, window }) = self.next_task(if count == 0 { Duration::MAX } else { GRACE })
                else {
                    break;
                };
                hearing.add(video, window);
                is_alive();
            }
            hearing.decode(|video, heard| {
                self.finish_part(&video, heard);
                is_alive();
            })?;
        }
    }

    fn next_task(&self, patience: Duration) -> Option<Task> {
        select_biased! {
            recv(self.retries.receiver) -> task => task.ok(),
            recv(self.fresh.receiver) -> task => task.ok(),
            default(patience) => None,
        }
    }

    fn finish_part(&self, shared_video: &Arc<Mutex<Video>>, heard: Heard) {
        let mut video = lock(shared_video);
        let mut retries = video.draft.add(heard);
        video.unfinished -= 1;
        if video.unfinished == 0 && retries.is_empty() {
            retries = video.draft.settle();
        }
        video.unfinished += retries.len();
        retries.into_iter().for_each(|window| self.retries.push(shared_video, window));
        if video.unfinished == 0 {
            let draft = mem::take(&mut video.draft);
            let answer = video.other_answer.take().unwrap_or_else(|| Ok(Some(draft.into_transcript(&self.recognizer))));
            self.outbox.send(&Event::Done { ticket: video.ticket, answer });
        }
    }
}

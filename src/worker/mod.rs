//! The worker process: it decodes videos and runs the network, and writes no file.
//!
//! Whatever a broken video does to it, the supervisor in [`crate::extract`] survives and starts
//! another. Each of its threads takes an open video, decodes one clip, hands the video on and then
//! deals with the clip, so one long video keeps every core busy just as many short ones do.

mod batch;
pub mod native;
pub mod protocol;

use std::cell::Cell;
use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{self, ExitCode};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender, select_biased, unbounded};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::Result;
use crate::video::{self, ClipReader, Recipe};
use protocol::{Ending, Engine, Event, Job, Setup};

/// Clips in, rows out.
pub trait Executor: Send {
    /// One row for each clip, as the network gives it.
    fn embed(&mut self, clips: &[&[u8]]) -> Result<Vec<Vec<f32>>, EmbedError>;

    /// The most clips that [`Self::embed`] takes.
    fn batch_size(&self) -> usize {
        1
    }

    /// Halves the batch size, unless it is 1.
    fn shrink(&mut self) -> bool {
        false
    }
}

#[derive(Debug, thiserror::Error)]
pub enum EmbedError {
    #[error("out of memory on the device; free some, or choose another with --device")]
    OutOfMemory,
    #[error("the network failed: {0}")]
    Other(String),
}

/// A network that is ready to run.
pub struct Loaded {
    pub engine: Engine,
    pub executors: Vec<Box<dyn Executor>>,
    /// Whether each executor gets a thread of its own and a queue that all videos feed.
    /// Otherwise there is one for each decoding thread, which runs it between clips.
    pub batched: bool,
}

/// Where the row of a clip belongs.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Place {
    ticket: u64,
    first: usize,
    count: usize,
}

/// The way back to the supervisor.
struct Outbox(Mutex<UnixStream>);

impl Outbox {
    fn send(&self, event: Event) {
        let socket = self.0.lock().expect("a panic ends the process");
        if protocol::send(&socket, &event).is_err() || matches!(event, Event::Fatal(_)) {
            leave(1);
        }
    }
}

/// Ends the process without running destructors of libraries that other threads are using.
fn leave(code: i32) -> ! {
    signal_hook::low_level::exit(code)
}

thread_local! {
    static PANICS_EXPECTED: Cell<bool> = const { Cell::new(false) };
}

/// Lets `work` catch its own panics. Any other ends the worker, for the supervisor to deal with.
pub fn expecting_panics<T>(work: impl FnOnce() -> T) -> T {
    PANICS_EXPECTED.set(true);
    let result = work();
    PANICS_EXPECTED.set(false);
    result
}

/// The whole life of a worker whose standard input is the supervisor's socket.
pub fn serve(load: impl FnOnce(&Setup) -> Result<Loaded> + Send) -> ExitCode {
    let Ok((mut inbox, outbox)) = connect() else {
        eprintln!("This program is started by `reelpack extract`; run that instead.");
        return ExitCode::from(2);
    };
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !PANICS_EXPECTED.get() {
            report_panic(panic);
            process::abort()
        }
    }));
    let Some(setup) = protocol::receive::<Setup>(&mut inbox) else { return ExitCode::FAILURE };
    let (job_sender, jobs) = unbounded();
    thread::spawn(move || {
        while let Some(job) = protocol::receive(&mut inbox) {
            let _ = job_sender.send(job);
        }
        leave(0)
    });

    let pool = rayon::ThreadPoolBuilder::new().num_threads(setup.threads).build().expect("threads start");
    let Loaded { mut engine, executors, batched } = match pool.install(|| load(&setup)) {
        Ok(loaded) => loaded,
        Err(error) => {
            outbox.send(Event::Fatal(error.to_string()));
            return ExitCode::FAILURE;
        }
    };
    drop(pool);
    engine.lanes = executors.len();
    engine.libraries.insert("ffmpeg".into(), video::ffmpeg_version());
    outbox.send(Event::Ready(engine));

    let (report, videos) =
        (&|event| outbox.send(event), &Videos { recipe: setup.recipe, jobs, open: unbounded(), outbox: &outbox });
    let queue = &batch::Queue::new(executors.iter().map(|executor| executor.batch_size()).sum());
    thread::scope(|scope| {
        for mut executor in executors {
            scope.spawn(move || match batched {
                true => queue.serve(&mut *executor, report),
                false => videos.decode(|place, clip| batch::embed(&mut *executor, &[(place, clip)], report)),
            });
        }
        for _ in 0..if batched { setup.threads } else { 0 } {
            scope.spawn(|| videos.decode(|place, clip| queue.push(place, clip)));
        }
    });
    ExitCode::SUCCESS
}

fn connect() -> io::Result<(BufReader<UnixStream>, Outbox)> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.local_addr()?;
    // Terminals and schedulers signal every process. Only the supervisor may decide to stop, or it
    // would blame our death on a video.
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    Ok((BufReader::new(socket.try_clone()?), Outbox(Mutex::new(socket))))
}

/// The videos that wait for a thread.
struct Videos<'a> {
    recipe: Recipe,
    jobs: Receiver<Job>,
    open: (Sender<OpenVideo>, Receiver<OpenVideo>),
    outbox: &'a Outbox,
}

struct OpenVideo {
    job: Job,
    reader: Box<ClipReader>,
    rows: usize,
    decode_seconds: f64,
}

impl Videos<'_> {
    /// Gives clips to `take` for as long as the process lives. `take` may swap the buffer for another.
    fn decode(&self, mut take: impl FnMut(Place, &mut Vec<u8>)) {
        let mut clip = Vec::new();
        loop {
            // Finishing what is open comes first, which keeps few videos in flight.
            let video = select_biased! {
                recv(self.open.1) -> video => video.ok(),
                recv(self.jobs) -> job => job.ok().and_then(|job| self.start(job)),
            };
            clip.resize(self.recipe.clip_bytes(), 0);
            if let Some(place) = video.and_then(|video| self.read(video, &mut clip)) {
                take(place, &mut clip);
            }
        }
    }

    fn start(&self, job: Job) -> Option<OpenVideo> {
        let (ticket, began) = (job.ticket, Instant::now());
        self.outbox.send(Event::Started { ticket });
        let opened = ClipReader::open(Path::new(&job.path), self.recipe, job.codec_threads);
        let decode_seconds = began.elapsed().as_secs_f64();
        match opened {
            Ok(reader) => {
                self.outbox.send(Event::Opened { ticket, expected_seconds: reader.expected_seconds() });
                Some(OpenVideo { job, reader: Box::new(reader), rows: 0, decode_seconds })
            }
            Err(failure) => {
                self.outbox.send(Event::Ended { ticket, ending: Ending::Failed(failure), decode_seconds });
                None
            }
        }
    }

    /// Decodes one clip and puts the video back, or reports how the video ended.
    fn read(&self, mut video: OpenVideo, clip: &mut [u8]) -> Option<Place> {
        let (ticket, began) = (video.job.ticket, Instant::now());
        let read = if video.rows < video.job.enough_rows { video.reader.read(clip) } else { Ok(0) };
        video.decode_seconds += began.elapsed().as_secs_f64();
        let ending = match read {
            _ if !video.reader.is_repeatable() => Ending::NeedsOneThread,
            Err(failure) => Ending::Failed(failure),
            Ok(0) => Ending::Decoded { rows: video.rows, findings: video.reader.findings() },
            Ok(count) => {
                let place = Place { ticket, first: video.rows, count };
                video.rows += count;
                self.open.0.send(video).expect("we hold the receiver");
                return Some(place);
            }
        };
        self.outbox.send(Event::Ended { ticket, ending, decode_seconds: video.decode_seconds });
        None
    }
}

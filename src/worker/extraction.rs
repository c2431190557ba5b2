//! The worker's main task: videos in, rows out.
//!
//! Each thread takes an open video, decodes one clip, hands the video on and then deals with the
//! clip, so one long video keeps every core busy just as many short ones do.

use std::io::BufReader;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender, select_biased, unbounded};

use super::batch::{self, Place, Placed, Queue};
use super::process::{self, Outbox, leave};
use super::protocol::{self, Ending, Engine, Event, Job, Setup};
use crate::Result;
use crate::media::{self, Clip, ClipReader, Recipe};
use crate::models::{Executor, Loaded};

pub const TASK: &str = "extraction";

/// The whole life of a worker whose standard input is the supervisor's socket.
pub fn serve(load: impl FnOnce(&Setup) -> Result<Loaded> + Send) -> ! {
    let (mut inbox, outbox) = process::connect();
    let Some(setup) = protocol::receive::<Setup>(&mut inbox) else { leave(1) };
    let jobs = listen(inbox);

    let loaded = process::on_threads(setup.threads, || load(&setup));
    let Loaded { mut engine, executors, batched } = loaded.unwrap_or_else(|error| give_up(&outbox, error.to_string()));
    engine.lanes = executors.len();
    engine.libraries.insert("ffmpeg".into(), media::ffmpeg_version());

    let videos = Videos::new(setup.recipe, jobs, &outbox);
    if batched {
        run_in_batches(&videos, executors, setup.threads, engine);
    } else {
        videos.report(Event::Ready(engine));
        run_between_clips(&videos, executors);
    }
    leave(0)
}

/// Passes jobs on from a thread of its own, which ends the worker as soon as the supervisor is gone.
fn listen(mut inbox: BufReader<UnixStream>) -> Receiver<Job> {
    let (sender, jobs) = unbounded();
    thread::spawn(move || {
        while let Some(job) = protocol::receive(&mut inbox) {
            let _ = sender.send(job);
        }
        leave(0)
    });
    jobs
}

fn give_up(outbox: &Outbox, reason: String) -> ! {
    outbox.send(&Event::Fatal(reason));
    leave(1)
}

/// Each executor has a thread of its own, and further threads decode for all of them.
///
/// A thread's first batch on a GPU is slow, as cuDNN chooses and loads its kernels. It is made before the worker says
/// that it is ready, so that no video is taken to have stalled.
fn run_in_batches(videos: &Videos, executors: Vec<Box<dyn Executor>>, decoders: usize, engine: Engine) {
    let queue = &Queue::new(executors.iter().map(|executor| executor.batch_size()).sum());
    let all_warm = &Barrier::new(executors.len() + 1);
    let report = &|event| videos.report(event);
    let on_gpu = engine.on_gpu;
    thread::scope(|scope| {
        for mut executor in executors {
            scope.spawn(move || {
                if on_gpu {
                    batch::warm_up(&mut *executor, &videos.recipe, report);
                }
                all_warm.wait();
                queue.serve(&mut *executor, report);
            });
        }
        all_warm.wait();
        report(Event::Ready(engine));
        for _ in 0..decoders {
            scope.spawn(|| videos.decode(|place, clip| queue.push(place, clip)));
        }
    });
}

/// Each thread runs an executor on the clips that it has decoded itself.
fn run_between_clips(videos: &Videos, executors: Vec<Box<dyn Executor>>) {
    thread::scope(|scope| {
        for mut executor in executors {
            let embed = move |place, clip: &mut Clip| {
                let placed = Placed { place, clip: batch::view(clip) };
                batch::embed(&mut *executor, &[placed], &|event| videos.report(event));
            };
            scope.spawn(|| videos.decode(embed));
        }
    });
}

/// The videos that wait for a thread.
struct Videos<'a> {
    recipe: Recipe,
    jobs: Receiver<Job>,
    open: Receiver<OpenVideo>,
    /// Leads to `open`.
    hand_on: Sender<OpenVideo>,
    outbox: &'a Outbox,
}

struct OpenVideo {
    job: Job,
    reader: Box<ClipReader>,
    rows: usize,
    decode_seconds: f64,
}

impl<'a> Videos<'a> {
    fn new(recipe: Recipe, jobs: Receiver<Job>, outbox: &'a Outbox) -> Self {
        let (hand_on, open) = unbounded();
        Self { recipe, jobs, open, hand_on, outbox }
    }

    fn report(&self, event: Event) {
        match event {
            Event::Fatal(reason) => give_up(self.outbox, reason),
            event => self.outbox.send(&event),
        }
    }

    /// Gives clips to `take` for as long as the process lives. `take` may swap the buffer for another.
    fn decode(&self, mut take: impl FnMut(Place, &mut Clip)) {
        let mut clip = Clip::default();
        loop {
            // Finishing what is open comes first, which keeps few videos in flight.
            let video = select_biased! {
                recv(self.open) -> video => video.ok(),
                recv(self.jobs) -> job => job.ok().and_then(|job| self.start(job)),
            };
            if let Some(place) = video.and_then(|video| self.read(video, &mut clip)) {
                take(place, &mut clip);
            }
        }
    }

    fn start(&self, job: Job) -> Option<OpenVideo> {
        let ticket = job.ticket;
        let began = Instant::now();
        self.outbox.send(&Event::Started { ticket });
        let opened = ClipReader::open_with(Path::new(&job.path), self.recipe, job.codec_threads, job.analyze);
        let decode_seconds = began.elapsed().as_secs_f64();
        match opened {
            Ok(reader) => {
                self.outbox.send(&Event::Opened { ticket, expected_seconds: reader.expected_seconds() });
                Some(OpenVideo { job, reader: Box::new(reader), rows: 0, decode_seconds })
            }
            Err(failure) => {
                self.outbox.send(&Event::Ended { ticket, ending: Ending::Failed(failure), decode_seconds });
                None
            }
        }
    }

    /// Decodes one clip and puts the video back, or reports how the video ended.
    fn read(&self, mut video: OpenVideo, clip: &mut Clip) -> Option<Place> {
        let ticket = video.job.ticket;
        let began = Instant::now();
        let read = if video.rows < video.job.enough_rows { video.reader.read(clip) } else { Ok(0) };
        video.decode_seconds += began.elapsed().as_secs_f64();
        let ending = match read {
            _ if !video.reader.is_repeatable() => Ending::NeedsOneThread,
            Err(failure) => Ending::Failed(failure),
            Ok(0) => {
                let analysis = video.reader.take_analysis().map(Box::new);
                Ending::Decoded { rows: video.rows, findings: video.reader.findings(), analysis }
            }
            Ok(count) => {
                let place = Place { ticket, first: video.rows, count };
                video.rows += count;
                self.hand_on.send(video).expect("we hold the receiver");
                return Some(place);
            }
        };
        self.outbox.send(&Event::Ended { ticket, ending, decode_seconds: video.decode_seconds });
        None
    }
}

//! The worker's main task: videos in, rows out.
//!
//! Each thread takes an open video, decodes one clip, hands the video on and then deals with the
//! clip, so one long video keeps every core busy just as many short ones do.

use std::path::Path;
use std::thread;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender, select_biased, unbounded};

use super::batch::{self, Place};
use super::process::{self, Outbox, leave};
use super::protocol::{self, Ending, Event, Job, Setup};
use crate::Result;
use crate::media::{self, Clip, ClipReader, Recipe};
use crate::models::Loaded;

pub const TASK: &str = "extraction";

/// The whole life of a worker whose standard input is the supervisor's socket.
pub fn serve(load: impl FnOnce(&Setup) -> Result<Loaded> + Send) -> ! {
    let (mut inbox, outbox) = process::connect();
    let Some(setup) = protocol::receive::<Setup>(&mut inbox) else { leave(1) };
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
            outbox.send(&Event::Fatal(error.to_string()));
            leave(1)
        }
    };
    drop(pool);
    engine.lanes = executors.len();
    engine.libraries.insert("ffmpeg".into(), media::ffmpeg_version());
    outbox.send(&Event::Ready(engine));

    let report = &|event| {
        outbox.send(&event);
        if matches!(event, Event::Fatal(_)) {
            leave(1);
        }
    };
    let videos = &Videos { recipe: setup.recipe, jobs, open: unbounded(), outbox: &outbox };
    let queue = &batch::Queue::new(executors.iter().map(|executor| executor.batch_size()).sum());
    thread::scope(|scope| {
        for mut executor in executors {
            scope.spawn(move || match batched {
                true => queue.serve(&mut *executor, report),
                false => videos.decode(|place, clip| batch::embed(&mut *executor, &[(place, &*clip)], report)),
            });
        }
        for _ in 0..if batched { setup.threads } else { 0 } {
            scope.spawn(|| videos.decode(|place, clip| queue.push(place, clip)));
        }
    });
    leave(0)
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
    fn decode(&self, mut take: impl FnMut(Place, &mut Clip)) {
        let mut clip = Clip::default();
        loop {
            // Finishing what is open comes first, which keeps few videos in flight.
            let video = select_biased! {
                recv(self.open.1) -> video => video.ok(),
                recv(self.jobs) -> job => job.ok().and_then(|job| self.start(job)),
            };
            if let Some(place) = video.and_then(|video| self.read(video, &mut clip)) {
                take(place, &mut clip);
            }
        }
    }

    fn start(&self, job: Job) -> Option<OpenVideo> {
        let (ticket, began) = (job.ticket, Instant::now());
        self.outbox.send(&Event::Started { ticket });
        let opened = ClipReader::open(Path::new(&job.path), self.recipe, job.codec_threads);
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
        self.outbox.send(&Event::Ended { ticket, ending, decode_seconds: video.decode_seconds });
        None
    }
}

//! Takes the videos that are left through the supervisor, and hands each outcome to a thread that saves it.

use std::collections::HashMap;
use std::thread;

use reelpack_dataset::Features;

use super::Speed;
use super::recorder::{Recorder, Task};
use crate::Result;
use crate::progress::Progress;
use crate::sources::VideoFile;
use crate::supervisor::{Outcome, Supervisor, Update, Work};

/// Threads that write features: each waits for the disk, which on a cluster is far away.
const WRITERS: usize = 8;

struct Unsaved<'a> {
    task: Task<'a>,
    outcome: Outcome,
}

pub fn work_through(
    tasks: &[Task],
    features: &Features,
    mut supervisor: Supervisor,
    recorder: &Recorder,
    threads: usize,
) -> Result<Speed> {
    let videos: Vec<&VideoFile> = tasks.iter().map(|task| task.video).collect();
    let settings = &features.manifest().expect("the folder has been claimed").settings;
    let analyze = recorder.saves_analyses();
    let work = Work { videos: &videos, settings, enough_rows: usize::MAX, analyze, folder: features.folder() };
    let is_fast = !supervisor.engine.is_exact;
    let mut meter = Meter::new(tasks);
    let (to_writers, unsaved) = crossbeam_channel::bounded(WRITERS);
    let (report_error, errors) = crossbeam_channel::unbounded();
    let first_error = || errors.try_recv().map_or(Ok(()), Err);
    let write = || {
        for Unsaved { task, outcome } in &unsaved {
            if let Err(error) = recorder.save(task, outcome, is_fast) {
                report_error.send(error).expect("we hold the receiver");
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..WRITERS {
            scope.spawn(write);
        }
        // Moved in, so that the writers end with the run.
        let to_writers = to_writers;
        supervisor.run(work, |update| {
            meter.show(&update);
            if let Update::Finished { video, outcome } = update {
                to_writers.send(Unsaved { task: tasks[video], outcome }).expect("we hold the receiver");
            }
            first_error()
        })
    })?;
    first_error()?;
    let seconds = meter.progress.elapsed().as_secs_f64();
    Ok(Speed { engine: supervisor.engine, usage: supervisor.usage, threads, rows: meter.rows, seconds })
}

/// Drives the progress bar. It counts bytes of video, the one measure known before any is opened.
struct Meter<'a> {
    tasks: &'a [Task<'a>],
    progress: Progress,
    /// Bytes not yet shown, of each video in flight.
    unshown: HashMap<usize, u64>,
    finished: usize,
    rows: usize,
}

impl<'a> Meter<'a> {
    fn new(tasks: &'a [Task<'a>]) -> Self {
        let progress = Progress::described("extract", tasks.iter().map(|task| task.stamp.bytes).sum());
        Self { tasks, progress, unshown: HashMap::new(), finished: 0, rows: 0 }
    }

    fn show(&mut self, update: &Update) {
        let bytes = match *update {
            Update::Progress { video, rows, expected_rows } => {
                let size = self.tasks[video].stamp.bytes;
                let unshown = self.unshown.entry(video).or_insert(size);
                let share = expected_rows.map_or(0.0, |expected| rows as f64 / expected);
                let bytes = ((size as f64 * share) as u64).min(*unshown);
                *unshown -= bytes;
                self.rows += rows;
                bytes
            }
            Update::Finished { video, .. } => {
                self.finished += 1;
                self.unshown.remove(&video).unwrap_or(self.tasks[video].stamp.bytes)
            }
        };
        let rate = self.rows as f64 / self.progress.elapsed().as_secs_f64();
        self.progress.describe(format!("{}/{} videos, {rate:.1} rows/s", self.finished, self.tasks.len()));
        self.progress.advance(bytes);
    }
}

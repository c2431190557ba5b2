//! The worker's task of keeping a network loaded, and answering with the rows of one input after another.

use std::ffi::OsString;
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;
use std::thread;

use serde::{Deserialize, Serialize};

use super::batch::view;
use super::process::{self, leave, lock};
use super::protocol::{self, Setup};
use crate::Result;
use crate::media::{Clip, ClipReader, Failure, FrameReader};
use crate::models::{EmbedError, Executor, Loaded};

pub const TASK: &str = "encoding";

/// The first message is a [`Setup`], which is answered with no rows. Every later one is this.
#[derive(Serialize, Deserialize)]
pub enum Question {
    Video {
        path: OsString,
        rows: Range<usize>,
    },
    /// A file of `[frame][row][column][rgb]`.
    Frames {
        path: OsString,
        width: u32,
        height: u32,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Refusal {
    Input(Failure),
    Network(String),
}

pub type Answer = Result<Vec<Vec<f32>>, Refusal>;

pub fn serve(load: impl FnOnce(&Setup) -> Result<Loaded> + Send) -> ! {
    let (mut inbox, outbox) = process::connect();
    let Some(setup) = protocol::receive::<Setup>(&mut inbox) else { leave(1) };
    let mut loaded = process::on_threads(setup.threads, || load(&setup)).unwrap_or_else(|error| {
        outbox.send(&Answer::Err(Refusal::Network(error.to_string())));
        leave(1)
    });
    outbox.send(&Answer::Ok(Vec::new()));
    while let Some(question) = protocol::receive(&mut inbox) {
        outbox.send(&answer(question, &setup, &mut loaded.executors));
    }
    leave(0)
}

fn answer(question: Question, setup: &Setup, executors: &mut [Box<dyn Executor>]) -> Answer {
    match question {
        Question::Video { path, rows } => {
            // One codec thread conceals damage the same way every time.
            let mut reader = ClipReader::open(Path::new(&path), setup.recipe, 1).map_err(Refusal::Input)?;
            let found = embed(|clip| reader.read(clip), rows.clone(), executors)?;
            match reader.findings().truncation.filter(|_| found.len() < rows.len()) {
                Some(failure) => Err(Refusal::Input(failure)),
                None => Ok(found),
            }
        }
        Question::Frames { path, width, height } => {
            let mut reader =
                FrameReader::open(Path::new(&path), width, height, setup.recipe).map_err(Refusal::Input)?;
            embed(|clip| reader.read(clip), 0..usize::MAX, executors)
        }
    }
}

/// The clips of one input, which executors take in turns.
struct Feed<R> {
    read: R,
    wanted: Range<usize>,
    next_row: usize,
}

/// A clip or its row, and the wanted rows that it stands for.
struct Spanning<T> {
    rows: Range<usize>,
    value: T,
}

impl<R: FnMut(&mut Clip) -> Result<usize, Failure>> Feed<R> {
    fn take(&mut self, count: usize) -> Result<Vec<Spanning<Clip>>, Refusal> {
        let mut clips = Vec::new();
        while clips.len() < count && self.next_row < self.wanted.end {
            let mut clip = Clip::default();
            let first = self.next_row;
            match (self.read)(&mut clip).map_err(Refusal::Input) {
                Ok(0) => self.wanted.end = first,
                Ok(repeats) => self.next_row += repeats,
                Err(refusal) => {
                    self.wanted.end = first;
                    return Err(refusal);
                }
            }
            let rows = first.max(self.wanted.start)..self.next_row.min(self.wanted.end);
            if !rows.is_empty() {
                clips.push(Spanning { rows, value: clip });
            }
        }
        Ok(clips)
    }
}

fn embed(
    read: impl FnMut(&mut Clip) -> Result<usize, Failure> + Send,
    wanted: Range<usize>,
    executors: &mut [Box<dyn Executor>],
) -> Answer {
    let feed = Mutex::new(Feed { read, wanted, next_row: 0 });
    let work = |executor: &mut dyn Executor| -> Result<Vec<Spanning<Vec<f32>>>, Refusal> {
        let mut made = Vec::new();
        loop {
            let clips = lock(&feed).take(executor.batch_size())?;
            if clips.is_empty() {
                return Ok(made);
            }
            for alike in clips.chunk_by(|a, b| a.value.shape() == b.value.shape()) {
                let views: Vec<_> = alike.iter().map(|clip| view(&clip.value)).collect();
                let rows = executor.embed(&views).map_err(|error: EmbedError| Refusal::Network(error.to_string()))?;
                made.extend(alike.iter().zip(rows).map(|(clip, value)| Spanning { rows: clip.rows.clone(), value }));
            }
        }
    };
    let mut made = Vec::new();
    thread::scope(|scope| {
        let threads: Vec<_> = executors.iter_mut().map(|executor| scope.spawn(|| work(&mut **executor))).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().expect("a panic ends the process").map(|rows| made.extend(rows)))
    })?;
    made.sort_by_key(|row| row.rows.start);
    Ok(made.into_iter().flat_map(|row| std::iter::repeat_n(row.value, row.rows.len())).collect())
}

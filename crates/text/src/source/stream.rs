//! Streams captions of any format and size through all cores, video by video and in their own order.
//!
//! One thread cuts the files into batches of records, the pool parses and processes each batch, and the
//! caller's thread takes the results.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::Path;
use std::{mem, thread};

use crossbeam_channel::{Receiver, Sender, bounded};
use rayon::prelude::*;
use reelpack_dataset::Key;
use reelpack_dataset::id::Naming;
use reelpack_runtime::progress::Progress;
use reelpack_runtime::{Error, Result, stop};

use super::file::CaptionFile;
use super::records::{Content, ParsedTrack, Record, Records};
use crate::losses::Losses;
use crate::track::{Pass, Track};

const BATCH_BYTES_PER_CORE: u64 = 1 << 20;
/// Stands for the work that even an empty record is.
const RECORD_OVERHEAD_BYTES: u64 = 64;
/// Between one thread and the next.
const WAITING_BATCHES: usize = 2;
const REPEATED_ID: &str = "the id came before, and only its first captions are kept; merge or remove these";

pub struct Stream<'a> {
    /// The file or folder that was named.
    pub root: &'a Path,
    pub files: &'a [CaptionFile],
    pub naming: Naming,
    pub pass: Pass<'a>,
}

/// What became of a record.
enum Outcome<T> {
    Worked { result: T, bad_cues: Vec<String> },
    BadRecord(String),
}

impl<'a> Stream<'a> {
    pub fn run<T: Send>(
        &self,
        wanted: impl Fn(&str) -> bool + Sync,
        work: impl Fn(Track) -> T + Sync,
        take: impl FnMut(T) -> Result<()>,
    ) -> Result<Losses> {
        let (batch_sender, batches) = bounded(WAITING_BATCHES);
        let (outcome_sender, outcomes) = bounded(WAITING_BATCHES);
        // Each thread owns its ends of the channels, so when one stops, its neighbours do.
        thread::scope(|scope| {
            let cutter = scope.spawn(|| self.cut(&wanted, batch_sender));
            scope.spawn(|| self.process(batches, &work, outcome_sender));
            let losses = self.hand_over(outcomes, take)?;
            cutter.join().expect("the reader does not panic")?;
            Ok(losses)
        })
    }

    fn cut(&self, wanted: &dyn Fn(&str) -> bool, sender: Sender<Vec<Record<'a>>>) -> Result<()> {
        let total_bytes = self.files.iter().map(|file| file.stamp.bytes).sum();
        let progress = Progress::bytes(self.pass.stage, total_bytes);
        let mut batcher = Batcher { wanted, sender, progress, seen: HashSet::new(), batch: Vec::new(), bytes: 0 };
        for file in self.files {
            let flow = match self.cut_file(file, &mut batcher) {
                // In a folder, even a file of many videos costs only itself.
                Err(Error::File(reelpack_dataset::Error::Invalid { problem, .. })) if *file.path != *self.root => {
                    batcher.add(Record::bad_file(file, problem))
                }
                flow => flow?,
            };
            if flow.is_break() {
                return Ok(());
            }
        }
        let _ = batcher.send();
        Ok(())
    }

    fn cut_file(&self, file: &'a CaptionFile, batcher: &mut Batcher<'a, '_>) -> Result<ControlFlow<()>> {
        let mut records = Records::open(file, self.naming)?;
        while let Some(record) = records.next()? {
            if batcher.add(record).is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn process<T: Send>(
        &self,
        batches: Receiver<Vec<Record>>,
        work: &(impl Fn(Track) -> T + Sync),
        sender: Sender<Vec<Outcome<T>>>,
    ) {
        let outcome = |record: Record| match record.parse(self.pass.reading) {
            Ok(ParsedTrack { track, problems }) => Outcome::Worked { result: work(track), bad_cues: problems },
            Err(problem) => Outcome::BadRecord(problem),
        };
        for batch in batches {
            let outcomes = batch.into_par_iter().map(outcome).collect();
            if sender.send(outcomes).is_err() {
                return;
            }
        }
    }

    fn hand_over<T>(
        &self,
        outcomes: Receiver<Vec<Outcome<T>>>,
        mut take: impl FnMut(T) -> Result<()>,
    ) -> Result<Losses> {
        let mut losses = Losses::default();
        for outcome in outcomes.into_iter().flatten() {
            stop::check()?;
            match outcome {
                Outcome::Worked { result, bad_cues } => {
                    if !self.pass.is_quiet {
                        bad_cues.iter().for_each(|problem| losses.add_cue(problem));
                    }
                    take(result)?;
                }
                Outcome::BadRecord(_) if self.pass.is_quiet => {}
                Outcome::BadRecord(problem) => losses.add_record(&problem),
            }
        }
        Ok(losses)
    }
}

/// Sends the wanted records on, in batches. It breaks once nobody takes them any more.
struct Batcher<'a, 'w> {
    wanted: &'w dyn Fn(&str) -> bool,
    sender: Sender<Vec<Record<'a>>>,
    progress: Progress,
    seen: HashSet<Key>,
    batch: Vec<Record<'a>>,
    /// Unwanted records count too, so that a long search still notices when to stop.
    bytes: u64,
}

impl<'a> Batcher<'a, '_> {
    fn add(&mut self, mut record: Record<'a>) -> ControlFlow<()> {
        self.bytes += record.bytes + RECORD_OVERHEAD_BYTES;
        self.progress.advance(record.bytes);
        if (self.wanted)(&record.id) {
            let is_bad = matches!(record.content, Content::Bad(_));
            if !is_bad && !self.seen.insert(Key::of(&record.id)) {
                record.content = Content::Bad(REPEATED_ID.into());
            }
            self.batch.push(record);
        }
        let is_full = self.bytes > BATCH_BYTES_PER_CORE * rayon::current_num_threads() as u64;
        if is_full { self.send() } else { ControlFlow::Continue(()) }
    }

    fn send(&mut self) -> ControlFlow<()> {
        self.bytes = 0;
        match self.sender.send(mem::take(&mut self.batch)) {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        }
    }
}

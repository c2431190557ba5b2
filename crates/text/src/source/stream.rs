//! Streams captions of any format and size through all cores, video by video and in their own order.
//!
//! One thread cuts the files into batches of records, the pool parses and processes each batch, and the
//! caller's thread takes the results.

use std::{mem, thread};

use crossbeam_channel::{Receiver, Sender, bounded};
use foldhash::HashSet;
use rayon::prelude::*;
use reelpack_dataset::Key;
use reelpack_runtime::progress::{Progress, counted, note};
use reelpack_runtime::{Result, stop, storage};

use super::Context;
use super::file::CaptionFile;
use super::records::{Content, ParsedTrack, Record, Records};
use crate::losses::Losses;
use crate::track::Track;

const BATCH_BYTES_PER_CORE: u64 = 1 << 20;
/// Stands for the work that even an empty record is.
const RECORD_OVERHEAD_BYTES: u64 = 64;
/// Between one thread and the next.
const WAITING_BATCHES: usize = 2;
const REPEATED_ID: &str = "the id came before, and only its first captions are kept; merge or remove these";

pub struct Stream<'a> {
    pub files: &'a [CaptionFile],
    pub context: Context<'a>,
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
        let progress = Progress::bytes(self.context.pass.stage, total_bytes);
        let mut batcher = Batcher::new(wanted, sender, progress);
        for files in self.files.chunk_by(|a, b| a.format.is_written() && b.format.is_written()) {
            let read = self.cut_files(files, &mut batcher);
            if let Some(problem) = self.context.own_problem(&files[0], read)? {
                batcher.add(Record::bad_file(&files[0], problem));
            }
            if batcher.is_unheard {
                return Ok(());
            }
        }
        batcher.send();
        if batcher.outranked > 0 && !self.context.pass.is_quiet {
            let videos = counted(batcher.outranked, "video");
            note(format_args!("For {videos}, another file is read in place of a table of written captions."));
        }
        Ok(())
    }

    fn cut_files(&self, files: &'a [CaptionFile], batcher: &mut Batcher<'a, '_>) -> Result<()> {
        let mut records = Records::open(files, self.context)?;
        while !batcher.is_unheard
            && let Some(record) = records.next()?
        {
            batcher.add(record);
        }
        Ok(())
    }

    fn process<T: Send>(
        &self,
        batches: Receiver<Vec<Record>>,
        work: &(impl Fn(Track) -> T + Sync),
        sender: Sender<Vec<Outcome<T>>>,
    ) {
        let outcome = |record: Record| match record.parse(self.context) {
            Ok(ParsedTrack { track, problems }) => Outcome::Worked { result: work(track), bad_cues: problems },
            Err(problem) => Outcome::BadRecord(problem),
        };
        for batch in batches {
            let outcomes = storage::patiently(|| batch.into_par_iter().map(outcome).collect());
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
                    if !self.context.pass.is_quiet {
                        bad_cues.iter().for_each(|problem| losses.add_cue(problem));
                    }
                    take(result)?;
                }
                Outcome::BadRecord(_) if self.context.pass.is_quiet => {}
                Outcome::BadRecord(problem) => losses.add_record(&problem),
            }
        }
        Ok(losses)
    }
}

/// Sends the wanted records on, in batches.
struct Batcher<'a, 'w> {
    wanted: &'w dyn Fn(&str) -> bool,
    sender: Sender<Vec<Record<'a>>>,
    progress: Progress,
    seen: HashSet<Key>,
    batch: Vec<Record<'a>>,
    /// Unwanted records count too, so that a long search still notices when to stop.
    bytes: u64,
    /// Videos that have both a file of their own and rows of written captions.
    outranked: usize,
    /// Nobody takes the batches any more.
    is_unheard: bool,
}

impl<'a, 'w> Batcher<'a, 'w> {
    fn new(wanted: &'w dyn Fn(&str) -> bool, sender: Sender<Vec<Record<'a>>>, progress: Progress) -> Self {
        let seen = HashSet::default();
        Self { wanted, sender, progress, seen, batch: Vec::new(), bytes: 0, outranked: 0, is_unheard: false }
    }

    fn add(&mut self, record: Record<'a>) {
        self.bytes += record.bytes + RECORD_OVERHEAD_BYTES;
        self.progress.advance(record.bytes);
        if (self.wanted)(&record.id) {
            self.add_wanted(record);
        }
        if self.bytes > BATCH_BYTES_PER_CORE * rayon::current_num_threads() as u64 {
            self.send();
        }
    }

    fn add_wanted(&mut self, mut record: Record<'a>) {
        let is_bad = matches!(record.content, Content::Bad(_));
        // Written captions come last, with each video once, so their ids need not be kept.
        if !is_bad && record.file.format.is_written() {
            if self.seen.contains(&Key::of(&record.id)) {
                self.outranked += 1;
                return;
            }
        } else if !is_bad && !self.seen.insert(Key::of(&record.id)) {
            record.content = Content::Bad(REPEATED_ID.into());
        }
        self.batch.push(record);
    }

    fn send(&mut self) {
        self.bytes = 0;
        self.is_unheard = self.sender.send(mem::take(&mut self.batch)).is_err();
    }
}

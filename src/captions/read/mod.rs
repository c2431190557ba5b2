//! Streams caption files of any size through all cores, video by video and in their own order.
//!
//! One thread cuts the input into [`Record`]s, which is cheap; the pool parses and processes them.

pub mod pickle;
mod raw_caption;

use std::collections::HashSet;
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::thread;

use encoding_rs_io::DecodeReaderBytesBuilder;
use rayon::prelude::*;

use super::{Cue, Track};
use crate::error::IoContext;
use crate::plan::Key;
use crate::progress::{Progress, note};
use crate::{Error, Result, stop};

/// The most bytes that one video's captions may take.
const MAX_RECORD_BYTES: usize = 64 << 20;
const BATCH_BYTES: u64 = 1 << 20;
/// Problems that are named on the terminal; the rest are only counted.
const MAX_NAMED: usize = 100;

/// One video's captions, not yet parsed.
struct Record {
    id: String,
    /// Where it starts in its file; 0 if the file has no lines.
    line: usize,
    json: Vec<u8>,
}

/// The cues that could be read, and what was wrong with the others.
#[derive(Default)]
struct Parsed {
    cues: Vec<Cue>,
    problems: Vec<String>,
}

/// What reading found, besides the tracks.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Losses {
    /// Videos whose captions could not be read at all.
    pub bad_records: usize,
    /// Single cues that could not be read.
    pub bad_cues: usize,
}

impl Losses {
    pub fn total(self) -> usize {
        self.bad_records + self.bad_cues
    }
}

impl Display for Losses {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        for (count, noun) in [(self.bad_records, "bad record"), (self.bad_cues, "bad cue")] {
            if count > 0 {
                write!(f, "\n  {} left out", crate::progress::counted(count, noun))?;
            }
        }
        Ok(())
    }
}

/// Where captions come from.
#[derive(Clone, Debug)]
pub struct Source {
    path: PathBuf,
    /// MMPT skips a text that JSON holds as a number.
    pub skip_numbers: bool,
}

impl Source {
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), skip_numbers: false }
    }

    /// Runs `work` in parallel on each track whose id is `wanted`, and gives the results to `take` in order.
    pub fn for_each<T: Send>(
        &self,
        stage: &str,
        wanted: impl Fn(&str) -> bool + Sync,
        work: impl Fn(Track) -> T + Sync,
        mut take: impl FnMut(T) -> Result<()>,
    ) -> Result<Losses> {
        let path = &self.path;
        let progress = Progress::bytes(stage, path.metadata().or_cannot("open", path)?.len());
        let process = |(record, is_first): (Record, bool)| {
            let place = |problem: &dyn Display| {
                let line = if record.line > 0 { format!(" line {}:", record.line) } else { String::new() };
                format!("{}:{line} video {:?}: {problem}", path.display(), record.id)
            };
            let parsed = match is_first {
                true => raw_caption::parse(&record.json, self.skip_numbers),
                false => Err("the id came before, and only its first captions are kept; merge or remove these".into()),
            };
            let Parsed { cues, problems } = parsed.map_err(|problem| place(&problem))?;
            let problems: Vec<String> = problems.iter().map(|problem| place(problem)).collect();
            Ok((work(Track { id: record.id, cues }), problems))
        };
        let (batch_sender, batches) = crossbeam_channel::bounded(2);
        let (result_sender, results) = crossbeam_channel::bounded(2);
        thread::scope(|scope| {
            let (progress, wanted, process) = (&progress, &wanted, &process);
            let cutter = scope.spawn(move || {
                let (mut seen, mut batch, mut bytes) = (HashSet::new(), Vec::new(), 0);
                for record in self.records()? {
                    let record = record?;
                    bytes += record.json.len() as u64;
                    if wanted(&record.id) {
                        let is_first = seen.insert(Key::of(&record.id));
                        batch.push((record, is_first));
                    }
                    if bytes > BATCH_BYTES * rayon::current_num_threads() as u64 {
                        progress.advance(std::mem::take(&mut bytes));
                        if batch_sender.send(std::mem::take(&mut batch)).is_err() {
                            break;
                        }
                    }
                }
                let _ = batch_sender.send(batch);
                Ok::<_, Error>(())
            });
            scope.spawn(move || {
                let processed = |batch: Vec<_>| batch.into_par_iter().map(process).collect::<Vec<Result<_, String>>>();
                let _ = batches.iter().try_for_each(|batch| result_sender.send(processed(batch)));
            });
            let mut losses = Losses::default();
            for batch in results {
                stop::check()?;
                for result in batch {
                    match result {
                        Ok((value, problems)) => {
                            problems.iter().for_each(|problem| losses.add(problem, |losses| &mut losses.bad_cues));
                            take(value)?;
                        }
                        Err(problem) => losses.add(&problem, |losses| &mut losses.bad_records),
                    }
                }
            }
            cutter.join().expect("the reader does not panic").map(|()| losses)
        })
    }

    fn records(&self) -> Result<Box<dyn Iterator<Item = Result<Record>>>> {
        let (path, file) = (self.path.clone(), File::open(&self.path).or_cannot("open", &self.path)?);
        if has_extension(&path, &["pkl", "pickle"]) {
            let mut records = pickle::Records::new(path, file);
            Ok(Box::new(std::iter::from_fn(move || records.next().transpose())))
        } else {
            let mut records = raw_caption::Records::new(path, text(file));
            Ok(Box::new(std::iter::from_fn(move || records.next().transpose())))
        }
    }
}

impl Losses {
    fn add(&mut self, problem: &str, counter: fn(&mut Self) -> &mut usize) {
        match self.total() {
            ..MAX_NAMED => note(format_args!("left out: {problem}")),
            MAX_NAMED => note("Further bad captions are only counted."),
            _ => {}
        }
        *counter(self) += 1;
    }
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
}

/// UTF-8, or UTF-16 with a byte-order mark, as UTF-8.
fn text(file: File) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file)
}

//! Streams captions of any format and size through all cores, video by video and in their own order.
//!
//! One thread cuts the input into [`Record`]s, which is cheap; the pool parses and processes them.

mod delimited;
mod folder;
mod format;
mod parquet;
mod pickle;
mod raw_caption;
mod subtitles;
mod table;
mod text;
mod transcript;

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use crossbeam_channel::Sender;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use format::{Content, File};

use super::{Cue, Track};
use crate::plan::Key;
use crate::progress::{MAX_NAMED, Progress, counted, note};
use crate::{Error, Result, stop};
use reelpack_dataset::IoContext;
use reelpack_dataset::Stamp;

/// The most bytes that one video's captions may take.
const MAX_RECORD_BYTES: usize = 64 << 20;
/// For each core.
const BATCH_BYTES: u64 = 1 << 20;

/// One video's captions, not yet parsed.
struct Record {
    id: String,
    path: Arc<Path>,
    /// Where it starts in a file of many videos, or else 0.
    line: usize,
    bytes: u64,
    content: Content,
}

/// The cues that could be read, and what was wrong with the others.
#[derive(Default, Serialize, Deserialize)]
struct Parsed {
    cues: Vec<Cue>,
    problems: Vec<String>,
}

/// What could not be read.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Losses {
    /// Files, or records of a file, that gave nothing.
    pub bad_records: usize,
    pub bad_cues: usize,
}

impl Losses {
    pub fn total(self) -> usize {
        self.bad_records + self.bad_cues
    }

    fn add(&mut self, problem: &str, counter: fn(&mut Self) -> &mut usize) {
        match self.total() {
            ..MAX_NAMED => note(format_args!("left out: {problem}")),
            MAX_NAMED => note("Further bad captions are only counted."),
            _ => {}
        }
        *counter(self) += 1;
    }
}

impl fmt::Display for Losses {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let counts = [(self.bad_records, "bad record"), (self.bad_cues, "bad cue")];
        counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|&(count, noun)| write!(f, "\n  {} left out", counted(count, noun)))
    }
}

/// Caption files, in any of the formats of docs/captions.md.
#[derive(Clone, Debug)]
pub struct Source {
    root: PathBuf,
    files: Arc<[File]>,
    /// Files of a folder that lost to another language or format.
    pub passed_over: usize,
    reading: Reading,
    is_quiet: bool,
}

/// How the texts of `raw_caption.json` and of pickles are taken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reading {
    /// They may have been through `dedup`, and must not lose their markup twice.
    Verbatim,
    WithoutMarkup,
    /// MMPT skips a text that JSON holds as a number.
    LikeMmpt,
}

impl Source {
    /// A file, or a folder at any depth. `language` chooses among a video's files, such as `id.de.vtt`.
    pub fn open(path: &Path, language: Option<&str>) -> Result<Self> {
        if path.metadata().or_cannot("open", path)?.is_dir() {
            return Self::in_folders(&[path.to_owned()], language);
        }
        Ok(Self {
            root: path.to_owned(),
            files: [File::named(path)?].into(),
            passed_over: 0,
            reading: Reading::Verbatim,
            is_quiet: false,
        })
    }

    pub fn in_folders(folders: &[PathBuf], language: Option<&str>) -> Result<Self> {
        let ((files, passed_over), root) =
            (folder::choose(folders, language)?, folders.first().cloned().unwrap_or_default());
        if files.is_empty() {
            let which = language.map_or(String::new(), |language| format!(" in the language {language:?}"));
            return Err(Error::invalid(
                root,
                format!("has no caption file{which}, such as ID.en.vtt; check --captions and --language"),
            ));
        }
        Ok(Self { root, files: files.into(), passed_over, reading: Reading::Verbatim, is_quiet: false })
    }

    /// The file or first folder that was given.
    pub fn path(&self) -> &Path {
        &self.root
    }

    pub(crate) fn read_as(&self, reading: Reading) -> Self {
        Self { reading, ..self.clone() }
    }

    /// For a second pass, whose problems the first has named.
    pub(crate) fn quiet(&self) -> Self {
        Self { is_quiet: true, ..self.clone() }
    }

    /// Changes whenever any of the files does.
    pub(crate) fn version(&self) -> Vec<(&Path, &str, Stamp)> {
        self.files.iter().map(|file| (&*file.path, &*file.id, file.stamp)).collect()
    }

    /// Runs `work` in parallel on each track whose id is `wanted`, and gives the results to `take` in order.
    pub fn for_each<T: Send>(
        &self,
        stage: &str,
        wanted: impl Fn(&str) -> bool + Sync,
        work: impl Fn(Track) -> T + Sync,
        mut take: impl FnMut(T) -> Result<()>,
    ) -> Result<Losses> {
        let process = |Record { id, path, line, content, .. }| {
            let place = |problem: &String| {
                let line = if line > 0 { format!(" line {line}:") } else { String::new() };
                let video = if id.is_empty() { String::new() } else { format!(" video {id:?}:") };
                format!("{}:{line}{video} {problem}", path.display())
            };
            let Parsed { cues, problems } = content.parse(&path, self.reading).map_err(|problem| place(&problem))?;
            let problems: Vec<String> = problems.iter().map(place).collect();
            Ok((work(Track { id, cues }), problems))
        };
        let (batch_sender, batches) = crossbeam_channel::bounded(2);
        let (result_sender, results) = crossbeam_channel::bounded(2);
        thread::scope(|scope| {
            let (wanted, process) = (&wanted, &process);
            let cutter = scope.spawn(move || self.cut(stage, wanted, batch_sender));
            scope.spawn(move || {
                let processed = |batch: Vec<_>| batch.into_par_iter().map(process).collect::<Vec<Result<_, String>>>();
                let _ = batches.iter().try_for_each(|batch| result_sender.send(processed(batch)));
            });
            let mut losses = Losses::default();
            for result in results.into_iter().flatten() {
                stop::check()?;
                match result {
                    Ok((value, _)) if self.is_quiet => take(value)?,
                    Err(_) if self.is_quiet => {}
                    Ok((value, problems)) => {
                        problems.iter().for_each(|problem| losses.add(problem, |losses| &mut losses.bad_cues));
                        take(value)?;
                    }
                    Err(problem) => losses.add(&problem, |losses| &mut losses.bad_records),
                }
            }
            cutter.join().expect("the reader does not panic").map(|()| losses)
        })
    }

    fn cut(&self, stage: &str, wanted: &impl Fn(&str) -> bool, batches: Sender<Vec<Record>>) -> Result<()> {
        let progress = Progress::bytes(stage, self.files.iter().map(|file| file.stamp.bytes).sum());
        let (mut seen, mut batch, mut bytes) = (HashSet::new(), Vec::new(), 0);
        for record in self.files.iter().flat_map(File::records) {
            let mut record = match record {
                // In a folder, even a file of many videos costs only itself.
                Err(Error::File(reelpack_dataset::Error::Invalid { path, problem })) if path != self.root => {
                    Record { id: String::new(), path: path.into(), line: 0, bytes: 0, content: Content::Bad(problem) }
                }
                record => record?,
            };
            // The addend stands for the work that even an empty record is.
            bytes += record.bytes + 64;
            progress.advance(record.bytes);
            if wanted(&record.id) {
                if !matches!(record.content, Content::Bad(_)) && !seen.insert(Key::of(&record.id)) {
                    record.content = Content::Bad(
                        "the id came before, and only its first captions are kept; merge or remove these".into(),
                    );
                }
                batch.push(record);
            }
            if bytes > BATCH_BYTES * rayon::current_num_threads() as u64 {
                bytes = 0;
                if batches.send(std::mem::take(&mut batch)).is_err() {
                    break;
                }
            }
        }
        let _ = batches.send(batch);
        Ok(())
    }
}

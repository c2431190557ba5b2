//! Gathers the rows of tables by video.
//!
//! Rows may come in any order and outgrow the memory, so they wait in a nameless temporary file, where each run
//! of one video's rows points to that video's run before it.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::{env, mem, vec};

use bytemuck::{Pod, Zeroable};
use foldhash::HashMap;
use reelpack_dataset::Key;
use reelpack_dataset::id::{Naming, without_video_extension};
use reelpack_runtime::progress::Progress;
use reelpack_runtime::{IoContext, Result, stop};
use xxhash_rust::xxh3::xxh3_64;

use super::file::CaptionFile;
use crate::formats::parsed::{Parsed, Sink};
use crate::rows::input::MAX_RECORD_BYTES;
use crate::track::Cue;

const MAX_RUN_ROWS: usize = 4096;
const TOO_LARGE: &str = "its rows are over the limit of 64 MB; check the id column";
const NAMESAKES: &str = "files of this name in different folders are listed, and their captions cannot be told apart; \
                         give --ids path";

/// Where a run lies in the temporary file. A length of 0 ends a chain.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Link {
    offset: u64,
    len: u64,
}

struct Video<'a> {
    id: Box<str>,
    /// The first that has rows of it.
    file: &'a CaptionFile,
    last_run: Link,
    /// The hash of the folder that its rows name, or 0 for none.
    folder: u32,
    has_namesake: bool,
}

/// One video's runs, last first, still packed: unpacking is left to the pool.
pub struct Runs(Vec<Vec<u8>>);

impl Runs {
    pub fn unpack(self) -> Parsed {
        let unpack = |packed: &Vec<u8>| rmp_serde::from_slice(&packed[size_of::<Link>()..]).expect("we packed it");
        let joined = self.0.iter().rev().map(unpack).reduce(|mut all: Parsed, run| {
            all.append(run);
            all
        });
        joined.unwrap_or_default()
    }
}

/// One video's rows, or one row that names no video.
pub struct Group<'a> {
    pub id: String,
    pub file: &'a CaptionFile,
    pub bytes: u64,
    pub runs: Result<Runs, String>,
}

pub struct Grouped<'a> {
    spool: File,
    /// In order of first appearance.
    videos: vec::IntoIter<Video<'a>>,
    nameless: vec::IntoIter<Group<'a>>,
}

impl<'a> Grouped<'a> {
    pub fn next(&mut self) -> Result<Option<Group<'a>>> {
        match self.videos.next() {
            Some(video) => self.read_back(&video).map(Some),
            None => Ok(self.nameless.next()),
        }
    }

    /// At most `count` of the videos whose ids are `wanted`, spread evenly.
    pub fn sample(&self, count: usize, wanted: impl Fn(&str) -> bool) -> Result<Vec<Group<'a>>> {
        let videos: Vec<&Video> = self.videos.as_slice().iter().filter(|video| wanted(&video.id)).collect();
        videos.iter().step_by(videos.len().div_ceil(count).max(1)).map(|video| self.read_back(video)).collect()
    }

    fn read_back(&self, video: &Video<'a>) -> Result<Group<'a>> {
        let group = |bytes, runs| Group { id: video.id.to_string(), file: video.file, bytes, runs };
        if video.has_namesake {
            return Ok(group(0, Err(NAMESAKES.into())));
        }
        let mut runs = Vec::with_capacity(1);
        let mut bytes = 0;
        let mut link = video.last_run;
        while link.len > 0 {
            bytes += link.len;
            if bytes > MAX_RECORD_BYTES as u64 {
                return Ok(group(bytes, Err(TOO_LARGE.into())));
            }
            let mut run = vec![0; link.len as usize];
            if let Err(error) = self.spool.read_exact_at(&mut run, link.offset) {
                return Ok(Err(error).or_cannot("read from", &env::temp_dir())?);
            }
            link = bytemuck::pod_read_unaligned(&run[..size_of::<Link>()]);
            runs.push(run);
        }
        Ok(group(bytes, Ok(Runs(runs))))
    }
}

/// Fills the temporary file.
pub struct Gatherer<'a> {
    writer: BufWriter<File>,
    written: u64,
    progress: Progress,
    naming: Naming,
    videos: Vec<Video<'a>>,
    places: HashMap<Key, usize>,
    nameless: Vec<Group<'a>>,
    /// The file that is being read.
    file: &'a CaptionFile,
    /// The latest rows, which all call their video so.
    run_name: String,
    run: Parsed,
    /// Whether any row has come since the last run ended.
    has_run: bool,
    packed: Vec<u8>,
}

impl<'a> Gatherer<'a> {
    /// `files` is not empty.
    pub fn new(files: &'a [CaptionFile], naming: Naming) -> Result<Self> {
        let spool = tempfile::tempfile().or_cannot("write in", &env::temp_dir())?;
        Ok(Self {
            writer: BufWriter::with_capacity(1 << 20, spool),
            written: 0,
            progress: Progress::bytes("read", files.iter().map(|file| file.stamp.bytes).sum()),
            naming,
            videos: Vec::new(),
            places: HashMap::default(),
            nameless: Vec::new(),
            file: &files[0],
            run_name: String::new(),
            run: Parsed::default(),
            has_run: false,
            packed: Vec::new(),
        })
    }

    /// The rows that come next are of this file.
    pub fn turn_to(&mut self, file: &'a CaptionFile) -> Result<()> {
        self.end_run()?;
        self.file = file;
        Ok(())
    }

    pub fn finish(mut self) -> Result<Grouped<'a>> {
        self.end_run()?;
        let spool =
            self.writer.into_inner().map_err(|error| error.into_error()).or_cannot("write in", &env::temp_dir())?;
        Ok(Grouped { spool, videos: self.videos.into_iter(), nameless: self.nameless.into_iter() })
    }

    fn end_run(&mut self) -> Result<()> {
        if !mem::take(&mut self.has_run) {
            return Ok(());
        }
        stop::check()?;
        let file = self.file;
        let mut run = mem::take(&mut self.run);
        // A spreadsheet's row of totals is no video.
        let is_total = self.run_name.eq_ignore_ascii_case("total");
        let is_empty = |cue: &Cue| cue.is_blank() && (is_total || !cue.is_timed());
        if run.problems.is_empty() && !run.cues.is_empty() && run.cues.iter().all(is_empty) {
            return Ok(());
        }
        let Some(place) = self.place_of_run() else {
            let group = |problem| Group { id: String::new(), file, bytes: 0, runs: Err(problem) };
            self.nameless.extend(run.problems.into_iter().map(group));
            return Ok(());
        };
        let video = &mut self.videos[place];
        if !std::ptr::eq(video.file, file) {
            run.problems.iter_mut().for_each(|problem| *problem = format!("also in {}: {problem}", file.source));
        }
        self.packed.clear();
        self.packed.extend_from_slice(bytemuck::bytes_of(&video.last_run));
        rmp_serde::encode::write(&mut self.packed, &run).expect("plain data");
        if let Err(error) = self.writer.write_all(&self.packed) {
            return Ok(Err(error).or_cannot("write in", &env::temp_dir())?);
        }
        let len = self.packed.len() as u64;
        video.last_run = Link { offset: self.written, len };
        self.written += len;
        self.progress.advance(len);
        Ok(())
    }

    /// Among the videos. `None` if the run names none.
    fn place_of_run(&mut self) -> Option<usize> {
        if self.run_name.is_empty() {
            return None;
        }
        let path = self.file.video_path(&self.run_name, self.naming);
        let id = self.naming.id(without_video_extension(&path));
        let folder =
            path.trim_start_matches("./").rsplit_once('/').map_or(0, |(folder, _)| xxh3_64(folder.as_bytes()) as u32);
        let place = *self.places.entry(Key::of(&id)).or_insert(self.videos.len());
        if place == self.videos.len() {
            let last_run = Link::default();
            self.videos.push(Video { id: id.into(), file: self.file, last_run, folder, has_namesake: false });
        }
        let video = &mut self.videos[place];
        video.has_namesake |= folder != 0 && video.folder != 0 && folder != video.folder;
        video.folder = video.folder.max(folder);
        Some(place)
    }
}

impl Sink for Gatherer<'_> {
    fn video(&mut self, name: &str) -> Result<&mut Parsed> {
        if name != self.run_name || self.run.cues.len() + self.run.problems.len() >= MAX_RUN_ROWS {
            self.end_run()?;
            name.clone_into(&mut self.run_name);
        }
        self.has_run = true;
        Ok(&mut self.run)
    }
}

//! Gathers the rows of a table of cues by video.
//!
//! Rows may come in any order and outgrow the memory, so they wait in a nameless temporary file, where each run
//! of one video's rows points to that video's run before it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::{env, mem, vec};

use bytemuck::{Pod, Zeroable};
use reelpack_dataset::Key;
use reelpack_runtime::progress::Progress;
use reelpack_runtime::{IoContext, Result, stop};

use super::cue_row::RowSink;
use super::parsed::Parsed;
use crate::rows::input::MAX_RECORD_BYTES;
use crate::track::Cue;

const MAX_RUN_ROWS: usize = 4096;

/// Gives all rows of a table to a sink.
pub type RowReader = fn(&Path, &mut RowSink) -> Result<()>;

/// Where a run lies in the temporary file. A length of 0 ends a chain.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Link {
    offset: u64,
    len: u64,
}

struct Video {
    id: String,
    last_run: Link,
}

/// One video's runs, last first, still packed: unpacking is left to the pool.
pub struct Runs(Vec<Vec<u8>>);

impl Runs {
    pub fn unpack(self) -> Parsed {
        let mut all = Parsed::default();
        for packed in self.0.iter().rev() {
            let run: Parsed = rmp_serde::from_slice(&packed[size_of::<Link>()..]).expect("we packed it");
            all.cues.extend(run.cues);
            all.problems.extend(run.problems);
        }
        all
    }
}

/// One video's rows, or one row that names no video.
pub struct Group {
    pub id: String,
    pub bytes: u64,
    pub runs: Result<Runs, String>,
}

pub struct Grouped {
    spool: File,
    /// In order of first appearance.
    videos: vec::IntoIter<Video>,
    /// What is wrong with each row that names no video.
    nameless: vec::IntoIter<String>,
}

impl Grouped {
    /// Reads the whole table. `video_id` tells which video a cell of the id column means.
    pub fn new(path: &Path, rows: RowReader, video_id: &dyn Fn(String) -> String) -> Result<Self> {
        let folder = env::temp_dir();
        let spool = tempfile::tempfile().or_cannot("write in", &folder)?;
        let mut gatherer = Gatherer {
            writer: BufWriter::with_capacity(1 << 20, &spool),
            written: 0,
            folder,
            progress: Progress::bytes("read", path.metadata().or_cannot("open", path)?.len()),
            video_id,
            videos: Vec::new(),
            places: HashMap::new(),
            run_id: String::new(),
            run: Parsed::default(),
        };
        let mut nameless = Vec::new();
        rows(path, &mut |id, cue| {
            if id.is_empty() {
                nameless.extend(cue.err());
                return Ok(());
            }
            gatherer.add(id, cue)
        })?;
        let videos = gatherer.finish()?;
        Ok(Self { spool, videos: videos.into_iter(), nameless: nameless.into_iter() })
    }

    pub fn next(&mut self) -> Result<Option<Group>> {
        match self.videos.next() {
            Some(video) => self.read_back(video).map(Some),
            None => Ok(self.nameless.next().map(|problem| Group { id: String::new(), bytes: 0, runs: Err(problem) })),
        }
    }

    fn read_back(&self, Video { id, last_run }: Video) -> Result<Group> {
        let mut runs = Vec::new();
        let mut bytes = 0;
        let mut link = last_run;
        while link.len > 0 {
            bytes += link.len;
            if bytes > MAX_RECORD_BYTES as u64 {
                let problem = "its rows are over the limit of 64 MB; check the id column";
                return Ok(Group { id, bytes, runs: Err(problem.into()) });
            }
            let mut run = vec![0; link.len as usize];
            if let Err(error) = self.spool.read_exact_at(&mut run, link.offset) {
                return Ok(Err(error).or_cannot("read from", &env::temp_dir())?);
            }
            link = bytemuck::pod_read_unaligned(&run[..size_of::<Link>()]);
            runs.push(run);
        }
        Ok(Group { id, bytes, runs: Ok(Runs(runs)) })
    }
}

/// Fills the temporary file.
struct Gatherer<'a> {
    writer: BufWriter<&'a File>,
    written: u64,
    folder: PathBuf,
    progress: Progress,
    video_id: &'a dyn Fn(String) -> String,
    videos: Vec<Video>,
    places: HashMap<Key, usize>,
    /// The latest rows, which all have this in their id column. It is empty before the first.
    run_id: String,
    run: Parsed,
}

impl Gatherer<'_> {
    fn add(&mut self, id: &str, cue: Result<Cue, String>) -> Result<()> {
        if id != self.run_id || self.run.cues.len() + self.run.problems.len() >= MAX_RUN_ROWS {
            self.end_run()?;
            self.run_id = id.to_owned();
        }
        self.run.add(cue);
        Ok(())
    }

    fn end_run(&mut self) -> Result<()> {
        if self.run_id.is_empty() {
            return Ok(());
        }
        stop::check()?;
        let id = (self.video_id)(mem::take(&mut self.run_id));
        let place = *self.places.entry(Key::of(&id)).or_insert(self.videos.len());
        if place == self.videos.len() {
            self.videos.push(Video { id, last_run: Link::default() });
        }
        let video = &mut self.videos[place];

        let mut packed = Vec::with_capacity(256);
        packed.extend_from_slice(bytemuck::bytes_of(&video.last_run));
        rmp_serde::encode::write(&mut packed, &mem::take(&mut self.run)).expect("plain data");
        self.writer.write_all(&packed).or_cannot("write in", &self.folder)?;

        let len = packed.len() as u64;
        video.last_run = Link { offset: self.written, len };
        self.written += len;
        self.progress.advance(len);
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<Video>> {
        self.end_run()?;
        self.writer.flush().or_cannot("write in", &self.folder)?;
        Ok(self.videos)
    }
}

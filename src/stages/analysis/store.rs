//! The analyses that have been made, in `facts/pictures` among the features.
//!
//! Each run appends their bulk to a file of its own, and a line for each to a journal. Most builds read neither.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use reelpack_dataset::store::{Journal, Span};
use reelpack_dataset::{Features, Fingerprint, IoContext, SharedFile, Xxh3};
use reelpack_pictures::{Analysis, Anchor, Measures, Print, Shot};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Files that are kept open. A dataset that thousands of runs have made has more than a process may hold.
const MAX_OPEN: usize = 256;

fn folder(features: &Features) -> PathBuf {
    features.folder().join("facts/pictures")
}

#[derive(Serialize, Deserialize)]
struct Line {
    made_from: Fingerprint,
    /// `None` for a video that cannot be analysed.
    saved: Option<Saved>,
}

/// One analysis.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub measures: Measures,
    /// The number that names its file.
    file: u64,
    shots: Span,
    anchors: Span,
    /// Without its anchors.
    print: Span,
}

impl Saved {
    fn end(&self) -> u64 {
        self.print.offset + u64::from(self.print.bytes)
    }
}

fn bulk_file(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{number:016x}.dat"))
}

pub struct Writer {
    journal: Journal<Line>,
    number: u64,
    path: PathBuf,
    /// It exists once it has an analysis.
    bulk: Mutex<Option<File>>,
}

impl Writer {
    pub fn new(features: &Features) -> Self {
        let folder = folder(features);
        let number = fastrand::u64(..);
        Self { number, path: bulk_file(&folder, number), journal: Journal::new(folder), bulk: Mutex::default() }
    }

    pub fn save(&self, made_from: Fingerprint, Analysis { measures, shots, mut print }: Analysis) -> Result<()> {
        let anchors = std::mem::take(&mut print.anchors);
        let parts = [rmp_serde::to_vec(&shots), rmp_serde::to_vec(&anchors), rmp_serde::to_vec(&print)];
        let parts = parts.map(|part| part.expect("plain data"));
        let mut offset = self.append(&parts.concat()).or_cannot("write", &self.path)?;
        let [shots, anchors, print] = parts.map(|part| {
            let span = Span { offset, bytes: part.len() as u32, xxh3: Xxh3::of(&part) };
            offset += part.len() as u64;
            span
        });
        let saved = Saved { measures, file: self.number, shots, anchors, print };
        Ok(self.journal.append(&Line { made_from, saved: Some(saved) })?)
    }

    /// Keeps later runs from trying again.
    pub fn give_up(&self, made_from: Fingerprint) -> Result<()> {
        Ok(self.journal.append(&Line { made_from, saved: None })?)
    }

    /// Returns where the bytes begin.
    fn append(&self, bytes: &[u8]) -> std::io::Result<u64> {
        let mut slot = self.bulk.lock().expect("no holder panics");
        let file = match &mut *slot {
            Some(file) => file,
            None => {
                fs::create_dir_all(self.path.parent().expect("it is in a folder"))?;
                slot.insert(File::create_new(&self.path)?)
            }
        };
        let offset = std::io::Seek::stream_position(file)?;
        file.write_all(bytes).map(|()| offset)
    }
}

pub struct Analyses {
    folder: PathBuf,
    lines: HashMap<Fingerprint, Option<Saved>>,
    open: HashMap<u64, SharedFile>,
}

impl Analyses {
    /// Whether any has ever been saved.
    pub fn exist(features: &Features) -> bool {
        folder(features).exists()
    }

    pub fn read(features: &Features) -> Result<Self> {
        let folder = folder(features);
        let mut analyses = Self { lines: HashMap::new(), open: HashMap::new(), folder };
        let mut lengths = HashMap::new();
        for Line { made_from, saved } in Journal::read(&analyses.folder, |line: Line| line)? {
            let Some(saved) = saved else {
                analyses.lines.entry(made_from).or_default();
                continue;
            };
            // A machine that lost power may have saved a line without its bulk, which is then made again.
            if saved.end() <= *lengths.entry(saved.file).or_insert_with(|| analyses.open_file(saved.file)) {
                analyses.lines.insert(made_from, Some(saved));
            }
        }
        Ok(analyses)
    }

    pub fn was_tried(&self, made_from: Fingerprint) -> bool {
        self.lines.contains_key(&made_from)
    }

    pub fn get(&self, made_from: Fingerprint) -> Option<&Saved> {
        self.lines.get(&made_from)?.as_ref()
    }

    pub fn shots(&self, saved: &Saved) -> Result<Vec<Shot>> {
        self.part(saved.file, saved.shots)
    }

    pub fn anchors(&self, saved: &Saved) -> Result<Vec<Anchor>> {
        self.part(saved.file, saved.anchors)
    }

    pub fn print(&self, saved: &Saved) -> Result<Print> {
        Ok(Print { anchors: self.anchors(saved)?, ..self.part(saved.file, saved.print)? })
    }

    /// Returns its length.
    fn open_file(&mut self, number: u64) -> u64 {
        let Ok(file) = SharedFile::open(&bulk_file(&self.folder, number)) else { return 0 };
        let bytes = file.bytes();
        if self.open.len() < MAX_OPEN {
            self.open.insert(number, file);
        }
        bytes
    }

    fn part<T: DeserializeOwned>(&self, number: u64, span: Span) -> Result<T> {
        let open = || SharedFile::open(&bulk_file(&self.folder, number));
        let file = self.open.get(&number).cloned().map_or_else(open, Ok)?;
        let bytes = file.read_at(span.offset, span.bytes as usize).or_cannot("read", file.path())?;
        let part = (Xxh3::of(&bytes) == span.xxh3).then(|| rmp_serde::from_slice(&bytes).ok()).flatten();
        let remedy = "delete its folder to have the videos analysed again";
        part.ok_or_else(|| Error::invalid(file.path(), format!("is damaged at byte {}; {remedy}", span.offset)))
    }
}

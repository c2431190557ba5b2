//! What UniVL's loaders take: a pickle from id to features, one from id to captions, and a CSV of each split's ids.

use std::path::{Path, PathBuf};

use reelpack_dataset::npy::RowType;
use reelpack_dataset::pickle::op;
use reelpack_dataset::{Cue, Cursor, NewFile};

use super::format::{Format, Options, Videos};
use crate::Result;

/// The opcodes that only build things, which our own reader of pickles does not know.
const GLOBAL: u8 = b'c';
const REDUCE: u8 = b'R';
const TUPLE: u8 = b't';
const TUPLE1: u8 = 0x85;
const BINFLOAT: u8 = b'G';
const BINBYTES8: u8 = 0x8e;
const PROTOCOL: u8 = 4;

pub struct Univl;

impl Format for Univl {
    fn name(&self) -> &'static str {
        "univl"
    }

    fn description(&self) -> &'static str {
        "Features as one pickle from id to array, with captions.pickle and SPLIT.csv, for UniVL"
    }

    fn write(&self, splits: &[Videos], folder: &Path, _: &Options) -> Result<Vec<PathBuf>> {
        let mut features = DictPickle::create(&folder.join("features.pickle"))?;
        let mut captions = DictPickle::create(&folder.join("captions.pickle"))?;
        let mut lists = Vec::new();
        for videos in splits {
            let mut list = NewFile::create(&folder.join(format!("{}.csv", videos.dataset.split())))?;
            list.append(b"video_id,feature_file\n")?;
            let mut cursor = Cursor::default();
            videos.for_each(|video| {
                let rows = video.features;
                features.insert(video.id, |pickle| pickle.array(rows.row_type, rows.len, rows.bytes))?;
                let cues = videos.dataset.catalogue().cues(video.id, &mut cursor)?;
                captions.insert(video.id, |pickle| {
                    pickle.cues(&cues, rows.len as f64 / videos.dataset.rows_per_second())
                })?;
                let quoted = video.id.replace('"', "\"\"");
                Ok(list.append(format!("\"{quoted}\",\"{quoted}\"\n").as_bytes())?)
            })?;
            lists.push(list.path().to_owned());
            list.commit()?;
        }
        Ok([features.commit()?, captions.commit()?].into_iter().chain(lists).collect())
    }
}

/// A pickled dict that is written an item at a time.
struct DictPickle(NewFile);

impl DictPickle {
    fn create(path: &Path) -> Result<Self> {
        let mut pickle = Self(NewFile::create(path)?);
        pickle.put(&[&[op::PROTO, PROTOCOL, op::EMPTY_DICT]])?;
        Ok(pickle)
    }

    fn commit(mut self) -> Result<PathBuf> {
        self.put(&[&[op::STOP]])?;
        let path = self.0.path().to_owned();
        self.0.commit()?;
        Ok(path)
    }

    /// Into the dict that was begun last.
    fn insert(&mut self, key: &str, write_value: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.text(key)?;
        write_value(self)?;
        self.put(&[&[op::SETITEM]])
    }

    fn put(&mut self, parts: &[&[u8]]) -> Result<()> {
        Ok(parts.iter().try_for_each(|part| self.0.append(part))?)
    }

    fn text(&mut self, text: &str) -> Result<()> {
        self.put(&[&[op::BINUNICODE], &(text.len() as u32).to_le_bytes(), text.as_bytes()])
    }

    /// `numpy.ndarray(shape, dtype, bytearray(bytes))`, which every version of NumPy takes. Its own pickles name
    /// modules that have moved.
    fn array(&mut self, row_type: &RowType, rows: usize, bytes: &[u8]) -> Result<()> {
        self.put(&[&[GLOBAL], b"numpy\nndarray\n", &[op::MARK, op::MARK]])?;
        for &len in [rows].iter().chain(&row_type.shape) {
            self.put(&[&[op::BININT], &(len as i32).to_le_bytes()])?;
        }
        self.put(&[&[TUPLE]])?;
        self.text(row_type.dtype.descriptor())?;
        self.put(&[&[GLOBAL], b"builtins\nbytearray\n", &[BINBYTES8], &(bytes.len() as u64).to_le_bytes(), bytes])?;
        self.put(&[&[TUPLE1, REDUCE, TUPLE, REDUCE]])
    }

    /// A dict of the lists `start`, `end` and `text`. A cue without an end lasts for the video's `seconds`.
    fn cues(&mut self, cues: &[Cue], seconds: f64) -> Result<()> {
        let time = |pickle: &mut Self, time: f64| pickle.put(&[&[BINFLOAT], &time.to_be_bytes()]);
        self.put(&[&[op::EMPTY_DICT]])?;
        self.column("start", cues, |pickle, cue| time(pickle, cue.start))?;
        self.column("end", cues, |pickle, cue| time(pickle, if cue.end.is_finite() { cue.end } else { seconds }))?;
        self.column("text", cues, |pickle, cue| pickle.text(&cue.text))
    }

    fn column(&mut self, name: &str, cues: &[Cue], write: impl Fn(&mut Self, &Cue) -> Result<()>) -> Result<()> {
        self.insert(name, |pickle| {
            pickle.put(&[&[op::EMPTY_LIST, op::MARK]])?;
            cues.iter().try_for_each(|cue| write(pickle, cue))?;
            pickle.put(&[&[op::APPENDS]])
        })
    }
}

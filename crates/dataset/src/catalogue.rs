//! The text and provenance of a dataset's videos, by id.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::Value;

use crate::generation::Generation;
use crate::pickle::Atoms;
use crate::store::Manifest;
use crate::tables::{Cache, Column, CueGroup, Reader, Shot, ShotCursor, ShotTable, VideoGroup, VideoIndex};
use crate::{Captions, Cue, Error, IoContext, Key, Kind, Result, SharedFile, layout};

/// The files are opened with the shards, so they are of the same build, and are read only when asked for.
#[derive(Default)]
pub struct Catalogue {
    videos: Option<Lazy<VideoIndex>>,
    text: Option<Text>,
    shots: Option<Lazy<ShotTable>>,
}

enum Text {
    Table(Lazy<Reader>),
    /// Format 1 and MMPT have no tables.
    Pickle(Lazy<HashMap<Key, Pickled>>),
}

/// Where a video's JSON lies in a pickle.
struct Pickled {
    offset: u64,
    bytes: usize,
}

struct Lazy<T> {
    file: SharedFile,
    read: OnceLock<T>,
}

impl<T> Lazy<T> {
    fn new(file: SharedFile) -> Self {
        Self { file, read: OnceLock::new() }
    }

    /// No lock is held while reading, since a process may fork meanwhile.
    fn get(&self, read: impl FnOnce(&SharedFile) -> Result<T>) -> Result<&T> {
        match self.read.get() {
            Some(value) => Ok(value),
            None => read(&self.file).map(|value| self.read.get_or_init(|| value)),
        }
    }
}

/// What was decoded last, which makes neighbouring videos quick to read. It belongs to one catalogue.
#[derive(Default)]
pub struct Cursor {
    videos: Cache<VideoGroup>,
    cues: Cache<CueGroup>,
    shots: ShotCursor,
}

impl Catalogue {
    /// The text is that of the captions which the token shards of this `prefix` come from: another file of
    /// captions may hold what that one masks.
    pub fn open(generation: &Generation, manifest: Option<&Manifest>, prefix: Option<&str>) -> Result<Self> {
        let open = |name: &str| SharedFile::open_if_present(&generation.path(name));
        let videos = open(layout::VIDEOS_TABLE)?.map(Lazy::new);
        let shots = open(layout::SHOTS_TABLE)?.map(Lazy::new);
        let stem = prefix.and_then(|prefix| prefix.split('.').next()).unwrap_or(layout::CAPTIONS_STEM);
        if stem == layout::CAPTIONS_STEM
            && videos.is_some()
            && let Some(cues) = open(layout::CUES_TABLE)?
        {
            return Ok(Self { videos, shots, text: Some(Text::Table(Lazy::new(cues))) });
        }
        // A refused build of format 1 could leave other captions there than those that were published.
        let name = format!("{stem}.pkl");
        let published = manifest.and_then(|manifest| manifest.files.get(std::path::Path::new(&name)));
        let pickle = open(&name)?.filter(|file| published.is_none_or(|published| published.bytes == file.bytes()));
        Ok(Self { videos, shots, text: pickle.map(|file| Text::Pickle(Lazy::new(file))) })
    }

    pub fn has_text(&self) -> bool {
        self.text.is_some()
    }

    /// Those of `videos.parquet`; none without that file.
    pub fn columns(&self) -> Result<&[Column]> {
        Ok(self.index()?.map_or(&[], |index| &index.columns))
    }

    /// A value for each of [`Self::columns`]; `None` if the table does not have the video.
    pub fn row(&self, id: &str, cursor: &mut Cursor) -> Result<Option<Vec<Value>>> {
        let Some(index) = self.index()? else { return Ok(None) };
        let Some(row) = index.row_of(id) else { return Ok(None) };
        let (group, place) = index.reader.group_of(row, &mut cursor.videos, |group| index.read_group(group))?;
        Ok(Some(group.row(place)))
    }

    /// The published cues of the video that has this id; none if there is no such text.
    pub fn cues(&self, id: &str, cursor: &mut Cursor) -> Result<Vec<Cue>> {
        Ok(self.captions(id, cursor)?.cues)
    }

    /// The same, with their kind.
    pub fn captions(&self, id: &str, cursor: &mut Cursor) -> Result<Captions> {
        let mut captions = Captions::default();
        match (&self.text, self.index()?) {
            (Some(Text::Table(table)), Some(index)) => {
                let table = table.get(Reader::open)?;
                for row in index.row_of(id).map_or(0..0, |row| index.cues_of(row)) {
                    let (group, place) = table.group_of(row, &mut cursor.cues, CueGroup::read)?;
                    captions.cues.push(group.cue(place, id).ok_or_else(|| table.does_not_fit())?);
                    captions.kind = group.kind(place);
                }
            }
            (Some(Text::Pickle(pickle)), _) => {
                if let Some(place) = pickle.get(index_pickle)?.get(&Key::of(id)) {
                    captions = read_pickled(&pickle.file, place)?;
                }
            }
            _ => {}
        }
        Ok(captions)
    }

    /// None for a video whose pictures have not been analysed.
    pub fn shots(&self, id: &str, cursor: &mut Cursor) -> Result<Vec<Shot>> {
        self.shots.as_ref().map_or(Ok(Vec::new()), |shots| shots.get(ShotTable::new)?.get(id, &mut cursor.shots))
    }

    fn index(&self) -> Result<Option<&VideoIndex>> {
        self.videos.as_ref().map(|videos| videos.get(|file| VideoIndex::new(Reader::open(file)?))).transpose()
    }
}

fn index_pickle(file: &SharedFile) -> Result<HashMap<Key, Pickled>> {
    let mut atoms = Atoms::of_captions(file.clone())?;
    let mut places = HashMap::new();
    while let Some((id, json)) = atoms.next_captions()? {
        places.entry(Key::of(&id)).or_insert(Pickled { offset: atoms.latest_text_offset(), bytes: json.len() });
    }
    Ok(places)
}

fn read_pickled(file: &SharedFile, place: &Pickled) -> Result<Captions> {
    #[derive(Deserialize)]
    struct Columns {
        start: Vec<f64>,
        end: Vec<Option<f64>>,
        text: Vec<String>,
        #[serde(default)]
        kind: Kind,
    }
    let json = file.read_at(place.offset, place.bytes).or_cannot("read", file.path())?;
    let Columns { start, end, text, kind } = serde_json::from_slice(&json).map_err(|error| {
        Error::invalid(file.path(), format!("has a record that is not deduplicated cues ({error}); make it again"))
    })?;
    let ends = end.into_iter().map(|end| end.unwrap_or(f64::INFINITY));
    let cues = start.into_iter().zip(ends).zip(text).map(|((start, end), text)| Cue { start, end, text });
    Ok(Captions { kind, cues: cues.collect() })
}

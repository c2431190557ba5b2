//! `videos.parquet`: a row for each video, with our columns and then the user's.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::reader::RowGroupReader;
use rayon::prelude::*;
use serde_json::{Map, Value, json};

use super::column::read_values;
use super::{Column, Kind, Reader, Writer};
use crate::store::Video;
use crate::{Checksum, Key, Result, SharedFile};

/// Reading one video's row decodes a whole group.
const GROUP_ROWS: usize = 1024;
/// Columns that exports have beside those of this table.
const EXPORTED: [&str; 6] = ["rows_per_second", "features", "times", "tokens", "texts", "text_times"];

/// A column that the store's own fields fill.
struct Own {
    name: &'static str,
    kind: Kind,
    value: fn(&Video) -> Value,
}

const BEFORE_FACTS: [Own; 2] = [
    Own { name: "id", kind: Kind::Text, value: |video| json!(video.id) },
    Own { name: "source", kind: Kind::Text, value: |video| json!(video.source) },
];
const AFTER_FACTS: [Own; 6] = [
    Own { name: "duplicate_of", kind: Kind::Text, value: |video| json!(video.duplicate_of) },
    Own { name: "rows", kind: Kind::Int, value: |video| json!(video.rows) },
    Own { name: "cues", kind: Kind::Int, value: |video| json!(published_cues(video)) },
    Own { name: "split", kind: Kind::Text, value: |video| json!(video.place.map(|place| place.split)) },
    Own { name: "left_out", kind: Kind::Text, value: |video| json!(video.left_out) },
    Own { name: "failure", kind: Kind::Text, value: |video| json!(video.failure) },
];

fn published_cues(video: &Video) -> usize {
    match (&video.text, &video.curation) {
        _ if !video.has_published_text() => 0,
        (_, Some(curation)) => curation.cues,
        (text, None) => text.as_ref().map_or(0, |text| text.stats.cues),
    }
}

/// What a column of the user's is called beside ours. Some readers ignore letter case.
pub fn users_name(name: &str, facts: &[Column]) -> String {
    let own = BEFORE_FACTS.iter().chain(&AFTER_FACTS).map(|own| own.name);
    let mut taken = own.chain(EXPORTED).chain(facts.iter().map(|column| &*column.name));
    if taken.any(|taken| taken.eq_ignore_ascii_case(name)) { format!("metadata_{name}") } else { name.to_owned() }
}

/// The table that is to be written.
pub struct VideoTable<'a> {
    /// In the order of the rows.
    pub videos: &'a [&'a Video],
    /// The columns of the per-video stages.
    pub facts: &'a [Column],
    /// A video's own columns, as they may be published.
    pub users_columns: &'a (dyn Fn(&Video) -> Map<String, Value> + Sync),
}

impl VideoTable<'_> {
    pub fn write(&self, path: &Path) -> Result<Checksum> {
        let users = self.find_users_columns();
        let own = |own: &Own| Column::new(own.name, own.kind);
        let renamed = users.iter().map(|column| Column::new(&users_name(&column.name, self.facts), column.kind));
        let mut columns: Vec<Column> = BEFORE_FACTS.iter().map(own).collect();
        columns.extend_from_slice(self.facts);
        columns.extend(AFTER_FACTS.iter().map(own));
        columns.extend(renamed);

        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::None);
        let mut writer = Writer::create(path, columns.iter().map(Column::field).collect(), properties)?;
        for videos in self.videos.chunks(GROUP_ROWS) {
            let rows: Vec<Vec<Value>> = videos.par_iter().map(|video| self.row(video, &users)).collect();
            writer.write_group(|group| {
                let mut placed = columns.iter().enumerate();
                placed.try_for_each(|(place, column)| column.write(group, rows.iter().map(|row| &row[place])))
            })?;
        }
        writer.commit()
    }

    /// In the order of their first appearance, each of a kind that holds all its values.
    fn find_users_columns(&self) -> Vec<Column> {
        let mut places = HashMap::new();
        let mut found: Vec<(String, Option<Kind>)> = Vec::new();
        for videos in self.videos.chunks(GROUP_ROWS) {
            let rows: Vec<_> = videos.par_iter().map(|video| (self.users_columns)(video)).collect();
            for (name, value) in rows.into_iter().flatten() {
                let place = *places.entry(name).or_insert_with_key(|name: &String| {
                    found.push((name.clone(), None));
                    found.len() - 1
                });
                let (_, kind) = &mut found[place];
                *kind = kind.iter().copied().chain(Kind::of(&value)).reduce(Kind::joined);
            }
        }
        found.into_iter().map(|(name, kind)| Column { name, kind: kind.unwrap_or(Kind::Text) }).collect()
    }

    fn row(&self, video: &Video, users: &[Column]) -> Vec<Value> {
        let pick = |mut values: Map<String, Value>, columns: &[Column]| -> Vec<Value> {
            columns.iter().map(|column| values.swap_remove(&column.name).unwrap_or_default()).collect()
        };
        let mut row: Vec<Value> = BEFORE_FACTS.iter().map(|own| (own.value)(video)).collect();
        row.extend(pick(video.facts.to_map(), self.facts));
        row.extend(AFTER_FACTS.iter().map(|own| (own.value)(video)));
        row.extend(pick((self.users_columns)(video), users));
        row
    }
}

/// Shows each row of the table at `path` to `take`, with those of these columns that are there and not null.
pub fn for_each_video(path: &Path, names: &[&str], mut take: impl FnMut(Map<String, Value>)) -> Result<()> {
    let reader = Reader::open(&SharedFile::open(path)?)?;
    let fields = reader.schema().columns().iter().enumerate();
    let columns = fields.filter_map(|(place, field)| Some((place, Column::of_field(field)?.name)));
    let wanted: Vec<(usize, String)> = columns.filter(|(_, name)| names.contains(&&**name)).collect();
    for number in 0..reader.groups() {
        let mut rows = Vec::new();
        for (place, name) in &wanted {
            let values = reader.read_group(number, |group| read_values(group, *place))?;
            rows.resize_with(values.len(), Map::new);
            for (row, value) in rows.iter_mut().zip(values).filter(|(_, value)| !value.is_null()) {
                row.insert(name.clone(), value);
            }
        }
        rows.into_iter().for_each(&mut take);
    }
    Ok(())
}

/// Where each video's row and cues are.
pub struct VideoIndex {
    pub reader: Reader,
    pub columns: Vec<Column>,
    /// The place of each of those in the file.
    places: Vec<usize>,
    rows: HashMap<Key, usize>,
    /// The first cue of each row, and the number of all cues.
    cue_starts: Vec<usize>,
}

impl VideoIndex {
    pub fn new(reader: Reader) -> Result<Self> {
        let fields = reader.schema().columns().iter().enumerate();
        let (places, columns): (Vec<usize>, Vec<Column>) =
            fields.filter_map(|(place, field)| Some((place, Column::of_field(field)?))).unzip();
        let place_of = |name: &str| {
            let at = columns.iter().position(|column| column.name == name);
            at.map(|at| places[at]).ok_or_else(|| reader.does_not_fit())
        };
        let id_column = place_of("id")?;
        let cues_column = place_of("cues")?;
        let mut rows = HashMap::new();
        let mut cue_starts = vec![0_usize];
        for number in 0..reader.groups() {
            let ids = reader.read_group(number, |group| read_values(group, id_column))?;
            let counts = reader.read_group(number, |group| read_values(group, cues_column))?;
            for (id, count) in ids.iter().zip(counts) {
                let row = cue_starts.len() - 1;
                rows.insert(Key::of(id.as_str().unwrap_or_default()), row);
                cue_starts.push(cue_starts[row].saturating_add(count.as_u64().unwrap_or(0) as usize));
            }
        }
        Ok(Self { reader, columns, places, rows, cue_starts })
    }

    pub fn row_of(&self, id: &str) -> Option<usize> {
        self.rows.get(&Key::of(id)).copied()
    }

    /// The rows of `cues.parquet` that belong to a row of this table.
    pub fn cues_of(&self, row: usize) -> Range<usize> {
        self.cue_starts[row]..self.cue_starts[row + 1]
    }

    pub fn read_group(&self, group: &dyn RowGroupReader) -> Result<VideoGroup, ParquetError> {
        self.places.iter().map(|&place| read_values(group, place)).collect::<Result<_, _>>().map(VideoGroup)
    }
}

/// The values of each column in a row group.
pub struct VideoGroup(Vec<Vec<Value>>);

impl VideoGroup {
    pub fn row(&self, row: usize) -> Vec<Value> {
        self.0.iter().map(|values| values.get(row).cloned().unwrap_or_default()).collect()
    }
}

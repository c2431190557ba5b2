//! `shots.parquet`: a row for each shot.

use std::collections::HashMap;
use std::iter::repeat_n;
use std::ops::Range;
use std::path::Path;

use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::reader::RowGroupReader;
use parquet::schema::parser::parse_message_type;

use super::column::{Decoded, to_string};
use super::{Cache, Reader, Writer};
use crate::{Checksum, Key, Result, SharedFile};

const SCHEMA: &str = "message shots {
    required binary id (STRING); required double start; required double end; required double motion;
}";
/// Reading one video's shots decodes a whole group.
const GROUP_ROWS: usize = 8192;

/// Times are in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shot {
    pub start: f64,
    pub end: f64,
    pub motion: f64,
}

pub struct ShotsWriter {
    writer: Writer,
    ids: Vec<ByteArray>,
    shots: Vec<Shot>,
}

impl ShotsWriter {
    pub fn create(path: &Path) -> Result<Self> {
        let fields = parse_message_type(SCHEMA).expect("a valid schema").get_fields().to_vec();
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_dictionary_enabled(false)
            .set_column_dictionary_enabled("id".into(), true);
        Ok(Self { writer: Writer::create(path, fields, properties)?, ids: Vec::new(), shots: Vec::new() })
    }

    /// Adds all of one video's.
    pub fn append(&mut self, id: &str, shots: &[Shot]) -> Result<()> {
        self.ids.extend(repeat_n(id.into(), shots.len()));
        self.shots.extend(shots);
        if self.ids.len() >= GROUP_ROWS { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let ids = std::mem::take(&mut self.ids);
        let shots = std::mem::take(&mut self.shots);
        let columns: [fn(&Shot) -> f64; 3] = [|shot| shot.start, |shot| shot.end, |shot| shot.motion];
        self.writer.write_group(|group| {
            group.write::<ByteArrayType>(&ids, None, None)?;
            let mut values = columns.iter().map(|value| Vec::from_iter(shots.iter().map(value)));
            values.try_for_each(|values| group.write::<DoubleType>(&values, None, None))
        })
    }

    pub fn commit(mut self) -> Result<Checksum> {
        if !self.ids.is_empty() {
            self.flush()?;
        }
        self.writer.commit()
    }
}

pub struct ShotTable {
    reader: Reader,
    /// Each video's, which are all in one group.
    rows: HashMap<Key, Range<usize>>,
}

/// The row group that was read last.
#[derive(Default)]
pub struct ShotCursor(Cache<Vec<Shot>>);

impl ShotTable {
    /// `None` if there is no such file.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        SharedFile::open_if_present(path)?.as_ref().map(Self::new).transpose()
    }

    pub fn new(file: &SharedFile) -> Result<Self> {
        let reader = Reader::open(file)?;
        let mut rows = HashMap::new();
        let mut next = 0;
        for number in 0..reader.groups() {
            let ids = reader.read_group(number, |group| Decoded::<ByteArrayType>::read(group, 0))?.values;
            for same in ids.chunk_by(|a, b| a == b) {
                rows.insert(Key::of(&to_string(&same[0])), next..next + same.len());
                next += same.len();
            }
        }
        Ok(Self { reader, rows })
    }

    /// None for a video that has not been analysed.
    pub fn get(&self, id: &str, cursor: &mut ShotCursor) -> Result<Vec<Shot>> {
        let Some(rows) = self.rows.get(&Key::of(id)) else { return Ok(Vec::new()) };
        let (shots, first) = self.reader.group_of(rows.start, &mut cursor.0, read_group)?;
        shots.get(first..first + rows.len()).map(Vec::from).ok_or_else(|| self.reader.does_not_fit())
    }

    /// Shows every shot to `take`.
    pub fn for_each(&self, mut take: impl FnMut(Shot)) -> Result<()> {
        for number in 0..self.reader.groups() {
            self.reader.read_group(number, read_group)?.into_iter().for_each(&mut take);
        }
        Ok(())
    }
}

fn read_group(group: &dyn RowGroupReader) -> Result<Vec<Shot>, ParquetError> {
    let column = |place| Decoded::<DoubleType>::read(group, place).map(|column| column.values.into_iter());
    let rows = column(1)?.zip(column(2)?).zip(column(3)?);
    Ok(rows.map(|((start, end), motion)| Shot { start, end, motion }).collect())
}

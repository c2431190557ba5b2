//! `cues.parquet`: a row for each cue of the published captions.

use std::iter::repeat_n;
use std::path::Path;

use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::reader::RowGroupReader;
use parquet::schema::parser::parse_message_type;

use super::Writer;
use super::column::{Decoded, to_string};
use crate::{Checksum, Cue, Kind, Result};

const SCHEMA: &str = "message cues {
    required binary id (STRING); required double start; optional double end;
    required binary text (STRING); required binary kind (STRING); required binary source (STRING);
}";
/// Reading one video's text decodes a whole group.
const GROUP_ROWS: usize = 4096;

/// One video's rows.
pub struct CueRows<'a> {
    pub id: &'a str,
    /// The caption file, or the speech model.
    pub source: &'a str,
    pub kind: Kind,
    pub cues: Vec<Cue>,
}

pub struct CuesWriter {
    writer: Writer,
    waiting: Waiting,
}

#[derive(Default)]
struct Waiting {
    ids: Vec<ByteArray>,
    starts: Vec<f64>,
    ends: Vec<f64>,
    texts: Vec<ByteArray>,
    kinds: Vec<ByteArray>,
    sources: Vec<ByteArray>,
}

impl CuesWriter {
    pub fn create(path: &Path) -> Result<Self> {
        let fields = parse_message_type(SCHEMA).expect("a valid schema").get_fields().to_vec();
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::None);
        for varied in ["start", "end", "text"] {
            properties = properties.set_column_dictionary_enabled(varied.into(), false);
        }
        Ok(Self { writer: Writer::create(path, fields, properties)?, waiting: Waiting::default() })
    }

    pub fn append(&mut self, CueRows { id, source, kind, cues }: CueRows) -> Result<()> {
        let waiting = &mut self.waiting;
        waiting.ids.extend(repeat_n(id.into(), cues.len()));
        waiting.kinds.extend(repeat_n(kind.name().into(), cues.len()));
        waiting.sources.extend(repeat_n(source.into(), cues.len()));
        for Cue { start, end, text } in cues {
            waiting.starts.push(start);
            waiting.ends.push(end);
            waiting.texts.push(text.into_bytes().into());
        }
        if waiting.ids.len() >= GROUP_ROWS { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let Waiting { ids, starts, mut ends, texts, kinds, sources } = std::mem::take(&mut self.waiting);
        let has_end: Vec<i16> = ends.iter().map(|end| end.is_finite().into()).collect();
        ends.retain(|end| end.is_finite());
        self.writer.write_group(|group| {
            group.write::<ByteArrayType>(&ids, None, None)?;
            group.write::<DoubleType>(&starts, None, None)?;
            group.write::<DoubleType>(&ends, Some(&has_end), None)?;
            group.write::<ByteArrayType>(&texts, None, None)?;
            group.write::<ByteArrayType>(&kinds, None, None)?;
            group.write::<ByteArrayType>(&sources, None, None)
        })
    }

    pub fn commit(mut self) -> Result<Checksum> {
        if !self.waiting.ids.is_empty() {
            self.flush()?;
        }
        self.writer.commit()
    }
}

/// A row group, which holds whole videos.
pub struct CueGroup {
    ids: Vec<ByteArray>,
    starts: Vec<f64>,
    ends: Vec<f64>,
    texts: Vec<ByteArray>,
    kinds: Vec<ByteArray>,
}

impl CueGroup {
    pub fn read(group: &dyn RowGroupReader) -> Result<Self, ParquetError> {
        Ok(Self {
            ids: Decoded::<ByteArrayType>::read(group, 0)?.values,
            starts: Decoded::<DoubleType>::read(group, 1)?.values,
            ends: Decoded::<DoubleType>::read(group, 2)?.filled_with(f64::INFINITY),
            texts: Decoded::<ByteArrayType>::read(group, 3)?.values,
            kinds: Decoded::<ByteArrayType>::read(group, 4)?.values,
        })
    }

    pub fn kind(&self, row: usize) -> Kind {
        self.kinds.get(row).and_then(|name| Kind::named(name.as_utf8().ok()?)).unwrap_or_default()
    }

    /// `None` unless the row is a cue of this video.
    pub fn cue(&self, row: usize, id: &str) -> Option<Cue> {
        self.ids.get(row).filter(|found| found.data() == id.as_bytes())?;
        Some(Cue { start: *self.starts.get(row)?, end: *self.ends.get(row)?, text: to_string(self.texts.get(row)?) })
    }
}

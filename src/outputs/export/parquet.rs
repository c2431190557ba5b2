//! Parquet files with a row for each video: its arrays as lists of lists, its texts, and its row of `videos.parquet`.

use std::iter::repeat_n;
use std::path::{Path, PathBuf};

use half::f16;
use half::slice::HalfFloatSliceExt;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, FloatType, Int32Type};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::{ColumnPath, TypePtr};
use reelpack_dataset::npy::Dtype;
use reelpack_dataset::tables::{Column, Kind, RowGroup, Writer};
use reelpack_dataset::{Cue, Cursor, Video};
use serde_json::Value;

use super::format::{self, Description, Format, Options, Videos};
use crate::{Error, Result};

/// What a streaming reader has to hold at a time.
const ROW_GROUP_BYTES: u64 = 16 << 20;

pub struct Parquet;

impl Format for Parquet {
    fn name(&self) -> &'static str {
        "parquet"
    }

    fn description(&self) -> &'static str {
        "Features, text and metadata as SPLIT-00000.parquet and so on"
    }

    fn write(&self, splits: &[Videos], folder: &Path, options: &Options) -> Result<Vec<PathBuf>> {
        let mut row_types =
            splits.iter().flat_map(|videos| videos.dataset.videos().next()).map(|video| video.features.row_type);
        if let Some(other) = row_types.find(|row_type| !matches!(row_type.dtype, Dtype::F16 | Dtype::F32)) {
            return Err(Error::Usage(format!("features that are {other} have no Parquet export; use webdataset")));
        }
        format::write_parts(splits, folder, "parquet", options, write_file)
    }

    fn is_part(&self, name: &str) -> bool {
        format::is_part(name, "parquet")
    }
}

fn write_file(videos: &Videos, path: &Path) -> Result<()> {
    let columns = videos.columns()?;
    let has_text = videos.dataset.catalogue().has_text();
    let mut writer = Writer::create(path, fields(has_text, columns), properties())?;
    let mut cursor = Cursor::default();
    for part in videos.parts(ROW_GROUP_BYTES) {
        let mut arrays = Vec::new();
        let mut cues = Vec::new();
        let mut rows = Vec::new();
        part.for_each(|video| {
            let Description { cues: own, values } = videos.describe(video.id, &mut cursor)?;
            arrays.push(video);
            cues.extend(own);
            rows.push(values);
            Ok(())
        })?;
        writer.write_group(|group| {
            write_arrays(group, &arrays, videos.dataset.rows_per_second())?;
            if has_text {
                write_text(group, cues)?;
            }
            let mut placed = columns.iter().enumerate();
            placed.try_for_each(|(place, column)| column.write(group, rows.iter().map(|row| &row[place])))
        })?;
    }
    writer.commit()?;
    Ok(())
}

fn texts_column() -> Column {
    Column::new("texts", Kind::Texts)
}

fn fields(has_text: bool, columns: &[Column]) -> Vec<TypePtr> {
    let parse = |field: String| {
        parse_message_type(&format!("message m {{ {field} }}")).expect("a valid field").get_fields()[0].clone()
    };
    let lists = |name, kind| {
        parse(format!(
            "required group {name} (LIST) {{ repeated group list {{
                required group element (LIST) {{ repeated group list {{ required {kind} element; }} }}
            }} }}"
        ))
    };
    let mut fields = vec![
        parse("required binary id (STRING);".into()),
        parse("required double rows_per_second;".into()),
        lists("features", "float"),
        lists("times", "float"),
        lists("tokens", "int32"),
    ];
    if has_text {
        fields.extend([lists("text_times", "double"), texts_column().field()]);
    }
    fields.extend(columns.iter().map(Column::field));
    fields
}

fn properties() -> WriterPropertiesBuilder {
    let path = |parts: &[&str]| ColumnPath::new(parts.iter().map(|&part| part.to_owned()).collect());
    let features = path(&["features", "list", "element", "list", "element"]);
    WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_statistics_enabled(EnabledStatistics::None)
        .set_column_dictionary_enabled(path(&["texts", "list", "element"]), false)
        .set_column_dictionary_enabled(path(&["text_times", "list", "element", "list", "element"]), false)
        // Widening fp16 leaves two bytes of each value nearly zero, which split streams let zstd take out again.
        .set_column_dictionary_enabled(features.clone(), false)
        .set_column_encoding(features, Encoding::BYTE_STREAM_SPLIT)
}

/// One cell of a column of lists of lists.
struct Lists<T> {
    values: Vec<T>,
    /// Of each inner list.
    lengths: Vec<usize>,
}

fn write_arrays(group: &mut RowGroup, videos: &[Video], rows_per_second: f64) -> Result<(), ParquetError> {
    let features = |video: &Video| {
        let rows = video.features;
        let values = match rows.row_type.dtype {
            Dtype::F16 => rows.as_slice::<f16>().to_f32_vec(),
            _ => rows.as_slice().to_vec(),
        };
        Lists { values, lengths: vec![rows.row_type.shape.iter().product(); rows.len] }
    };
    let times = |video: &Video| Lists { values: video.times.concat(), lengths: vec![2; video.times.len()] };
    let tokens = |video: &Video| {
        let lengths = video.whole_cues().map(|[row, tail]| row.len() + tail.len()).collect();
        Lists { values: video.text().collect(), lengths }
    };
    let ids: Vec<ByteArray> = videos.iter().map(|video| video.id.into()).collect();
    group.write::<ByteArrayType>(&ids, None, None)?;
    group.write::<DoubleType>(&vec![rows_per_second; videos.len()], None, None)?;
    write_lists::<FloatType>(group, videos.iter().map(features))?;
    write_lists::<FloatType>(group, videos.iter().map(times))?;
    write_lists::<Int32Type>(group, videos.iter().map(tokens))
}

fn write_text(group: &mut RowGroup, videos: Vec<Vec<Cue>>) -> Result<(), ParquetError> {
    let times = |cues: &Vec<Cue>| {
        let values = cues.iter().flat_map(|cue| [cue.start, cue.end]).collect();
        Lists { values, lengths: vec![2; cues.len()] }
    };
    write_lists::<DoubleType>(group, videos.iter().map(times))?;
    let texts: Vec<Value> = videos.into_iter().map(|cues| cues.into_iter().map(|cue| cue.text).collect()).collect();
    texts_column().write(group, texts.iter())
}

fn write_lists<T: DataType>(
    group: &mut RowGroup,
    cells: impl Iterator<Item = Lists<T::T>>,
) -> Result<(), ParquetError> {
    let mut column = group.0.next_column()?.expect("the schema has it");
    let mut definitions = Vec::new();
    let mut repetitions = Vec::new();
    for Lists { values, lengths } in cells {
        // Parquet's levels: how deep each entry is defined, and at which depth it begins a new list.
        definitions.clear();
        repetitions.clear();
        for (at, &len) in lengths.iter().enumerate() {
            definitions.extend(repeat_n(if len == 0 { 1 } else { 2 }, len.max(1)));
            repetitions.push(i16::from(at > 0));
            repetitions.extend(repeat_n(2, len.saturating_sub(1)));
        }
        definitions.resize(definitions.len().max(1), 0);
        repetitions.resize(definitions.len(), 0);
        column.typed::<T>().write_batch(&values, Some(&definitions), Some(&repetitions))?;
    }
    column.close()
}

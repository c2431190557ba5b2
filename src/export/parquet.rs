//! A Parquet file with a row for each video: `id`, `rows_per_second`, and three lists of lists.

use std::io;
use std::iter::repeat_n;
use std::path::Path;
use std::sync::Arc;

use half::f16;
use half::slice::HalfFloatSliceExt;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::data_type::{ByteArrayType, DataType, DoubleType, FloatType, Int32Type};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::ColumnPath;
use reelpack_dataset::npy::Dtype;
use reelpack_dataset::{NewFile, Video};

use super::Videos;
use crate::{Error, Result};
use reelpack_dataset::IoContext;

/// What a streaming reader has to hold at a time.
const ROW_GROUP_BYTES: u64 = 16 << 20;

pub fn write(videos: &Videos, path: &Path) -> Result<()> {
    let lists = |name, kind| {
        format!(
            "required group {name} (LIST) {{ repeated group list {{
                required group element (LIST) {{ repeated group list {{ required {kind} element; }} }}
            }} }}"
        )
    };
    let columns =
        [("features", "float"), ("times", "float"), ("tokens", "int32")].map(|(name, kind)| lists(name, kind)).concat();
    let schema = parse_message_type(&format!(
        "message video {{ required binary id (STRING); required double rows_per_second; {columns} }}"
    ))
    .expect("a valid schema");
    // Widening fp16 leaves two bytes of each value nearly zero, which split streams let zstd take out again.
    let features = ColumnPath::new(["features", "list", "element", "list", "element"].map(String::from).into());
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_statistics_enabled(EnabledStatistics::None)
        .set_column_dictionary_enabled(features.clone(), false)
        .set_column_encoding(features, Encoding::BYTE_STREAM_SPLIT);
    let failed = |error| match error {
        ParquetError::External(cause) => cause.downcast::<io::Error>().map_or_else(io::Error::other, |error| *error),
        other => io::Error::other(other),
    };
    let writer = SerializedFileWriter::new(NewFile::create(path)?, Arc::new(schema), Arc::new(properties.build()));
    let mut writer = writer.map_err(failed).or_cannot("write", path)?;
    let rate = videos.dataset.rows_per_second();
    for part in videos.parts(ROW_GROUP_BYTES) {
        let mut group = Vec::new();
        part.for_each(|video| match video.features.row_type.dtype {
            Dtype::F16 | Dtype::F32 => {
                group.push(video);
                Ok(())
            }
            _ => Err(Error::Usage(format!(
                "features that are {} have no Parquet export; use webdataset",
                video.features.row_type
            ))),
        })?;
        writer
            .next_row_group()
            .and_then(|rows| write_group(rows, &group, rate))
            .map_err(failed)
            .or_cannot("write", path)?;
    }
    writer.into_inner().map_err(failed).or_cannot("write", path)?.commit()?;
    Ok(())
}

type Group<'a> = SerializedRowGroupWriter<'a, NewFile>;

fn write_group(mut group: Group, videos: &[Video], rows_per_second: f64) -> Result<(), ParquetError> {
    let mut ids = group.next_column()?.expect("the schema has it");
    ids.typed::<ByteArrayType>().write_batch(
        &videos.iter().map(|video| video.id.into()).collect::<Vec<_>>(),
        None,
        None,
    )?;
    ids.close()?;
    let mut rates = group.next_column()?.expect("the schema has it");
    rates.typed::<DoubleType>().write_batch(&vec![rows_per_second; videos.len()], None, None)?;
    rates.close()?;
    write_lists::<FloatType>(&mut group, videos, |video| {
        let rows = video.features;
        let values = if rows.row_type.dtype == Dtype::F16 {
            rows.as_slice::<f16>().to_f32_vec()
        } else {
            rows.as_slice().to_vec()
        };
        (values, vec![rows.row_type.shape.iter().product(); rows.len])
    })?;
    write_lists::<FloatType>(&mut group, videos, |video| (video.times.concat(), vec![2; video.times.len()]))?;
    write_lists::<Int32Type>(&mut group, videos, |video| {
        (video.text().collect(), (0..video.tokens.len()).map(|cue| video.cue(cue).len()).collect())
    })?;
    group.close().map(drop)
}

/// Writes the next column. `lists` gives a video's values, and the length of each inner list.
fn write_lists<T: DataType>(
    group: &mut Group,
    videos: &[Video],
    lists: impl Fn(Video) -> (Vec<T::T>, Vec<usize>),
) -> Result<(), ParquetError> {
    let mut column = group.next_column()?.expect("the schema has it");
    let (mut definitions, mut repetitions) = (Vec::new(), Vec::new());
    for &video in videos {
        let (values, lengths) = lists(video);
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

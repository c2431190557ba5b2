//! A Parquet table of cues.

use std::fs::File;
use std::path::Path;

use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;
use reelpack_dataset::table::{columns, seconds, storable};

use super::table::{RowSink, typed_row};
use crate::{Error, Result, panics};
use reelpack_dataset::IoContext;

pub fn rows(path: &Path, take: &mut RowSink) -> Result<()> {
    // The library panics on some kinds of damage.
    panics::catch(|| read(path, take)).unwrap_or_else(|_| Err(Error::invalid(path, "is damaged; write it again")))
}

fn read(path: &Path, take: &mut RowSink) -> Result<()> {
    let invalid = |error: ParquetError| {
        Error::invalid(path, format!("{error}; write it again, compressed with snappy, gzip or zstd"))
    };
    let reader = SerializedFileReader::new(File::open(path).or_cannot("open", path)?).map_err(invalid)?;
    let schema = reader.metadata().file_metadata().schema();
    let fields = schema.get_fields();
    let plain_column = |place: Option<usize>| Some(fields[place?].clone()).filter(|field| field.is_primitive());
    let Some(wanted) = columns(fields.iter().map(|field| field.name())).map(plain_column).into_iter().collect() else {
        return Err(Error::invalid(
            path,
            "lacks one of the columns video_id, start, end and text; give a row for each cue",
        ));
    };
    let projection = Type::group_type_builder(schema.name()).with_fields(wanted).build().map_err(invalid)?;
    for (number, row) in (1_usize..).zip(reader.get_row_iter(Some(projection)).map_err(invalid)?) {
        let values = row.map_err(invalid)?.into_columns().try_into().expect("four columns were asked for");
        let [id, start, end, text] = <[_; 4]>::map(values, |(_, value)| value);
        let id = as_text(id);
        take(id.trim(), typed_row(|| format!("row {number}"), id.trim(), [start, end].map(as_seconds), as_text(text)))?;
    }
    Ok(())
}

fn as_text(value: Field) -> String {
    match value {
        Field::Str(text) => text,
        Field::Null => String::new(),
        Field::Bytes(bytes) => String::from_utf8_lossy(bytes.data()).into_owned(),
        other => other.to_string(),
    }
}

fn as_seconds(value: Field) -> Option<f64> {
    match value {
        Field::Double(seconds) => storable(seconds),
        // Through its digits, so that the `f32` 7.09 stays 7.09.
        other => seconds(&as_text(other)),
    }
}

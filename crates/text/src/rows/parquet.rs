//! The rows of a Parquet file, each with its number.

use std::path::Path;

use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::{Type, TypePtr};
use reelpack_dataset::SharedFile;
use reelpack_runtime::{Error, Result, panics};
use serde_json::Value;

/// The key that Reelpack's own tables have in their key-value metadata.
const OUR_MARK: &str = "reelpack";

pub struct Table<'a> {
    path: &'a Path,
    reader: SerializedFileReader<SharedFile>,
}

impl<'a> Table<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let file = SharedFile::open(path)?;
        let reader = without_panics(path, || SerializedFileReader::new(file).map_err(|error| invalid(path, error)))?;
        Ok(Self { path, reader })
    }

    pub fn is_ours(&self) -> bool {
        let entries = self.reader.metadata().file_metadata().key_value_metadata();
        entries.into_iter().flatten().any(|entry| entry.key == OUR_MARK)
    }

    fn schema(&self) -> &Type {
        self.reader.metadata().file_metadata().schema()
    }

    pub fn columns(&self) -> &[TypePtr] {
        self.schema().get_fields()
    }

    /// Gives each row's values in these `columns`, in that order. The others are not read.
    pub fn for_each(&self, columns: Vec<TypePtr>, mut take: impl FnMut(u64, Vec<Field>) -> Result<()>) -> Result<()> {
        let invalid = |error| invalid(self.path, error);
        without_panics(self.path, || {
            let projection = Type::group_type_builder(self.schema().name()).with_fields(columns).build();
            let rows = self.reader.get_row_iter(Some(projection.map_err(invalid)?)).map_err(invalid)?;
            for (number, row) in (1..).zip(rows) {
                let named_values = row.map_err(invalid)?.into_columns();
                take(number, named_values.into_iter().map(|(_, value)| value).collect())?;
            }
            Ok(())
        })
    }
}

/// The library panics on some kinds of damage.
fn without_panics<T>(path: &Path, read: impl FnOnce() -> Result<T>) -> Result<T> {
    panics::catch(read).unwrap_or_else(|_| Err(Error::invalid(path, "is damaged; write it again")))
}

fn invalid(path: &Path, error: ParquetError) -> Error {
    Error::invalid(path, format!("{error}; write it again, compressed with snappy, gzip or zstd"))
}

/// Empty for a null.
pub fn as_text(value: Field) -> String {
    match value {
        Field::Str(text) => text,
        Field::Null => String::new(),
        Field::Bytes(bytes) => String::from_utf8_lossy(bytes.data()).into_owned(),
        other => other.to_string(),
    }
}

/// Dates and times become texts. Bytes that are no text, such as a picture's, become null.
pub fn to_value(field: &Field) -> Value {
    match field {
        Field::Null => Value::Null,
        Field::Bool(value) => (*value).into(),
        Field::Long(number) => (*number).into(),
        Field::Double(number) => (*number).into(),
        Field::Str(text) => text.as_str().into(),
        Field::Bytes(bytes) => str::from_utf8(bytes.data()).ok().into(),
        Field::Group(row) => row.get_column_iter().map(|(name, field)| (name, to_value(field))).collect(),
        Field::ListInternal(list) => list.elements().iter().map(to_value).collect(),
        Field::MapInternal(map) => {
            map.entries().iter().map(|(key, field)| (as_text(key.clone()), to_value(field))).collect()
        }
        Field::Float(number) if !number.is_finite() => Value::Null,
        // Other numbers go through their digits, so that the `f32` 7.09 stays 7.09.
        other => {
            let text = other.to_string();
            text.parse().map_or(Value::String(text), Value::Number)
        }
    }
}

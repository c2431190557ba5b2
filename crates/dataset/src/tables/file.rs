//! A Parquet file of ours, a row group at a time.

use std::io::{self, BufReader};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterPropertiesBuilder;
use parquet::file::reader::{ChunkReader, FileReader, Length, RowGroupReader, SerializedFileReader};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use crate::{Checksum, Error, IoContext, NewFile, Result, SharedFile};

/// The key by which a folder's scan knows a file for our own output, and not for captions.
const MARK: &str = "reelpack";

pub struct Writer {
    inner: SerializedFileWriter<NewFile>,
    path: PathBuf,
}

/// Takes the columns in the order of the schema.
pub struct RowGroup<'a>(pub SerializedRowGroupWriter<'a, NewFile>);

impl RowGroup<'_> {
    /// Writes the next column. The levels are Parquet's: how deep each entry is defined, and at which depth it
    /// begins a new list.
    pub fn write<T: DataType>(
        &mut self,
        values: &[T::T],
        definitions: Option<&[i16]>,
        repetitions: Option<&[i16]>,
    ) -> Result<(), ParquetError> {
        let mut column = self.0.next_column()?.expect("the schema has it");
        column.typed::<T>().write_batch(values, definitions, repetitions)?;
        column.close()
    }
}

impl Writer {
    pub fn create(path: &Path, fields: Vec<TypePtr>, properties: WriterPropertiesBuilder) -> Result<Self> {
        let schema = Type::group_type_builder("schema").with_fields(fields).build().expect("a valid schema");
        let mark = KeyValue::new(MARK.into(), crate::json::FORMAT_VERSION.to_string());
        let properties = properties.set_key_value_metadata(Some(vec![mark])).build();
        let inner = SerializedFileWriter::new(NewFile::create(path)?, Arc::new(schema), Arc::new(properties));
        Ok(Self { inner: inner.map_err(to_io).or_cannot("write", path)?, path: path.to_owned() })
    }

    pub fn write_group(&mut self, fill: impl FnOnce(&mut RowGroup) -> Result<(), ParquetError>) -> Result<()> {
        let written = self.inner.next_row_group().and_then(|group| {
            let mut group = RowGroup(group);
            fill(&mut group)?;
            group.0.close()
        });
        written.map(drop).map_err(to_io).or_cannot("write", &self.path)
    }

    pub fn commit(self) -> Result<Checksum> {
        self.inner.into_inner().map_err(to_io).or_cannot("write", &self.path)?.commit()
    }
}

/// So that a full disk is called one.
fn to_io(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast::<io::Error>().map_or_else(io::Error::other, |error| *error),
        other => io::Error::other(other),
    }
}

pub struct Reader {
    inner: SerializedFileReader<SharedFile>,
    path: PathBuf,
    /// The first row of each group, and the number of all rows.
    starts: Vec<usize>,
}

impl Reader {
    pub fn open(file: &SharedFile) -> Result<Self> {
        let inner = guarded(file.path(), || SerializedFileReader::new(file.clone()))?;
        let mut starts = vec![0_usize];
        for group in inner.metadata().row_groups() {
            starts.push(starts[starts.len() - 1].saturating_add(group.num_rows() as usize));
        }
        Ok(Self { inner, path: file.path().to_owned(), starts })
    }

    pub fn schema(&self) -> &SchemaDescriptor {
        self.inner.metadata().file_metadata().schema_descr()
    }

    pub fn groups(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn read_group<G>(
        &self,
        number: usize,
        read: impl FnOnce(&dyn RowGroupReader) -> Result<G, ParquetError>,
    ) -> Result<G> {
        guarded(&self.path, || read(&*self.inner.get_row_group(number)?))
    }

    /// The group that has this row, and the row's place in it. It is read unless the `cache` has it.
    pub fn group_of<'a, G>(
        &self,
        row: usize,
        cache: &'a mut Cache<G>,
        read: impl FnOnce(&dyn RowGroupReader) -> Result<G, ParquetError>,
    ) -> Result<(&'a G, usize)> {
        let number = self.starts.partition_point(|&start| start <= row) - 1;
        if number == self.groups() {
            return Err(self.does_not_fit());
        }
        if cache.group.is_none() || cache.number != number {
            *cache = Cache { number, group: Some(self.read_group(number, read)?) };
        }
        Ok((cache.group.as_ref().expect("it was just read"), row - self.starts[number]))
    }

    pub fn does_not_fit(&self) -> Error {
        Error::invalid(&self.path, "does not fit the dataset's other files; run `reelpack build` again")
    }
}

/// The row group that was read last.
pub struct Cache<G> {
    number: usize,
    group: Option<G>,
}

impl<G> Default for Cache<G> {
    fn default() -> Self {
        Self { number: 0, group: None }
    }
}

/// The library panics on some kinds of damage.
fn guarded<T>(path: &Path, read: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    let cause = match panic::catch_unwind(AssertUnwindSafe(read)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it cannot be decoded".into(),
    };
    Err(Error::invalid(path, format!("is damaged ({cause}); delete it and run `reelpack build` again")))
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.bytes()
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Self>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        // Only the headers of pages are read this way.
        Ok(BufReader::with_capacity(512, self.from(start)))
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<bytes::Bytes, ParquetError> {
        Ok(self.read_at(start, len)?.into())
    }
}

//! A ShardedTensor that is mapped into memory, so that reading an item copies nothing.

use std::fs::File;
use std::path::Path;

use bytemuck::Pod;
use memmap2::{Mmap, UncheckedAdvice};

use crate::npy::RowType;
use crate::sharded::ShardedTensor;
use crate::{Error, IoContext, Result};

pub struct MappedTensor {
    tensor: ShardedTensor,
    map: Mmap,
}

/// Consecutive rows of a tensor.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    pub row_type: &'a RowType,
    pub len: usize,
    /// Aligned for their type.
    pub bytes: &'a [u8],
}

impl<'a> Rows<'a> {
    /// # Panics
    /// If `T` does not divide the rows evenly.
    pub fn as_slice<T: Pod>(self) -> &'a [T] {
        bytemuck::cast_slice(self.bytes)
    }

    /// # Panics
    /// If the range lies outside the rows.
    pub fn slice(self, range: std::ops::Range<usize>) -> Self {
        let size = self.row_type.bytes() as usize;
        Self { len: range.len(), bytes: &self.bytes[range.start * size..range.end * size], ..self }
    }
}

impl MappedTensor {
    /// Checks the header, length and offsets, so that no later read can leave the file.
    pub fn open(path: &Path) -> Result<Self> {
        Self::new(ShardedTensor::open(path)?)
    }

    pub fn new(tensor: ShardedTensor) -> Result<Self> {
        let data = &tensor.data;
        let file = File::open(&data.path).or_cannot("open", &data.path)?;
        // SAFETY: Reelpack replaces shards and never changes one, so what is mapped stays as it is.
        #[allow(unsafe_code)]
        let map = unsafe { Mmap::map(&file) }.or_cannot("map", &data.path)?;
        if map.len() as u64 != data.data_start + data.data_len()
            || !data.data_start.is_multiple_of(data.row_type.dtype.size() as u64)
        {
            return Err(Error::invalid(
                &data.path,
                "changed while it was being opened, or its data is not aligned; open it again, or make it again",
            ));
        }
        Ok(Self { tensor, map })
    }

    /// Gives back the pages that have been read. They come again when they are next touched.
    pub fn release(&self) {
        // SAFETY: the map is read-only and shares a file that never changes, so the same bytes come back.
        #[allow(unsafe_code)]
        let _ = unsafe { self.map.unchecked_advise(UncheckedAdvice::DontNeed) };
    }

    pub fn len(&self) -> usize {
        self.starts().len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn path(&self) -> &Path {
        &self.tensor.data.path
    }

    pub fn starts(&self) -> &[i64] {
        self.tensor.starts()
    }

    /// The rows of all items.
    pub fn data(&self) -> Rows<'_> {
        let data = &self.tensor.data;
        Rows { row_type: &data.row_type, len: data.rows, bytes: &self.map[data.data_start as usize..] }
    }

    /// # Panics
    /// If there is no such item.
    pub fn item(&self, index: usize) -> Rows<'_> {
        self.data().slice(self.starts()[index] as usize..self.starts()[index + 1] as usize)
    }
}

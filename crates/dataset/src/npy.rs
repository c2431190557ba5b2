//! NumPy's `.npy` files, streamed: a header, then rows that are never all in memory.

use std::fmt;
use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use ndarray_npy::npy::header::{Header, Layout};
use serde::{Deserialize, Serialize};

use crate::{Error, IoContext, Result};

/// The little-endian element types of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dtype {
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    Bool,
}

impl Dtype {
    /// In the order of declaration.
    pub const ALL: [Self; 11] = {
        use Dtype::*;
        [F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, Bool]
    };

    /// As NumPy's `dtype.str` has it.
    pub fn descriptor(self) -> &'static str {
        ["<f2", "<f4", "<f8", "|i1", "<i2", "<i4", "<i8", "|u1", "<u2", "<u4", "|b1"][self as usize]
    }

    pub fn from_descriptor(descriptor: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|dtype| dtype.descriptor() == descriptor)
    }

    pub fn size(self) -> usize {
        usize::from(self.descriptor().as_bytes()[2] - b'0')
    }
}

/// What one row of an array is: everything but the first axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowType {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
}

impl RowType {
    pub fn new(dtype: Dtype, shape: &[usize]) -> Self {
        Self { dtype, shape: shape.to_vec() }
    }

    pub fn bytes(&self) -> u64 {
        self.shape.iter().fold(self.dtype.size() as u64, |bytes, &len| bytes.saturating_mul(len as u64))
    }

    /// The header of a file with this many rows.
    pub fn header(&self, rows: usize) -> Vec<u8> {
        let header = Header {
            type_descriptor: format!("'{}'", self.dtype.descriptor()).parse().expect("a Python string"),
            layout: Layout::Standard,
            shape: [&[rows], &self.shape[..]].concat(),
        };
        header.to_bytes().expect("a short header")
    }
}

impl fmt::Display for RowType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} rows of {:?}", self.dtype.descriptor(), self.shape)
    }
}

/// A complete `.npy` file, of which only the header has been read.
#[derive(Clone, Debug)]
pub struct Npy {
    pub path: PathBuf,
    pub row_type: RowType,
    pub rows: usize,
    pub data_start: u64,
}

impl Npy {
    /// Fails unless the file is as long as its header says.
    pub fn open(path: &Path) -> Result<Self> {
        let invalid =
            |problem: &dyn fmt::Display| Error::invalid(path, format!("{problem}; delete it and make it again"));
        let file = File::open(path).or_cannot("open", path)?;
        let len = file.metadata().or_cannot("read", path)?.len();
        let mut reader = BufReader::with_capacity(256, file);
        let header = Header::from_reader(&mut reader)
            .map_err(|error| invalid(&format_args!("is not a NumPy file ({error})")))?;
        let dtype = header.type_descriptor.as_string().and_then(|descriptor| Dtype::from_descriptor(descriptor));
        let (Some(dtype), Some((&rows, shape)), Layout::Standard) = (dtype, header.shape.split_first(), header.layout)
        else {
            let found = &header.type_descriptor;
            return Err(invalid(&format_args!(
                "holds {found} in {:?} order, not rows of little-endian numbers",
                header.layout
            )));
        };
        let data_start = reader.stream_position().or_cannot("read", path)?;
        let npy = Self { path: path.to_owned(), row_type: RowType::new(dtype, shape), rows, data_start };
        let expected = npy.data_len().saturating_add(data_start);
        if len != expected {
            return Err(invalid(&format_args!("has {len} bytes where its header promises {expected}")));
        }
        Ok(npy)
    }

    pub fn data_len(&self) -> u64 {
        self.row_type.bytes().saturating_mul(self.rows as u64)
    }

    /// Shows the data to `take` in pieces as large as `buffer`.
    pub fn stream(&self, buffer: &mut [u8], mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let file = File::open(&self.path).or_cannot("open", &self.path)?;
        for offset in (0..self.data_len()).step_by(buffer.len()) {
            let len = (self.data_len() - offset).min(buffer.len() as u64);
            let piece = &mut buffer[..len as usize];
            file.read_exact_at(piece, self.data_start + offset).or_cannot("read", &self.path)?;
            take(piece)?;
        }
        Ok(())
    }

    /// All the data, as values of the caller's type.
    pub fn read<T: bytemuck::Pod>(&self) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); self.data_len() as usize / size_of::<T>()];
        let mut file = File::open(&self.path).or_cannot("open", &self.path)?;
        let read = file
            .seek_relative(self.data_start as i64)
            .and_then(|()| file.read_exact(bytemuck::cast_slice_mut(&mut values)));
        read.or_cannot("read", &self.path).map(|()| values)
    }
}

//! NumPy's `.npy` files, streamed: a header, then rows that are never all in memory.

use std::fmt;
use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use half::f16;
use half::slice::HalfFloatSliceExt;
use ndarray_npy::npy::header::{Header, Layout};
use serde::{Deserialize, Serialize};

use crate::{Error, IoContext, Result};

/// NumPy itself refuses a longer header.
const MAX_HEADER: usize = 10_000;
/// Brackets in a header: its dict and its shape, and some to spare.
const MAX_BRACKETS: usize = 4;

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

    /// Converts aligned `bytes` of this type into `floats`.
    ///
    /// # Panics
    /// If the type is neither `F16` nor `F32`, or the lengths differ.
    pub fn widen(self, bytes: &[u8], floats: &mut [f32]) {
        match self {
            Self::F16 => bytemuck::cast_slice::<_, f16>(bytes).convert_to_f32_slice(floats),
            Self::F32 => floats.copy_from_slice(bytemuck::cast_slice(bytes)),
            other => panic!("{other:?} does not hold features"),
        }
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

    /// The values in a row of the file at `path`, which must be a vector of fp16 or f32.
    pub fn float_width(&self, path: &Path) -> Result<usize> {
        match (self.dtype, &self.shape[..]) {
            (Dtype::F16 | Dtype::F32, &[width]) if width > 0 => Ok(width),
            _ => Err(Error::invalid(path, format!("holds {self}; this needs features, as rows of fp16 or f32"))),
        }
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
        let (header, data_start) = read_header(BufReader::with_capacity(256, file))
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
        let npy = Self { path: path.to_owned(), row_type: RowType::new(dtype, shape), rows, data_start };
        if rows > 0 && npy.data_len() == 0 {
            return Err(invalid(&"has rows without values"));
        }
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

    /// Some rows of a file that has a [`RowType::float_width`].
    pub fn floats(&self, rows: Range<usize>) -> Result<Vec<f32>> {
        let (dtype, len) = (self.row_type.dtype, rows.len() * self.row_type.float_width(&self.path)?);
        let (mut aligned, mut floats) = (vec![0_u32; (len * dtype.size()).div_ceil(4)], vec![0.0; len]);
        let bytes = &mut bytemuck::cast_slice_mut(&mut aligned)[..len * dtype.size()];
        let offset = self.data_start + rows.start as u64 * self.row_type.bytes();
        File::open(&self.path).and_then(|file| file.read_exact_at(bytes, offset)).or_cannot("read", &self.path)?;
        dtype.widen(bytes, &mut floats);
        Ok(floats)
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

/// Reads a vector of NumPy's fixed-width strings.
pub fn read_strings(path: &Path) -> Result<Vec<String>> {
    let bytes = std::fs::read(path).or_cannot("read", path)?;
    let strings = || {
        let (header, data_start) = read_header(&bytes[..]).ok()?;
        let (kind, len) = header.type_descriptor.as_string()?.split_at_checked(2)?;
        let (data, is_wide) =
            (&bytes[data_start as usize..], [("<U", true), ("|S", false)].iter().find(|k| k.0 == kind)?.1);
        let size = len.parse::<usize>().ok().filter(|&len| len > 0)?.checked_mul(if is_wide { 4 } else { 1 })?;
        let decode = |item: &[u8]| {
            let characters = item.as_chunks().0.iter().map(|&code| char::from_u32(u32::from_le_bytes(code)));
            let text = if is_wide { characters.collect() } else { String::from_utf8(item.to_vec()).ok() };
            text.map(|text: String| text.trim_end_matches('\0').to_owned())
        };
        let is_whole = header.shape == [data.len() / size] && data.len().is_multiple_of(size);
        is_whole.then(|| data.chunks(size).map(decode).collect::<Option<Vec<_>>>())?
    };
    strings().ok_or_else(|| Error::invalid(path, "is not a whole NumPy vector of strings; download it again"))
}

/// The header, and where the data starts.
fn read_header(mut input: impl Read) -> Result<(Header, u64), Box<dyn std::error::Error>> {
    // The library believes any stated length, and its parser takes exponential time over nesting.
    let mut bytes = vec![0; 12];
    input.read_exact(&mut bytes)?;
    let len = match bytes[..] {
        [.., 1, _, low, high, _, _] => 10 + usize::from(u16::from_le_bytes([low, high])),
        _ => 12 + u32::from_le_bytes(*bytes.last_chunk().expect("twelve bytes")) as usize,
    };
    input.take(len.min(MAX_HEADER).saturating_sub(12) as u64).read_to_end(&mut bytes)?;
    let brackets = bytes.iter().skip(10).filter(|byte| b"([{".contains(byte)).count();
    if bytes.starts_with(b"\x93NUMPY") && (len > MAX_HEADER || brackets > MAX_BRACKETS) {
        return Err("its header is too long or too deep".into());
    }
    Ok((Header::from_reader(&mut &bytes[..])?, len as u64))
}

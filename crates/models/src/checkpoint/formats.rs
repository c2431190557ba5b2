//! The table of contents of a PyTorch checkpoint (legacy or zip) or of a safetensors file.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use half::{bf16, f16};
use pytorch_reader::{DType, PytorchReader};
use safetensors::tensor::{Dtype, Metadata};

use super::whole_module;

/// A safetensors file begins with the length of its JSON header, in so many bytes.
const LENGTH_BYTES: usize = 8;
const MAX_SAFETENSORS_HEADER: u64 = 100 << 20;

/// The first bytes of a file, which tell its format.
pub type Head = [u8; LENGTH_BYTES + 1];
type Contents = Result<Vec<StoredTensor>, Box<dyn std::error::Error>>;

/// A tensor that is still in its file.
pub struct StoredTensor {
    pub name: String,
    pub shape: Vec<usize>,
    /// `None` if it holds something else.
    pub float: Option<Float>,
    pub values: Values,
}

pub enum Values {
    /// They lie in the file as they are, one after another.
    At(Place),
    Decoded(Box<dyn Fn() -> io::Result<Vec<u8>> + Send + Sync>),
}

#[derive(Clone)]
pub struct Place {
    file: Arc<File>,
    offset: u64,
}

impl Place {
    pub fn floats(&self, float: Float, first: usize, count: usize) -> io::Result<Vec<f32>> {
        let offset = self.offset + (first * float.bytes()) as u64;
        if matches!(float, Float::F32) && cfg!(target_endian = "little") {
            let mut values = vec![0.0; count];
            return self.file.read_exact_at(bytemuck::cast_slice_mut(&mut values), offset).map(|()| values);
        }
        let mut bytes = vec![0; count * float.bytes()];
        self.file.read_exact_at(&mut bytes, offset).map(|()| float.decode(&bytes))
    }
}

#[derive(Clone, Copy)]
pub enum Float {
    F64,
    F32,
    F16,
    Bf16,
}

impl Float {
    fn bytes(self) -> usize {
        match self {
            Self::F64 => 8,
            Self::F32 => 4,
            Self::F16 | Self::Bf16 => 2,
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Vec<f32> {
        fn each<const N: usize>(bytes: &[u8], to_float: impl Fn([u8; N]) -> f32) -> Vec<f32> {
            let (values, _) = bytes.as_chunks();
            values.iter().copied().map(to_float).collect()
        }
        match self {
            Self::F64 => each(bytes, |value| f64::from_le_bytes(value) as f32),
            Self::F32 => each(bytes, f32::from_le_bytes),
            Self::F16 => each(bytes, |value| f16::from_le_bytes(value).to_f32()),
            Self::Bf16 => each(bytes, |value| bf16::from_le_bytes(value).to_f32()),
        }
    }
}

/// `file` is the one at `path`, and begins with `head`.
pub fn contents(path: &Path, file: File, head: Head) -> Contents {
    if head[LENGTH_BYTES] == b'{' {
        of_safetensors(file)
    } else if head.trim_ascii_start().starts_with(b"<") {
        Err("it is a web page".into())
    } else {
        of_pytorch(path)
    }
}

fn of_pytorch(path: &Path) -> Contents {
    let reader = PytorchReader::new(path).or_else(|error| match whole_module::unwrapped_copy(path) {
        Ok(Some(copy)) => PytorchReader::new(format!("/proc/self/fd/{}", copy.as_raw_fd())),
        _ => Err(error),
    })?;
    let mut tensors = Vec::new();
    for (name, tensor) in reader.into_tensors() {
        let float = match tensor.dtype() {
            DType::F64 => Some(Float::F64),
            DType::F32 => Some(Float::F32),
            DType::F16 => Some(Float::F16),
            DType::BF16 => Some(Float::Bf16),
            _ => None,
        };
        let shape = tensor.shape().to_vec();
        tensors.push(StoredTensor { name, shape, float, values: Values::Decoded(Box::new(move || tensor.read())) });
    }
    Ok(tensors)
}

fn of_safetensors(file: File) -> Contents {
    let mut len = [0; LENGTH_BYTES];
    file.read_exact_at(&mut len, 0)?;
    let mut header = vec![0; u64::from_le_bytes(len).min(MAX_SAFETENSORS_HEADER) as usize];
    file.read_exact_at(&mut header, LENGTH_BYTES as u64)?;
    let metadata: Metadata = serde_json::from_slice(&header)?;
    let data_start = LENGTH_BYTES + header.len();
    if file.metadata()?.len() < (data_start + metadata.data_len()) as u64 {
        return Err("it is cut short".into());
    }

    let file = Arc::new(file);
    let mut tensors = Vec::new();
    for (name, info) in metadata.tensors() {
        let float = match info.dtype {
            Dtype::F64 => Some(Float::F64),
            Dtype::F32 => Some(Float::F32),
            Dtype::F16 => Some(Float::F16),
            Dtype::BF16 => Some(Float::Bf16),
            _ => None,
        };
        // The library has checked that the offsets fit the shape.
        let place = Place { file: file.clone(), offset: (data_start + info.data_offsets.0) as u64 };
        tensors.push(StoredTensor { name, shape: info.shape.clone(), float, values: Values::At(place) });
    }
    Ok(tensors)
}

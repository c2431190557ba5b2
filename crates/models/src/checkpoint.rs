//! Reads tensors by name from a PyTorch checkpoint (legacy or zip) or a safetensors file.

use std::collections::HashMap;
use std::fmt::Display;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use half::{bf16, f16};
use pytorch_reader::{DType, PytorchReader};
use safetensors::tensor::{Dtype, Metadata};

use reelpack_dataset::store::Identity;
use reelpack_runtime::{Error, IoContext, Result};

use crate::whole_module;

pub const STAND_IN_WARNING: &str = "These are STAND-IN weights, not trained ones: the features mean nothing.";

/// `scripts/demo` adds this tensor to the weights that it invents.
const STAND_IN_MARK: &str = "reelpack.stand_in";
const MAX_SAFETENSORS_HEADER: u64 = 100 << 20;

pub struct Checkpoint {
    path: PathBuf,
    tensors: HashMap<String, Entry>,
}

struct Entry {
    shape: Vec<usize>,
    dtype: Option<Float>,
    read: Box<dyn Fn() -> std::io::Result<Vec<u8>> + Send + Sync>,
    was_read: AtomicBool,
}

#[derive(Clone, Copy)]
enum Float {
    F64,
    F32,
    F16,
    Bf16,
}

impl Checkpoint {
    /// Reads only the table of contents, and runs nothing that a pickle names.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).or_cannot("open", path)?;
        let mut head = [0; 9];
        file.read_at(&mut head, 0).or_cannot("read", path)?;
        let entries = match head {
            [.., b'{'] => safetensors_entries(file),
            _ if head.trim_ascii_start().starts_with(b"<") => Err("it is a web page".into()),
            _ => pytorch_entries(path),
        };
        let entries = entries.map_err(|cause| {
            Error::invalid(
                path,
                format!("is not a whole PyTorch or safetensors checkpoint ({cause}); download it again"),
            )
        })?;
        // Training scripts wrap the state dict, and DataParallel prefixes its names.
        let unwrap = |name: &str| {
            ["state_dict.", "module."]
                .iter()
                .fold(name, |name, prefix| name.strip_prefix(prefix).unwrap_or(name))
                .to_owned()
        };
        let tensors = entries.into_iter().map(|(name, entry)| (unwrap(&name), entry)).collect();
        Ok(Self { path: path.to_owned(), tensors })
    }

    pub fn is_stand_in(&self) -> bool {
        self.has(STAND_IN_MARK)
    }

    pub fn identity(&self) -> Result<Identity> {
        Ok(Identity { stand_in: self.is_stand_in(), sha256: reelpack_dataset::sha256(&self.path)? })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    /// How many of the modules `name(0)`, `name(1)` and so on there are. It is at least 1, so that a
    /// missing first one is named when it is read.
    pub fn count(&self, name: impl Fn(usize) -> String) -> usize {
        let has_module = |prefix: String| self.tensors.keys().any(|name| name.starts_with(&prefix));
        (1..).find(|&number| !has_module(name(number) + ".")).expect("tensors are finite")
    }

    /// A tensor's length along an axis.
    pub fn len_of(&self, name: &str, axis: usize) -> Result<usize> {
        let shape = &self.entry(name)?.shape;
        let len = shape.get(axis).copied().filter(|&len| len > 0);
        len.ok_or_else(|| self.wrong(name, &format_args!("has the shape {shape:?}")))
    }

    /// The weights and bias of the convolution `conv`, which has no bias, followed by the batch norm `norm`.
    pub fn folded(&self, conv: &str, norm: &str, shape: &[usize], epsilon: f32) -> Result<[Vec<f32>; 2]> {
        let mut weights = self.floats(&format!("{conv}.weight"), shape)?;
        let part = |part: &str| self.floats(&format!("{norm}.{part}"), &shape[..1]);
        let (scale, mut bias, mean, variance) =
            (part("weight")?, part("bias")?, part("running_mean")?, part("running_var")?);
        for (output, filter) in weights.chunks_mut(shape[1..].iter().product()).enumerate() {
            let factor = scale[output] / (variance[output] + epsilon).sqrt();
            filter.iter_mut().for_each(|weight| *weight *= factor);
            bias[output] -= mean[output] * factor;
        }
        Ok([weights, bias])
    }

    /// Refuses weights that have more under this `prefix` than was read: a relative of the network,
    /// with further layers, would otherwise run without them.
    pub fn must_be_used_up(&self, prefix: &str) -> Result<()> {
        let unread = self.tensors.iter().filter(|(name, entry)| {
            name.starts_with(prefix) && entry.dtype.is_some() && !entry.was_read.load(Ordering::Relaxed)
        });
        unread.map(|(name, _)| name).min().map_or(Ok(()), |name| Err(self.wrong(name, &"has no place in the network")))
    }

    fn wrong(&self, name: &str, problem: &dyn Display) -> Error {
        let remedy = "check that these are the weights of the chosen --model";
        Error::invalid(&self.path, format!("the tensor {name} {problem}; {remedy}"))
    }

    fn entry(&self, name: &str) -> Result<&Entry> {
        self.tensors.get(name).ok_or_else(|| self.wrong(name, &"is missing"))
    }

    /// The tensor's values, which must be finite and of this shape.
    pub fn floats(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let (entry, wrong) = (self.entry(name)?, |problem: &dyn Display| self.wrong(name, problem));
        if entry.shape != shape {
            return Err(wrong(&format_args!("has the shape {:?}, not {shape:?}", entry.shape)));
        }
        entry.was_read.store(true, Ordering::Relaxed);
        let bytes = (entry.read)().map_err(|error| {
            Error::invalid(&self.path, format!("the tensor {name} cannot be read ({error}); download the file again"))
        })?;
        let values = match entry.dtype.ok_or_else(|| wrong(&"does not hold floats"))? {
            Float::F64 => convert(&bytes, |x| f64::from_le_bytes(x) as f32),
            Float::F32 => convert(&bytes, f32::from_le_bytes),
            Float::F16 => convert(&bytes, |x| f16::from_le_bytes(x).to_f32()),
            Float::Bf16 => convert(&bytes, |x| bf16::from_le_bytes(x).to_f32()),
        };
        if Some(values.len()) != shape.iter().try_fold(1_usize, |len, &axis| len.checked_mul(axis)) {
            return Err(wrong(&"has not as many values as its shape"));
        }
        if !values.iter().fold(true, |finite, value| finite & value.is_finite()) {
            return Err(wrong(&"holds NaN or infinity"));
        }
        Ok(values)
    }
}

fn convert<const N: usize>(bytes: &[u8], to_float: impl Fn([u8; N]) -> f32) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(to_float).collect()
}

type Entries = Result<Vec<(String, Entry)>, Box<dyn std::error::Error>>;

fn pytorch_entries(path: &Path) -> Entries {
    let reader = PytorchReader::new(path).or_else(|error| match whole_module::unwrapped_copy(path) {
        Ok(Some(copy)) => PytorchReader::new(format!("/proc/self/fd/{}", copy.as_raw_fd())),
        _ => Err(error),
    })?;
    let entries = reader.into_tensors().into_iter().map(|(name, tensor)| {
        let dtype = match tensor.dtype() {
            DType::F64 => Some(Float::F64),
            DType::F32 => Some(Float::F32),
            DType::F16 => Some(Float::F16),
            DType::BF16 => Some(Float::Bf16),
            _ => None,
        };
        (
            name,
            Entry {
                shape: tensor.shape().to_vec(),
                dtype,
                read: Box::new(move || tensor.read()),
                was_read: false.into(),
            },
        )
    });
    Ok(entries.collect())
}

fn safetensors_entries(file: File) -> Entries {
    let mut len = [0; 8];
    file.read_exact_at(&mut len, 0)?;
    let mut header = vec![0; u64::from_le_bytes(len).min(MAX_SAFETENSORS_HEADER) as usize];
    file.read_exact_at(&mut header, 8)?;
    let (metadata, data_start) = (serde_json::from_slice::<Metadata>(&header)?, 8 + header.len());
    if file.metadata()?.len() < (data_start + metadata.data_len()) as u64 {
        return Err("it is cut short".into());
    }
    let file = std::sync::Arc::new(file);
    let entries = metadata.tensors().into_iter().map(|(name, info)| {
        let dtype = match info.dtype {
            Dtype::F64 => Some(Float::F64),
            Dtype::F32 => Some(Float::F32),
            Dtype::F16 => Some(Float::F16),
            Dtype::BF16 => Some(Float::Bf16),
            _ => None,
        };
        let (file, (start, end)) = (file.clone(), info.data_offsets);
        let read = move || {
            let mut bytes = vec![0; end - start];
            file.read_exact_at(&mut bytes, (data_start + start) as u64).map(|()| bytes)
        };
        (name, Entry { shape: info.shape.clone(), dtype, read: Box::new(read), was_read: false.into() })
    });
    Ok(entries.collect())
}

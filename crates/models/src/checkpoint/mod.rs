//! Reads tensors by name from a PyTorch checkpoint (legacy or zip) or a safetensors file, whole or in shards.

mod formats;
pub(crate) mod index;
mod opcodes;
mod table;
mod whole_module;

use std::collections::HashMap;
use std::fmt::Display;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use reelpack_runtime::{Error, IoContext, Result};

use formats::{Head, StoredTensor, Values};
pub use table::Table;

pub const STAND_IN_WARNING: &str = "These are STAND-IN weights, not trained ones: the features mean nothing.";
/// `scripts/demo` adds this tensor to the weights that it invents.
const STAND_IN_MARK: &str = "reelpack.stand_in";

pub struct Checkpoint {
    path: PathBuf,
    tensors: HashMap<String, Entry>,
}

struct Entry {
    stored: StoredTensor,
    was_read: AtomicBool,
}

/// What a convolution or a linear layer has learnt.
#[derive(Clone, Default)]
pub struct Parameters {
    /// Those of the first output, then those of the second, and so on.
    pub weights: Vec<f32>,
    /// One for each output.
    pub bias: Vec<f32>,
}

impl Parameters {
    /// Makes the layer act as if its input were multiplied by `factor`.
    pub fn scale_inputs(&mut self, factor: f32) {
        self.weights.iter_mut().for_each(|weight| *weight *= factor);
    }

    /// Makes the layer multiply its result by `factor`.
    pub fn scale_outputs(&mut self, factor: f32) {
        self.scale_inputs(factor);
        self.bias.iter_mut().for_each(|bias| *bias *= factor);
    }
}

impl Checkpoint {
    /// Reads only the table of contents, and runs nothing that a pickle names.
    pub fn open(path: &Path) -> Result<Self> {
        let mut tensors = HashMap::new();
        for file in index::files(path)? {
            for stored in contents(&file)? {
                tensors.insert(plain_name(&stored.name).to_owned(), Entry { stored, was_read: false.into() });
            }
        }
        Ok(Self { path: path.to_owned(), tensors })
    }

    pub fn is_stand_in(&self) -> bool {
        self.has(STAND_IN_MARK)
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
        let has_module = |number: usize| {
            let prefix = name(number) + ".";
            self.tensors.keys().any(|tensor| tensor.starts_with(&prefix))
        };
        (1..).find(|&number| !has_module(number)).expect("tensors are finite")
    }

    /// A tensor's length along an axis.
    pub fn len_of(&self, name: &str, axis: usize) -> Result<usize> {
        let shape = &self.entry(name)?.stored.shape;
        match shape.get(axis) {
            Some(&len) if len > 0 => Ok(len),
            _ => Err(self.wrong(name, format_args!("has the shape {shape:?}"))),
        }
    }

    pub fn must_have_shape(&self, name: &str, shape: &[usize]) -> Result<()> {
        let found = &self.entry(name)?.stored.shape;
        if found == shape {
            Ok(())
        } else {
            Err(self.wrong(name, format_args!("has the shape {found:?}, not {shape:?}")))
        }
    }

    /// A linear layer, with as many outputs as it has.
    pub fn linear(&self, name: &str, inputs: usize) -> Result<Parameters> {
        let weights = format!("{name}.weight");
        let outputs = self.len_of(&weights, 0)?;
        Ok(Parameters { weights: self.floats(&weights, &[outputs, inputs])?, bias: self.bias(name, outputs)? })
    }

    /// Zeros for a layer that has none.
    pub fn bias(&self, layer: &str, outputs: usize) -> Result<Vec<f32>> {
        let name = format!("{layer}.bias");
        if self.has(&name) { self.floats(&name, &[outputs]) } else { Ok(vec![0.0; outputs]) }
    }

    /// The tensor's values, which must be finite and of this shape.
    pub fn floats(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        self.must_have_shape(name, shape)?;
        let Entry { stored, was_read } = self.entry(name)?;
        was_read.store(true, Ordering::Relaxed);
        let float = stored.float.ok_or_else(|| self.wrong(name, "does not hold floats"))?;
        let expected = shape.iter().try_fold(1_usize, |len, &axis| len.checked_mul(axis));
        let values = match &stored.values {
            Values::At(place) => place.floats(float, 0, expected.unwrap_or(0)),
            Values::Decoded(read) => read().map(|bytes| float.decode(&bytes)),
        };
        let values = values.map_err(|error| {
            Error::invalid(&self.path, format!("the tensor {name} cannot be read ({error}); download the file again"))
        })?;
        if Some(values.len()) != expected {
            return Err(self.wrong(name, "has not as many values as its shape"));
        }
        // Unlike `all`, this is vectorised.
        if !values.iter().fold(true, |finite, value| finite & value.is_finite()) {
            return Err(self.wrong(name, "holds NaN or infinity"));
        }
        Ok(values)
    }

    /// One convolution that does the work of `conv`, which has no bias, and of the batch norm `norm` after it.
    pub fn folded(&self, conv: &str, norm: &str, shape: &[usize], epsilon: f32) -> Result<Parameters> {
        let mut weights = self.floats(&format!("{conv}.weight"), shape)?;
        let of_norm = |part: &str| self.floats(&format!("{norm}.{part}"), &shape[..1]);
        let scale = of_norm("weight")?;
        let mut bias = of_norm("bias")?;
        let mean = of_norm("running_mean")?;
        let variance = of_norm("running_var")?;
        for (output, filter) in weights.chunks_mut(shape[1..].iter().product()).enumerate() {
            let factor = scale[output] / (variance[output] + epsilon).sqrt();
            filter.iter_mut().for_each(|weight| *weight *= factor);
            bias[output] -= mean[output] * factor;
        }
        Ok(Parameters { weights, bias })
    }

    /// Refuses weights that have more under this `prefix` than was read: a relative of the network,
    /// with further layers, would otherwise run without them.
    pub fn must_be_used_up(&self, prefix: &str) -> Result<()> {
        let is_unused = |entry: &Entry| entry.stored.float.is_some() && !entry.was_read.load(Ordering::Relaxed);
        let unused = self.tensors.iter().filter(|(name, entry)| name.starts_with(prefix) && is_unused(entry));
        match unused.map(|(name, _)| name).min() {
            Some(name) => Err(self.wrong(name, "has no place in the network")),
            None => Ok(()),
        }
    }

    fn entry(&self, name: &str) -> Result<&Entry> {
        self.tensors.get(name).ok_or_else(|| self.wrong(name, "is missing"))
    }

    fn wrong(&self, name: &str, problem: impl Display) -> Error {
        let remedy = "check that these are the weights of the chosen --model";
        Error::invalid(&self.path, format!("the tensor {name} {problem}; {remedy}"))
    }
}

fn contents(path: &Path) -> Result<Vec<StoredTensor>> {
    let file = File::open(path).or_cannot("open", path)?;
    let mut head = Head::default();
    file.read_at(&mut head, 0).or_cannot("read", path)?;
    formats::contents(path, file, head).map_err(|cause| {
        Error::invalid(path, format!("is not a whole PyTorch or safetensors checkpoint ({cause}); download it again"))
    })
}

/// Training scripts wrap the state dict, and DataParallel prefixes its names.
fn plain_name(name: &str) -> &str {
    let name = name.strip_prefix("state_dict.").unwrap_or(name);
    name.strip_prefix("module.").unwrap_or(name)
}

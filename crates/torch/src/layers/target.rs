//! Where and how a network computes.

use std::fmt;

use rayon::prelude::*;
use reelpack_kernels::Isa;
use reelpack_runtime::Result;
use tch::{Device, Kind, Tensor};

use crate::ffi::Constant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    F16,
    Tf32,
    F32,
    /// On a CPU: our own kernels for the layers that they cover, and `f32` for the rest.
    I16(Isa),
}

impl fmt::Display for Arithmetic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::F16 => "fp16",
            Self::Tf32 => "TF32",
            Self::F32 => "f32",
            Self::I16(_) => "int16",
        })
    }
}

#[derive(Clone, Copy)]
pub struct Target {
    pub device: Device,
    pub arithmetic: Arithmetic,
}

impl Target {
    pub fn kind(self) -> Kind {
        if self.arithmetic == Arithmetic::F16 { Kind::Half } else { Kind::Float }
    }

    /// The target for layers in which the rounding of fp16 or TF32 would do too much harm.
    pub fn for_sensitive_layers(self) -> Self {
        match self.arithmetic {
            Arithmetic::F16 | Arithmetic::Tf32 => Self { arithmetic: Arithmetic::F32, ..self },
            Arithmetic::F32 | Arithmetic::I16(_) => self,
        }
    }

    /// Loads `count` parts of a network, for a CPU side by side. An error is that of the first part that has one.
    pub fn load_each<T: Send>(self, count: usize, load: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
        if self.device != Device::Cpu {
            // A card that runs out of memory raises a panic, which only this thread expects.
            return (0..count).map(load).collect();
        }
        let parts: Vec<Result<T>> = (0..count).into_par_iter().with_max_len(1).map(&load).collect();
        parts.into_iter().collect()
    }

    pub fn upload(self, values: &[f32], shape: &[usize]) -> Constant {
        let shape: Vec<i64> = shape.iter().map(|&len| len as i64).collect();
        Constant(Tensor::from_slice(values).view(&shape[..]).to_kind(self.kind()).to_device(self.device))
    }
}

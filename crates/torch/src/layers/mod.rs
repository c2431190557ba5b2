//! The layers that all networks are made of. Activations lie channels last.

mod conv;
mod kernel;

use std::fmt;

use rayon::prelude::*;
use reelpack_kernels::Isa;
use reelpack_models::PixelScale;
use reelpack_models::network::Pool;
use reelpack_runtime::Result;
use tch::{Device, Kind, Tensor};

pub use conv::{Conv, Linear};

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

/// Where and how a network computes.
#[derive(Clone, Copy)]
pub struct Target {
    pub device: Device,
    pub arithmetic: Arithmetic,
}

impl Target {
    pub fn kind(self) -> Kind {
        if self.arithmetic == Arithmetic::F16 { Kind::Half } else { Kind::Float }
    }

    /// Loads `count` parts of a network, for a CPU side by side. An error is that of the first part that has one.
    pub fn load_each<T: Send>(self, count: usize, load: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
        if self.device != Device::Cpu {
            // A card that runs out of memory raises a panic, which only this thread expects.
            return (0..count).map(load).collect();
        }
        (0..count).into_par_iter().with_max_len(1).map(&load).collect::<Vec<_>>().into_iter().collect()
    }

    pub fn upload(self, values: &[f32], shape: &[usize]) -> Constant {
        let shape: Vec<i64> = shape.iter().map(|&len| len as i64).collect();
        Constant(Tensor::from_slice(values).view(&shape[..]).to_kind(self.kind()).to_device(self.device))
    }
}

/// Turns bytes whose last axis is RGB into `(pixel - mean) / deviation`.
pub struct Scaling {
    factor: Constant,
    offset: Constant,
}

impl Scaling {
    pub fn new(target: Target, PixelScale { white, mean, deviation }: PixelScale) -> Self {
        let upload = |value: &dyn Fn(usize) -> f32| target.upload(&[0, 1, 2].map(value), &[3]);
        Self { factor: upload(&|c| white / 255.0 / deviation[c]), offset: upload(&|c| -mean[c] / deviation[c]) }
    }

    pub fn apply(&self, bytes: &Tensor) -> Tensor {
        // Whole rows at a time: an innermost axis of 3 would not be vectorised.
        let (shape, columns) = (bytes.size(), bytes.size()[bytes.dim() - 2]);
        let mut rows = bytes.reshape([-1, 3 * columns]).to_kind(self.factor.kind());
        rows *= self.factor.repeat([columns]);
        rows += self.offset.repeat([columns]);
        rows.view(&shape[..])
    }
}

/// Each channel's mean over time and space, in `f32`.
pub fn means(volume: &Tensor) -> Tensor {
    volume.mean_dim(&(2..volume.dim() as i64).collect::<Vec<_>>()[..], false, Kind::Float)
}

/// Pools one axis at a time, as maxima of shifted slices. Unlike `max_pool3d`, that tracks no
/// indices, and it is several times faster. Pictures have no axis of time.
pub fn max_pool(input: Tensor, pool: &Pool) -> Tensor {
    (0..3).filter(|&axis| pool.size[axis] > 1 || pool.stride[axis] > 1).fold(input, |input, axis| {
        let [size, stride, before] = [pool.size[axis], pool.stride[axis], pool.before[axis]].map(|len| len as i64);
        let dim = (axis + input.dim() - 3) as i64;
        let centres = input.slice(dim, 0, None, stride);
        let mut output = centres.empty_like();
        output.copy_(&centres);
        for offset in (-before..size - before).filter(|&offset| offset != 0) {
            // The first window that has this neighbour inside the input.
            let first = (stride - 1 - offset).max(0) / stride * i64::from(offset < 0);
            let neighbours = input.slice(dim, first * stride + offset, None, stride);
            let len = neighbours.size()[dim as usize].min(output.size()[dim as usize] - first);
            if len > 0 {
                let _ = output.narrow(dim, first, len).clamp_min_tensor_(&neighbours.narrow(dim, 0, len));
            }
        }
        output
    })
}

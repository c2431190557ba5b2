//! The layers that all networks are made of. Activations lie channels last.

use std::fmt;

use reelpack::model::network::Pool;
use tch::{Device, Kind, Tensor};

use crate::ffi::Constant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    F16,
    Tf32,
    F32,
}

impl fmt::Display for Arithmetic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::F16 => "fp16",
            Self::Tf32 => "TF32",
            Self::F32 => "f32",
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
    /// `mean` and `deviation` are on a scale on which white is `white`.
    pub fn new(target: Target, white: f32, mean: [f32; 3], deviation: [f32; 3]) -> Self {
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

/// A convolution over two or three axes, with a bias. At stride 1 it keeps its input's shape:
/// `(size - 1) / 2` zeros come before each axis and `size / 2` after.
pub struct Conv {
    target: Target,
    weights: Constant,
    bias: Constant,
    stride: Vec<i64>,
    groups: i64,
}

impl Conv {
    /// `shape` is outputs, inputs in a group, and the filter's size.
    pub fn new(target: Target, weights: &[f32], bias: &[f32], shape: &[usize]) -> Self {
        let weights = Constant(target.upload(weights, shape).movedim(1, -1).contiguous().movedim(-1, 1));
        Self { target, weights, bias: target.upload(bias, &shape[..1]), stride: vec![1; shape.len() - 2], groups: 1 }
    }

    pub fn with_stride(self, stride: &[i64]) -> Self {
        Self { stride: stride.to_vec(), ..self }
    }

    pub fn with_groups(self, groups: usize) -> Self {
        Self { groups: groups as i64, ..self }
    }

    /// Bytes are taken for pixels from 0 to 1.
    pub fn apply(&self, input: &Tensor) -> Tensor {
        let Self { target, weights, bias, stride, groups } = self;
        let (mut input, size) = (input.shallow_clone(), &weights.size()[2..]);
        let mut padding: Vec<i64> = size.iter().map(|len| (len - 1) / 2).collect();
        if size.iter().any(|len| len % 2 == 0) {
            let both_ends: Vec<i64> = size.iter().rev().flat_map(|len| [(len - 1) / 2, len / 2]).collect();
            input = input.constant_pad_nd(both_ends);
            padding.fill(0);
        }
        // Pixels stay bytes for as long as they can.
        if input.kind() == Kind::Uint8 {
            input = input.to_kind(target.kind()).g_div_scalar_(255);
        }
        let [zeros, ones] = [0, 1].map(|value| vec![value; size.len()]);
        if target.device == Device::Cpu {
            // Left to choose, libtorch takes a far slower way for one clip with a small filter.
            return input.mkldnn_convolution(weights, Some(&**bias), padding, stride, ones, *groups);
        }
        let (transposed, tune, deterministic, cudnn) = (false, true, false, true);
        let (bias, tf32) = (Some(&**bias), target.arithmetic == Arithmetic::Tf32);
        input.internal_convolution(
            weights,
            bias,
            stride,
            padding,
            ones,
            transposed,
            zeros,
            *groups,
            tune,
            deterministic,
            cudnn,
            tf32,
        )
    }
}

/// A linear layer over the last axis.
pub struct Linear(Conv);

impl Linear {
    /// `weights` are `[output][input]`.
    pub fn new(target: Target, weights: &[f32], bias: &[f32]) -> Self {
        Self(Conv::new(target, weights, bias, &[bias.len(), weights.len() / bias.len(), 1, 1]))
    }

    pub fn apply(&self, input: &Tensor) -> Tensor {
        let Conv { target, weights, bias, .. } = &self.0;
        if target.device != Device::Cpu {
            return input.linear(&weights.flatten(1, -1), Some(&**bias));
        }
        // As a convolution it goes to oneDNN. MKL, which would get it otherwise, uses no AVX-512 on AMD's processors.
        let mut shape = input.size();
        let inputs = std::mem::replace(shape.last_mut().expect("an axis"), -1);
        self.0.apply(&input.reshape([1, -1, 1, inputs]).movedim(-1, 1)).movedim(1, -1).reshape(shape)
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

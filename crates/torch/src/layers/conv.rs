//! Convolutions and linear layers, each by the quickest way that its target has.

use tch::{Device, Kind, Tensor};

use super::kernel::Kernel;
use super::{Arithmetic, Target};
use crate::ffi::Constant;

/// A convolution over two or three axes, with a bias. At stride 1 it keeps its input's shape:
/// `(size - 1) / 2` zeros come before each axis and `size / 2` after.
pub enum Conv {
    Kernel(Kernel),
    Library { target: Target, weights: Constant, bias: Constant, stride: Vec<i64>, groups: i64 },
}

impl Conv {
    /// `shape` is outputs, inputs and the filter's size.
    pub fn new(target: Target, weights: &[f32], bias: &[f32], shape: &[usize]) -> Self {
        Self::strided(target, [weights, bias], shape, &vec![1; shape.len() - 2], 1)
    }

    /// Here `shape` has the inputs of one group.
    pub fn strided(
        target: Target,
        [weights, bias]: [&[f32]; 2],
        shape: &[usize],
        stride: &[i64],
        groups: usize,
    ) -> Self {
        if let Arithmetic::I16(isa) = target.arithmetic
            && groups == 1
            && stride.iter().all(|&step| step == 1)
            && let Some(kernel) = Kernel::new(isa, weights, bias, shape)
        {
            return Self::Kernel(kernel);
        }
        let weights = Constant(target.upload(weights, shape).movedim(1, -1).contiguous().movedim(-1, 1));
        Self::Library {
            target,
            weights,
            bias: target.upload(bias, &shape[..1]),
            stride: stride.to_vec(),
            groups: groups as i64,
        }
    }

    /// Bytes are taken for pixels from 0 to 1.
    pub fn apply(&self, input: &Tensor) -> Tensor {
        let (target, weights, bias, stride, groups) = match self {
            Self::Kernel(kernel) => return kernel.apply(input),
            Self::Library { target, weights, bias, stride, groups } => (target, weights, bias, stride, groups),
        };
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
        if let Conv::Library { target, weights, bias, .. } = &self.0
            && target.device != Device::Cpu
        {
            return input.linear(&weights.flatten(1, -1), Some(&**bias));
        }
        // As a convolution it goes to oneDNN. MKL, which would get it otherwise, uses no AVX-512 on AMD's processors.
        let mut shape = input.size();
        let inputs = std::mem::replace(shape.last_mut().expect("an axis"), -1);
        self.0.apply(&input.reshape([1, -1, 1, inputs]).movedim(-1, 1)).movedim(1, -1).reshape(shape)
    }
}

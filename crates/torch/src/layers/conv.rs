//! Convolutions and linear layers, each by the quickest way that its target has.

use reelpack_models::Parameters;
use tch::{Device, Kind, Tensor};

use super::kernel::Kernel;
use super::target::{Arithmetic, Target};
use crate::ffi::Constant;

/// All that there is to a convolution over two or three axes but its parameters.
pub struct Geometry {
    pub inputs: usize,
    pub outputs: usize,
    /// The filter's length along each axis.
    pub size: Vec<usize>,
    pub stride: Vec<i64>,
    pub groups: usize,
}

impl Geometry {
    /// With a stride of 1, and one group.
    pub fn new(inputs: usize, outputs: usize, size: &[usize]) -> Self {
        Self { inputs, outputs, size: size.to_vec(), stride: vec![1; size.len()], groups: 1 }
    }

    pub fn with_stride(self, stride: &[i64]) -> Self {
        Self { stride: stride.to_vec(), ..self }
    }

    /// The shape of the weights, as PyTorch has them.
    pub fn shape(&self) -> Vec<usize> {
        [&[self.outputs, self.inputs / self.groups], &self.size[..]].concat()
    }

    fn is_dense(&self) -> bool {
        self.groups == 1 && self.stride.iter().all(|&step| step == 1)
    }
}

/// A convolution with a bias. At stride 1 it keeps its input's shape:
/// `(size - 1) / 2` zeros come before each axis and `size / 2` after.
pub enum Conv {
    Kernel(Kernel),
    Library(LibraryConv),
}

impl Conv {
    pub fn new(target: Target, parameters: &Parameters, geometry: Geometry) -> Self {
        if let Arithmetic::I16(isa) = target.arithmetic
            && geometry.is_dense()
            && let Some(kernel) = Kernel::new(isa, parameters, geometry.inputs, &geometry.size)
        {
            return Self::Kernel(kernel);
        }
        Self::Library(LibraryConv::new(target, parameters, geometry))
    }

    /// Bytes are taken for pixels from 0 to 1.
    pub fn apply(&self, input: &Tensor) -> Tensor {
        match self {
            Self::Kernel(kernel) => kernel.apply(input),
            Self::Library(conv) => conv.apply(input),
        }
    }
}

/// Applies convolutions with a ReLU between each and the next.
pub fn chain(convs: &[Conv], input: &Tensor) -> Tensor {
    let mut output = convs[0].apply(input);
    for conv in &convs[1..] {
        output = conv.apply(&output.relu_());
    }
    output
}

/// A convolution that libtorch runs.
pub struct LibraryConv {
    target: Target,
    weights: Constant,
    bias: Constant,
    geometry: Geometry,
}

impl LibraryConv {
    fn new(target: Target, parameters: &Parameters, geometry: Geometry) -> Self {
        let weights = target.upload(&parameters.weights, &geometry.shape());
        let channels_last = weights.movedim(1, -1).contiguous().movedim(-1, 1);
        let bias = target.upload(&parameters.bias, &[geometry.outputs]);
        Self { target, weights: Constant(channels_last), bias, geometry }
    }

    fn apply(&self, input: &Tensor) -> Tensor {
        let size = self.geometry.size.iter().map(|&len| len as i64);
        let mut input = input.shallow_clone();
        let mut padding: Vec<i64> = size.clone().map(|len| (len - 1) / 2).collect();
        // libtorch's own padding is the same at both ends, which an even filter's is not.
        if size.clone().any(|len| len % 2 == 0) {
            let both_ends: Vec<i64> = size.rev().flat_map(|len| [(len - 1) / 2, len / 2]).collect();
            input = input.constant_pad_nd(both_ends);
            padding.fill(0);
        }
        // Pixels stay bytes for as long as they can.
        if input.kind() == Kind::Uint8 {
            input = input.to_kind(self.target.kind()).g_div_scalar_(255);
        }
        self.convolve(&input, &padding)
    }

    fn convolve(&self, input: &Tensor, padding: &[i64]) -> Tensor {
        let bias = Some(&*self.bias);
        let stride = &self.geometry.stride[..];
        let dilation = vec![1; stride.len()];
        let groups = self.geometry.groups as i64;
        if self.target.device == Device::Cpu {
            // Left to choose, libtorch takes a far slower way for one clip with a small filter.
            return input.mkldnn_convolution(&self.weights, bias, padding, stride, dilation, groups);
        }
        input.internal_convolution(
            &self.weights,
            bias,
            stride,
            padding,
            dilation,
            /* transposed */ false,
            /* output_padding */ vec![0; stride.len()],
            groups,
            /* benchmark */ true,
            /* deterministic */ false,
            /* cudnn_enabled */ true,
            /* allow_tf32 */ self.target.arithmetic == Arithmetic::Tf32,
        )
    }
}

/// A linear layer over the last axis.
pub struct Linear(Conv);

impl Linear {
    /// The weights are `[output][input]`.
    pub fn new(target: Target, parameters: &Parameters) -> Self {
        let outputs = parameters.bias.len();
        let inputs = parameters.weights.len() / outputs;
        Self(Conv::new(target, parameters, Geometry::new(inputs, outputs, &[1, 1])))
    }

    pub fn apply(&self, input: &Tensor) -> Tensor {
        if let Conv::Library(conv) = &self.0
            && conv.target.device != Device::Cpu
        {
            return input.linear(&conv.weights.flatten(1, -1), Some(&*conv.bias));
        }
        // As a convolution it goes to oneDNN. MKL, which would get it otherwise, uses no AVX-512 on AMD's processors.
        let mut shape = input.size();
        let inputs = shape.pop().expect("an axis");
        let picture = input.reshape([1, -1, 1, inputs]).movedim(-1, 1);
        shape.push(-1);
        self.0.apply(&picture).movedim(1, -1).reshape(shape)
    }
}

//! Runs a [`Network`] through libtorch, channels last.

use std::fmt;

use reelpack::model::network::{self, Layer, Network, Pool};
use tch::{Device, Kind, Tensor};

/// From `[clip][frame][row][column][channel]` to the order of axes that libtorch's operations take.
const CHANNELS_SECOND: [i64; 5] = [0, 4, 1, 2, 3];
const CHANNELS_LAST: [i64; 5] = [0, 2, 3, 4, 1];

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

/// A network whose weights are on a device.
pub struct Tower {
    device: Device,
    arithmetic: Arithmetic,
    steps: Vec<Step>,
    head: Option<Affine>,
}

#[derive(Clone)]
enum Step {
    Conv { filter: Affine, gate: Option<Affine> },
    Pool(Pool),
    Join(Vec<Vec<Step>>),
}

struct Affine {
    weights: Tensor,
    bias: Tensor,
}

impl Clone for Affine {
    fn clone(&self) -> Self {
        Self { weights: self.weights.shallow_clone(), bias: self.bias.shallow_clone() }
    }
}

impl Affine {
    fn new(weights: &[f32], bias: &[f32], input_shape: &[usize], (kind, device): (Kind, Device)) -> Self {
        let shape: Vec<i64> = [bias.len()].iter().chain(input_shape).map(|&len| len as i64).collect();
        let [weights, bias] = [Tensor::from_slice(weights).view(&shape[..]), Tensor::from_slice(bias)]
            .map(|x| x.to_kind(kind).to_device(device));
        Self { weights, bias }
    }

    /// Gates and the head are small, and stay in `f32`.
    fn linear(linear: &network::Linear, device: Device) -> Self {
        Self::new(&linear.weights, &linear.bias, &[linear.inputs()], (Kind::Float, device))
    }

    fn apply(&self, input: &Tensor) -> Tensor {
        input.linear(&self.weights, Some(&self.bias))
    }
}

impl Tower {
    pub fn new(network: &Network, device: Device, arithmetic: Arithmetic) -> Self {
        let head = network.head.as_ref().map(|head| Affine::linear(head, device));
        let mut tower = Self { device, arithmetic, steps: Vec::new(), head };
        tower.steps = tower.upload(&network.layers);
        if let Device::Cuda(card) = device {
            // Lanes read the weights from streams of their own.
            tch::Cuda::synchronize(card as i64);
        }
        tower
    }

    /// Another handle on the same weights.
    pub fn share(&self) -> Self {
        Self { steps: self.steps.clone(), head: self.head.clone(), ..*self }
    }

    pub fn device(&self) -> Device {
        self.device
    }

    fn kind(&self) -> Kind {
        if self.arithmetic == Arithmetic::F16 { Kind::Half } else { Kind::Float }
    }

    fn upload(&self, layers: &[Layer]) -> Vec<Step> {
        let step = |layer: &Layer| match layer {
            Layer::Conv(conv) => {
                let [frames, rows, columns] = conv.size;
                let mut filter = Affine::new(
                    &conv.weights,
                    &conv.bias,
                    &[conv.inputs, frames, rows, columns],
                    (self.kind(), self.device),
                );
                filter.weights = filter.weights.permute(CHANNELS_LAST).contiguous().permute(CHANNELS_SECOND);
                Step::Conv { filter, gate: conv.gate.as_ref().map(|gate| Affine::linear(gate, self.device)) }
            }
            Layer::Pool(pool) => Step::Pool(*pool),
            Layer::Join(branches) => Step::Join(branches.iter().map(|branch| self.upload(branch)).collect()),
        };
        layers.iter().map(step).collect()
    }

    /// Takes bytes as `[clip][frame][row][column][rgb]`, and gives a row of `f32` for each clip.
    pub fn embed(&self, clips: &Tensor) -> Tensor {
        let (count, frames, rows, columns, _) = clips.size5().expect("five axes");
        let (frames, rows, columns) = (frames / 2, rows / 2, columns / 2);
        let blocks = clips.reshape([count, frames, 2, rows, 2, columns, 6]).permute([0, 1, 3, 5, 2, 4, 6]);
        let folded = blocks.reshape([count, frames, rows, columns, 24]).permute(CHANNELS_SECOND);
        let pooled = means(&self.run(&self.steps, folded));
        match &self.head {
            Some(head) => head.apply(&pooled),
            None => pooled,
        }
    }

    fn run(&self, steps: &[Step], input: Tensor) -> Tensor {
        steps.iter().fold(input, |input, step| match step {
            Step::Conv { filter, gate } => {
                let mut output = self.convolve(input, filter).relu_();
                if let Some(gate) = gate {
                    output *= gate.apply(&means(&output)).sigmoid().to_kind(self.kind()).view([
                        output.size()[0],
                        -1,
                        1,
                        1,
                        1,
                    ]);
                }
                output
            }
            Step::Pool(pool) => max_pool(input, pool),
            Step::Join(branches) => {
                let outputs: Vec<_> = branches.iter().map(|branch| self.run(branch, input.shallow_clone())).collect();
                Tensor::cat(&outputs, 1)
            }
        })
    }

    fn convolve(&self, mut input: Tensor, filter: &Affine) -> Tensor {
        let size = &filter.weights.size()[2..];
        let mut padding: Vec<i64> = size.iter().map(|len| (len - 1) / 2).collect();
        if size.iter().any(|len| len % 2 == 0) {
            let both_ends: Vec<i64> = size.iter().rev().flat_map(|len| [(len - 1) / 2, len / 2]).collect();
            input = input.constant_pad_nd(both_ends);
            padding.fill(0);
        }
        // Pixels stay bytes for as long as they can.
        if input.kind() == Kind::Uint8 {
            input = input.to_kind(self.kind()).g_div_scalar_(255);
        }
        let Affine { weights, bias } = filter;
        if self.device == Device::Cpu {
            // Left to choose, libtorch takes a far slower way for one clip with a small filter.
            return input.mkldnn_convolution(weights, Some(bias), padding, [1; 3], [1; 3], 1);
        }
        let (transposed, groups, tune, deterministic, cudnn) = (false, 1, true, false, true);
        let tf32 = self.arithmetic == Arithmetic::Tf32;
        input.internal_convolution(
            weights,
            Some(bias),
            [1; 3],
            padding,
            [1; 3],
            transposed,
            [0; 3],
            groups,
            tune,
            deterministic,
            cudnn,
            tf32,
        )
    }
}

fn means(volume: &Tensor) -> Tensor {
    volume.mean_dim(&[2, 3, 4][..], false, Kind::Float)
}

/// Pools one axis at a time, as maxima of shifted slices. Unlike `max_pool3d`, that tracks no
/// indices, and it is several times faster.
fn max_pool(input: Tensor, pool: &Pool) -> Tensor {
    (0..3).filter(|&axis| pool.size[axis] > 1 || pool.stride[axis] > 1).fold(input, |input, axis| {
        let [size, stride, before] = [pool.size[axis], pool.stride[axis], pool.before[axis]].map(|len| len as i64);
        let dim = axis as i64 + 2;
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

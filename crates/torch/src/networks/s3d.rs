//! Runs the one description of S3D through libtorch.

use reelpack_models::network::{self, Layer, Pool};
use reelpack_models::{Checkpoint, s3d};
use reelpack_runtime::Result;
use tch::{Kind, Tensor};

use super::network::Network;
use crate::layers::{Arithmetic, Conv, Geometry, Linear, Target, max_pool, means};

/// Each layer magnifies the errors of those before it, so the rounding of fp16 or TF32 in the first few would take a row
/// past its bound. They are this many, up to and with the first Inception block.
const SENSITIVE_LAYERS: usize = 7;

pub struct S3d {
    steps: Vec<Step>,
    head: Option<Linear>,
}

enum Step {
    Conv { conv: Conv, gate: Option<Linear> },
    Pool(Pool),
    Join(Vec<Vec<Step>>),
    Convert(Kind),
}

impl S3d {
    pub fn new(checkpoint: &Checkpoint, pooled: bool, target: Target) -> Result<Self> {
        let network = s3d::video_tower(checkpoint, pooled)?;
        let head = network.head.as_ref().map(|head| upload_linear(head, target));
        let (front, back) = network.layers.split_at(SENSITIVE_LAYERS);
        let mut steps = upload(front, target.for_sensitive_layers());
        steps.push(Step::Convert(target.kind()));
        steps.extend(upload(back, target));
        Ok(Self { steps, head })
    }
}

impl Network for S3d {
    fn embed(&self, clips: &Tensor) -> Tensor {
        let pooled = means(&run(&self.steps, fold(clips)));
        match &self.head {
            Some(head) => head.apply(&pooled),
            None => pooled,
        }
    }
}

/// Makes 24 channels of each 2x2x2 block of pixels.
fn fold(clips: &Tensor) -> Tensor {
    let (count, frames, rows, columns, _) = clips.size5().expect("five axes");
    let [frames, rows, columns] = [frames, rows, columns].map(|len| len / 2);
    let blocks = clips.reshape([count, frames, 2, rows, 2, columns, 6]).permute([0, 1, 3, 5, 2, 4, 6]);
    blocks.reshape([count, frames, rows, columns, 24]).movedim(-1, 1)
}

fn run(steps: &[Step], input: Tensor) -> Tensor {
    steps.iter().fold(input, |input, step| step.apply(input))
}

impl Step {
    fn apply(&self, input: Tensor) -> Tensor {
        match self {
            Self::Conv { conv, gate } => {
                let mut output = conv.apply(&input).relu_();
                if let Some(gate) = gate {
                    let gains = gate.apply(&means(&output)).sigmoid().to_kind(output.kind());
                    output *= gains.view([output.size()[0], -1, 1, 1, 1]);
                }
                output
            }
            Self::Pool(pool) => max_pool(input, pool),
            Self::Join(branches) => {
                let outputs: Vec<_> = branches.iter().map(|branch| run(branch, input.shallow_clone())).collect();
                Tensor::cat(&outputs, 1)
            }
            Self::Convert(kind) => input.to_kind(*kind),
        }
    }
}

fn upload(layers: &[Layer], target: Target) -> Vec<Step> {
    let step = |layer: &Layer| match layer {
        Layer::Conv(conv) => Step::Conv {
            conv: Conv::new(target, &conv.parameters, Geometry::new(conv.inputs, conv.outputs(), &conv.size)),
            gate: conv.gate.as_ref().map(|gate| upload_linear(gate, target)),
        },
        Layer::Pool(pool) => Step::Pool(*pool),
        Layer::Join(branches) => Step::Join(branches.iter().map(|branch| upload(branch, target)).collect()),
    };
    layers.iter().map(step).collect()
}

/// Gates and the head are small, and stay in `f32`.
fn upload_linear(linear: &network::Linear, target: Target) -> Linear {
    Linear::new(Target { arithmetic: Arithmetic::F32, ..target }, &linear.parameters)
}

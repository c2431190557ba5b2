//! Runs the one description of S3D through libtorch.

use reelpack_models::network::{self, Layer, Pool};
use reelpack_models::{Checkpoint, s3d};
use reelpack_runtime::Result;
use tch::{Kind, Tensor};

use super::Network;
use crate::layers::{Arithmetic, Conv, Linear, Target, max_pool, means};

pub struct S3d {
    kind: Kind,
    steps: Vec<Step>,
    head: Option<Linear>,
}

enum Step {
    Conv { conv: Conv, gate: Option<Linear> },
    Pool(Pool),
    Join(Vec<Vec<Step>>),
}

impl S3d {
    pub fn new(checkpoint: &Checkpoint, pooled: bool, target: Target) -> Result<Self> {
        let network = s3d::video_tower(checkpoint, pooled)?;
        let head = network.head.as_ref().map(|head| linear(head, target));
        Ok(Self { kind: target.kind(), steps: upload(&network.layers, target), head })
    }

    fn run(&self, steps: &[Step], input: Tensor) -> Tensor {
        steps.iter().fold(input, |input, step| match step {
            Step::Conv { conv, gate } => {
                let mut output = conv.apply(&input).relu_();
                if let Some(gate) = gate {
                    let gains = gate.apply(&means(&output)).sigmoid().to_kind(self.kind);
                    output *= gains.view([output.size()[0], -1, 1, 1, 1]);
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
}

impl Network for S3d {
    fn embed(&self, clips: &Tensor) -> Tensor {
        let (count, frames, rows, columns, _) = clips.size5().expect("five axes");
        let (frames, rows, columns) = (frames / 2, rows / 2, columns / 2);
        let blocks = clips.reshape([count, frames, 2, rows, 2, columns, 6]).permute([0, 1, 3, 5, 2, 4, 6]);
        let pooled = means(&self.run(&self.steps, blocks.reshape([count, frames, rows, columns, 24]).movedim(-1, 1)));
        match &self.head {
            Some(head) => head.apply(&pooled),
            None => pooled,
        }
    }
}

/// Gates and the head are small, and stay in `f32`.
fn linear(linear: &network::Linear, target: Target) -> Linear {
    Linear::new(Target { arithmetic: Arithmetic::F32, ..target }, &linear.weights, &linear.bias)
}

fn upload(layers: &[Layer], target: Target) -> Vec<Step> {
    let step = |layer: &Layer| match layer {
        Layer::Conv(network::Conv { weights, bias, inputs, size, gate }) => Step::Conv {
            conv: Conv::new(target, weights, bias, &[&[bias.len(), *inputs], &size[..]].concat()),
            gate: gate.as_ref().map(|gate| linear(gate, target)),
        },
        Layer::Pool(pool) => Step::Pool(*pool),
        Layer::Join(branches) => Step::Join(branches.iter().map(|branch| upload(branch, target)).collect()),
    };
    layers.iter().map(step).collect()
}

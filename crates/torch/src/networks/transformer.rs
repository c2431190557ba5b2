//! A transformer's operations on libtorch.

use reelpack_dataset::store::Recipe;
use reelpack_models::transformer::{self, Activation, Attention, Before, Family, Ops, Patching, Shape, Sight, Vision};
use reelpack_models::{Checkpoint, Parameters};
use reelpack_runtime::Result;
use tch::{Kind, Tensor};

use super::network::Network;
use crate::ffi::Constant;
use crate::layers::{Linear, Scaling, Target};

pub struct Transformer {
    target: Target,
    scaling: Scaling,
    vision: Vision<Target>,
}

impl Transformer {
    pub fn new(checkpoint: &Checkpoint, family: &Family, recipe: &Recipe, target: Target) -> Result<Self> {
        let vision = Vision::load(&target, checkpoint, family, recipe)?;
        Ok(Self { target, scaling: Scaling::new(target, vision.patching().pixels), vision })
    }

    fn patches(&self, clips: &Tensor) -> Tensor {
        let Patching { side, across, .. } = self.vision.patching();
        let [side, across] = [side, across].map(|len| len as i64);
        let covered = clips.narrow(2, 0, across * side).narrow(3, 0, across * side);
        let by_patch = covered.reshape([-1, across, side, across, side * 3]).transpose(2, 3);
        self.scaling.apply(&by_patch.reshape([-1, across * across, side * side, 3])).flatten(2, -1)
    }
}

impl Network for Transformer {
    fn embed(&self, clips: &Tensor) -> Tensor {
        let frames = clips.size()[1] as usize;
        self.vision.embed(&self.target, &Constant(self.patches(clips)), frames).squeeze_dim(1).to_kind(Kind::Float)
    }
}

pub struct Norm {
    scale: Constant,
    shift: Constant,
    epsilon: f64,
}

impl Norm {
    fn apply(&self, tokens: &Tensor) -> Tensor {
        tokens.layer_norm(
            self.scale.size(),
            Some(&*self.scale),
            Some(&*self.shift),
            self.epsilon,
            /* cudnn */ false,
        )
    }
}

/// A linear layer, and what is done to its input first.
pub struct Dense {
    before: Step,
    linear: Linear,
}

enum Step {
    Nothing,
    Norm(Norm),
    Activation(Activation),
    Gate(Activation),
}

pub fn activate(activation: Activation, values: &Tensor) -> Tensor {
    match activation {
        Activation::Gelu => values.gelu("none"),
        Activation::TanhGelu => values.gelu("tanh"),
        Activation::Silu => values.silu(),
    }
}

impl Ops for Target {
    type Tokens = Constant;
    type Linear = Dense;
    type Norm = Norm;

    fn constant(&self, values: &[f32], width: usize) -> Constant {
        self.upload(values, &[1, values.len() / width, width])
    }

    fn linear(&self, before: &Before, parameters: &Parameters) -> Dense {
        let before = match before {
            Before::Nothing => Step::Nothing,
            Before::Norm(norm) => Step::Norm(self.norm(norm.clone())),
            Before::Activation(activation) => Step::Activation(*activation),
            Before::Gate(activation) => Step::Gate(*activation),
        };
        Dense { before, linear: Linear::new(*self, parameters) }
    }

    fn norm(&self, transformer::Norm { scale, shift, epsilon }: transformer::Norm) -> Norm {
        let upload = |values: &[f32]| self.upload(values, &[values.len()]);
        Norm { scale: upload(&scale), shift: upload(&shift), epsilon: epsilon.into() }
    }

    fn load_each<T: Send>(&self, count: usize, load: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
        Target::load_each(*self, count, load)
    }

    fn apply(&self, dense: &Dense, input: &Constant) -> Constant {
        let prepared = match &dense.before {
            Step::Nothing => input.shallow_clone(),
            Step::Norm(norm) => norm.apply(input),
            Step::Activation(activation) => activate(*activation, input),
            Step::Gate(activation) => {
                let halves = input.chunk(2, -1);
                activate(*activation, &halves[0]).g_mul_(&halves[1])
            }
        };
        Constant(dense.linear.apply(&prepared))
    }

    fn add_to(&self, dense: &Dense, input: &Constant, sums: &mut Constant) {
        sums.0 = self.apply(dense, input).0.g_add_(sums);
    }

    fn normalize(&self, norm: &Norm, tokens: &mut Constant) {
        tokens.0 = norm.apply(tokens);
    }

    fn attend(&self, Attention { heads, wanted, sight, .. }: Attention, projected: &Constant) -> Constant {
        let by_head = |role| projected.unflatten(-1, [3, heads as i64, -1]).select(2, role).transpose(1, 2);
        let gathered = Tensor::scaled_dot_product_attention(
            &by_head(0).narrow(2, 0, wanted as i64),
            &by_head(1),
            &by_head(2),
            /* attn_mask */ None::<Tensor>,
            /* dropout_p */ 0.0,
            sight == Sight::Causal,
            /* scale */ None,
            /* enable_gqa */ false,
        );
        Constant(gathered.transpose(1, 2).flatten(2, -1))
    }

    fn shape(&self, tokens: &Constant) -> Shape {
        Shape { sequences: tokens.size()[0] as usize, tokens: tokens.size()[1] as usize }
    }

    // This is a view, so no operation here changes its tokens in place.
    fn first(&self, tokens: &Constant, count: usize) -> Constant {
        Constant(tokens.narrow(1, 0, count as i64))
    }

    fn regroup(&self, tokens: Constant, count: usize) -> Constant {
        Constant(tokens.reshape([-1, count as i64, tokens.size()[2]]))
    }

    fn join(&self, front: &Constant, back: &Constant) -> Constant {
        let front = front.expand([back.size()[0], -1, -1], /* implicit */ false);
        Constant(Tensor::cat(&[&front, &back.0], 1))
    }

    fn add(&self, tokens: &mut Constant, others: &Constant) {
        tokens.0 = &tokens.0 + others.narrow(1, 0, tokens.size()[1]);
    }

    fn mean(&self, tokens: &Constant) -> Constant {
        Constant(tokens.mean_dim(1, /* keepdim */ true, Kind::Float))
    }
}

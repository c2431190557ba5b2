//! The encoder of DALL-E's discrete VAE.

use std::sync::Arc;

use reelpack_models::network::Pool;
use reelpack_models::{Checkpoint, Parameters, PixelScale};
use reelpack_runtime::Result;
use tch::{Kind, Tensor};

use super::network::Network;
use crate::layers::{Conv, Geometry, Scaling, Target, chain, max_pool};

/// The ids that each place chooses from.
const IDS: usize = 8192;
/// The width of the first group of blocks, which each further group doubles.
const BASE: usize = 256;
const BLOCKS: usize = 8;
const BLOCKS_PER_GROUP: usize = 2;
/// Each block adds its residual times this.
const RESIDUAL_GAIN: f32 = 1.0 / (BLOCKS * BLOCKS) as f32;
const HALVE: Pool = Pool { size: [1, 2, 2], stride: [1, 2, 2], before: [0; 3] };

/// Its rows are logits, as `[place][id]`.
pub struct Encoder {
    scaling: Scaling,
    input: Conv,
    blocks: Vec<Block>,
    output: Conv,
}

struct Block {
    path: Vec<Conv>,
    /// Only a block that widens has one, and such a block begins with a pool.
    shortcut: Option<Conv>,
}

impl Encoder {
    pub fn new(checkpoint: &Checkpoint, pixels: PixelScale, target: Target) -> Result<Self> {
        let parts = Parts { checkpoint, target };
        let input = parts.conv("input", square(3, BASE, 7))?;
        let blocks = target.load_each(BLOCKS, |number| parts.block(number))?;
        let output = parts.conv("output.conv", square(width_of(BLOCKS - 1), IDS, 1))?;
        checkpoint.must_be_used_up("blocks.")?;
        Ok(Self { scaling: Scaling::new(target, pixels), input, blocks, output })
    }
}

impl Network for Encoder {
    fn embed(&self, clips: &Tensor) -> Tensor {
        let mut features = self.scaling.apply(&clips.squeeze_dim(1)).movedim(-1, 1);
        features = self.input.apply(&features);
        for block in &self.blocks {
            features = block.apply(features);
        }
        let logits = self.output.apply(&features.relu_());
        logits.movedim(1, -1).flatten(1, -1)
    }
}

impl Block {
    fn apply(&self, input: Tensor) -> Tensor {
        let input = if self.shortcut.is_some() { max_pool(input, &HALVE) } else { input };
        let mut output = chain(&self.path, &input.relu());
        output += match &self.shortcut {
            Some(conv) => conv.apply(&input),
            None => input,
        };
        output
    }
}

fn width_of(block: usize) -> usize {
    BASE << (block / BLOCKS_PER_GROUP)
}

fn square(inputs: usize, outputs: usize, side: usize) -> Geometry {
    Geometry::new(inputs, outputs, &[side, side])
}

/// Reads the encoder's layers.
struct Parts<'a> {
    checkpoint: &'a Checkpoint,
    target: Target,
}

impl Parts<'_> {
    fn block(&self, number: usize) -> Result<Block> {
        let name = format!("group_{}.block_{}", number / BLOCKS_PER_GROUP + 1, number % BLOCKS_PER_GROUP + 1);
        let inputs = width_of(number.saturating_sub(1));
        let outputs = width_of(number);
        let inner = outputs / 4;
        let step = |number| format!("{name}.res_path.conv_{number}");
        let path = vec![
            self.conv(&step(1), square(inputs, inner, 3))?,
            self.conv(&step(2), square(inner, inner, 3))?,
            self.conv(&step(3), square(inner, inner, 3))?,
            self.scaled_conv(&step(4), square(inner, outputs, 1), RESIDUAL_GAIN)?,
        ];
        let shortcut = (inputs != outputs).then(|| self.conv(&format!("{name}.id_path"), square(inputs, outputs, 1)));
        Ok(Block { path, shortcut: shortcut.transpose()? })
    }

    fn conv(&self, name: &str, geometry: Geometry) -> Result<Conv> {
        self.scaled_conv(name, geometry, 1.0)
    }

    fn scaled_conv(&self, name: &str, geometry: Geometry, gain: f32) -> Result<Conv> {
        let mut parameters = Parameters {
            weights: self.checkpoint.floats(&format!("blocks.{name}.w"), &geometry.shape())?,
            bias: self.checkpoint.floats(&format!("blocks.{name}.b"), &[geometry.outputs])?,
        };
        parameters.scale_outputs(gain);
        Ok(Conv::new(self.target, &parameters, geometry))
    }
}

/// The best id at each place of an [`Encoder`]'s rows.
pub struct Ids(pub Arc<dyn Network>);

impl Network for Ids {
    fn embed(&self, clips: &Tensor) -> Tensor {
        let logits = self.0.embed(clips).unflatten(1, [-1, IDS as i64]);
        let (best, ids) = logits.max_dim(-1, /* keepdim */ false);
        ids.to_kind(Kind::Float).masked_fill(&best.isfinite().logical_not(), f64::NAN)
    }
}

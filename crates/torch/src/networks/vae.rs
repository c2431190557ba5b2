//! The encoder of DALL-E's discrete VAE.

use std::sync::Arc;

use reelpack_models::network::Pool;
use reelpack_models::{Checkpoint, PixelScale};
use reelpack_runtime::Result;
use tch::{Kind, Tensor};

use super::Network;
use super::residual::chain;
use crate::layers::{Conv, Scaling, Target, max_pool};

/// The ids that each place chooses from.
const IDS: usize = 8192;
const BASE: usize = 256;
const BLOCKS: usize = 8;
/// Each block adds its residual times this.
const RESIDUAL_GAIN: f32 = 1.0 / (BLOCKS * BLOCKS) as f32;
const HALVE: Pool = Pool { size: [1, 2, 2], stride: [1, 2, 2], before: [0; 3] };

/// Its rows are logits, as `[place][id]`.
pub struct Encoder {
    scaling: Scaling,
    input: Conv,
    /// The path of each, and the shortcut of those that widen, which follow a pool.
    blocks: Vec<(Vec<Conv>, Option<Conv>)>,
    output: Conv,
}

impl Encoder {
    pub fn new(checkpoint: &Checkpoint, pixels: PixelScale, target: Target) -> Result<Self> {
        let conv = |name: &str, [inputs, outputs]: [usize; 2], side: usize, gain: f32| {
            let shape = [outputs, inputs, side, side];
            let part = |part, shape: &[usize]| {
                let values = checkpoint.floats(&format!("blocks.{name}.{part}"), shape)?;
                Result::<Vec<f32>>::Ok(values.into_iter().map(|value| value * gain).collect())
            };
            Result::<Conv>::Ok(Conv::new(target, &part("w", &shape)?, &part("b", &shape[..1])?, &shape))
        };
        let input = conv("input", [3, BASE], 7, 1.0)?;
        let blocks = target.load_each(BLOCKS, |number| {
            let name = format!("group_{}.block_{}", number / 2 + 1, number % 2 + 1);
            let [inputs, outputs] = [number.saturating_sub(1), number].map(|number| BASE << (number / 2));
            let (step, inner) = (|number| format!("{name}.res_path.conv_{number}"), outputs / 4);
            let path = vec![
                conv(&step(1), [inputs, inner], 3, 1.0)?,
                conv(&step(2), [inner; 2], 3, 1.0)?,
                conv(&step(3), [inner; 2], 3, 1.0)?,
                conv(&step(4), [inner, outputs], 1, RESIDUAL_GAIN)?,
            ];
            let shortcut = (inputs != outputs).then(|| conv(&format!("{name}.id_path"), [inputs, outputs], 1, 1.0));
            Ok((path, shortcut.transpose()?))
        })?;
        let output = conv("output.conv", [8 * BASE, IDS], 1, 1.0)?;
        checkpoint.must_be_used_up("blocks.")?;
        let scaling = Scaling::new(target, pixels);
        Ok(Self { scaling, input, blocks, output })
    }
}

impl Network for Encoder {
    fn embed(&self, clips: &Tensor) -> Tensor {
        let start = self.input.apply(&self.scaling.apply(&clips.squeeze_dim(1)).movedim(-1, 1));
        let mut features = self.blocks.iter().fold(start, |input, (path, shortcut)| {
            let input = if shortcut.is_some() { max_pool(input, &HALVE) } else { input };
            let mut output = chain(path, &input.relu());
            output += shortcut.as_ref().map(|conv| conv.apply(&input)).unwrap_or(input);
            output
        });
        self.output.apply(&features.relu_()).movedim(1, -1).flatten(1, -1).to_kind(Kind::Float)
    }
}

/// The best id at each place of an [`Encoder`]'s rows.
pub struct Ids(pub Arc<dyn Network>);

impl Network for Ids {
    fn embed(&self, clips: &Tensor) -> Tensor {
        self.0.embed(clips).unflatten(1, [-1, IDS as i64]).argmax(-1, false).to_kind(Kind::Float)
    }
}

//! Each model's network. Adding one takes a file here and a card in `reelpack::model`.

mod clip;
mod residual;
mod s3d;
mod transformer;
mod vae;

use reelpack::Result;
use reelpack::model::{Checkpoint, Model};
use reelpack::worker::protocol::Setup;
use tch::Tensor;

pub use clip::TextTower;

use crate::layers::Target;

/// A network whose weights are on a device.
pub trait Network: Send + Sync {
    /// Takes bytes as `[clip][frame][row][column][rgb]`, and gives a row of `f32` for each clip.
    fn embed(&self, clips: &Tensor) -> Tensor;
}

/// `width` is that of the rows, where the model offers a choice.
pub fn load(setup: &Setup, checkpoint: &Checkpoint, width: usize, target: Target) -> Result<Box<dyn Network>> {
    Ok(match setup.model {
        Model::S3d => Box::new(s3d::S3d::new(checkpoint, width, target)?),
        Model::Resnet => Box::new(residual::resnet(checkpoint, target)?),
        Model::Resnext => Box::new(residual::resnext(checkpoint, target)?),
        Model::Vmz => Box::new(residual::r2plus1d(checkpoint, target)?),
        Model::Vae => Box::new(vae::Encoder::new(checkpoint, width, target)?),
        Model::Clip => Box::new(clip::Vision::of_frames(checkpoint, &setup.recipe, target)?),
        Model::Xclip => Box::new(clip::Vision::of_clips(checkpoint, &setup.recipe, target)?),
    })
}

/// The usual clips in a batch on a CPU and on a GPU. On a CPU a batch pays only where a clip's
/// activations are small beside the weights.
pub fn batch_sizes(model: Model) -> [usize; 2] {
    match model {
        Model::S3d | Model::Vmz | Model::Xclip => [1, 32],
        Model::Resnet | Model::Resnext => [2, 64],
        Model::Vae => [1, 16],
        Model::Clip => [8, 256],
    }
}

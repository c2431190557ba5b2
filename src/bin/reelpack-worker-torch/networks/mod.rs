//! Each model's network. Adding one takes a file here and a card in `reelpack::model`.

mod clip;
mod residual;
mod s3d;
mod transformer;
mod vae;

use std::sync::Arc;

use reelpack::Result;
use reelpack::model::{Checkpoint, Model, VAE_PLACES};
use reelpack::video::Recipe;
use reelpack::worker::protocol::Setup;
use tch::Tensor;

pub use clip::TextTower;

use crate::layers::Target;

/// A network whose weights are on a device.
pub trait Network: Send + Sync {
    /// Takes bytes as `[clip][frame][row][column][rgb]`, and gives a row of `f32` for each clip.
    fn embed(&self, clips: &Tensor) -> Tensor;
}

pub fn load(setup: &Setup, checkpoint: &Checkpoint, target: Target) -> Result<Arc<dyn Network>> {
    Ok(match setup.model {
        Model::S3d => Arc::new(s3d::S3d::new(checkpoint, setup.width, target)?),
        Model::Resnet => Arc::new(residual::resnet(checkpoint, target)?),
        Model::Resnext => Arc::new(residual::resnext(checkpoint, target)?),
        Model::Vmz => Arc::new(residual::r2plus1d(checkpoint, target)?),
        Model::Vae => Arc::new(vae::Encoder::new(checkpoint, target)?),
        Model::Clip => Arc::new(clip::Vision::of_frames(checkpoint, &setup.recipe, target)?),
        Model::Xclip => Arc::new(clip::Vision::of_clips(checkpoint, &setup.recipe, target)?),
    })
}

/// Adds any last step that the probe must not see: a distance between ids would mean nothing.
pub fn finish(setup: &Setup, network: Arc<dyn Network>) -> Arc<dyn Network> {
    if (setup.model, setup.width) == (Model::Vae, VAE_PLACES) { Arc::new(vae::Ids(network)) } else { network }
}

/// The recipe of a probe clip for a CPU, where time is short. Fewer pixels average less error away,
/// so a small clip is no easier.
pub fn quick_probe(Setup { model, recipe, .. }: &Setup) -> Recipe {
    if matches!(model, Model::Clip | Model::Xclip) { *recipe } else { Recipe { size: 64, ..*recipe } }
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

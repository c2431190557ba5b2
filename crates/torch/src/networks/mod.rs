//! The network of each [`Architecture`].

mod network;
mod residual;
mod s3d;
mod speech;
mod transformer;
mod vae;

use std::sync::Arc;

use reelpack_dataset::store::Recipe;
use reelpack_models::Setup;
use reelpack_models::{Architecture, Checkpoint, Values};
use reelpack_runtime::Result;

pub use network::Network;
pub use speech::load_speech;

use crate::layers::Target;

pub fn load(setup: &Setup, checkpoint: &Checkpoint, target: Target) -> Result<Arc<dyn Network>> {
    let network = upload(setup, checkpoint, target)?;
    wait_for_uploads(target.device);
    Ok(network)
}

/// Lanes read the weights from streams of their own.
fn wait_for_uploads(device: tch::Device) {
    if let tch::Device::Cuda(card) = device {
        tch::Cuda::synchronize(card as i64);
    }
}

fn upload(setup: &Setup, checkpoint: &Checkpoint, target: Target) -> Result<Arc<dyn Network>> {
    Ok(match setup.model.card().architecture {
        Architecture::S3d => Arc::new(s3d::S3d::new(checkpoint, setup.is_raw(), target)?),
        Architecture::Resnet(pixels) => Arc::new(residual::resnet(checkpoint, pixels, target)?),
        Architecture::Resnext(pixels) => Arc::new(residual::resnext(checkpoint, pixels, target)?),
        Architecture::R2Plus1d(pixels) => Arc::new(residual::r2plus1d(checkpoint, pixels, target)?),
        Architecture::Vae(pixels) => Arc::new(vae::Encoder::new(checkpoint, pixels, target)?),
        Architecture::Transformer(family) => {
            Arc::new(transformer::Transformer::new(checkpoint, family, &setup.recipe, target)?)
        }
    })
}

/// Adds any last step that the probe must not see: a distance between ids would mean nothing.
pub fn finish(setup: &Setup, network: Arc<dyn Network>) -> Arc<dyn Network> {
    let wants_ids = setup.model.card().row.values == Values::Ids && !setup.is_raw();
    if wants_ids { Arc::new(vae::Ids(network)) } else { network }
}

/// The recipe of a probe clip for a CPU, where time is short. Fewer pixels average less error away,
/// so a small clip is no easier.
pub fn quick_probe(setup: &Setup) -> Recipe {
    match setup.model.card().architecture {
        // Their weights have a position for each patch.
        Architecture::Transformer(_) => setup.recipe,
        _ => Recipe { size: 64, ..setup.recipe },
    }
}

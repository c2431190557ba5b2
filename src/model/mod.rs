//! The models: their frame recipes, their weights, and the networks that turn clips into rows.

mod checkpoint;
pub mod native;
pub mod network;
pub mod probe;
pub mod s3d;
mod weights;

use serde::{Deserialize, Serialize};

pub use checkpoint::Checkpoint;
pub use weights::{Home, Identity};

use crate::video::{Recipe, Scaler};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Model {
    /// S3D trained on HowTo100M, as in VideoCLIP
    #[default]
    S3d,
}

impl Model {
    pub fn recipe(self) -> Recipe {
        Recipe { fps: 30.0, size: 224, window: 30, scaler: Scaler::default(), hflip: false }
    }

    pub fn home(self) -> Home {
        Home { folder_url: "https://www.rocq.inria.fr/cluster-willow/amiech/howto100m", file: "s3d_howto100m.pth" }
    }
}

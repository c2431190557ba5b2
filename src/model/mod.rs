//! The models: their frame recipes, their weights, and the networks that turn clips into rows.
//!
//! S3D is described here, for both executors. The other networks are in the libtorch worker.

mod checkpoint;
pub mod native;
pub mod network;
pub mod probe;
pub mod s3d;
mod weights;
mod whole_module;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use checkpoint::Checkpoint;
pub use reelpack_dataset::store::Identity;
pub use weights::{CONFIG_FILE, Home, STAND_IN_WARNING};

use crate::Result;
use crate::video::Recipe;

/// Where the authors of HowTo100M publish their files.
pub(crate) const HOWTO100M: &str = "https://www.rocq.inria.fr/cluster-willow/amiech/howto100m";
/// The places of a frame that `vae` gives an id each, and the ids that it chooses from.
pub const VAE_PLACES: usize = 32 * 32;
pub const VAE_IDS: usize = 8192;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Model {
    #[default]
    S3d,
    #[serde(rename = "2d")]
    Resnet,
    #[serde(rename = "3d")]
    Resnext,
    Vmz,
    Vae,
    Clip,
    Xclip,
}

/// What there is to know of a model without loading it.
pub struct Card {
    pub network: &'static str,
    pub recipe: Recipe,
    pub row: &'static str,
    pub home: Home,
}

impl Model {
    pub fn all() -> impl Iterator<Item = Self> {
        [Self::S3d, Self::Resnet, Self::Resnext, Self::Vmz, Self::Vae, Self::Clip, Self::Xclip].into_iter()
    }

    pub fn name(self) -> &'static str {
        ["s3d", "2d", "3d", "vmz", "vae", "clip", "xclip"][self as usize]
    }

    pub fn card(self) -> Card {
        let web = |folder_url, file| Home::Web { folder_url, file };
        let (network, recipe, row, home) = match self {
            Self::S3d => ("S3D-G, HowTo100M", Recipe::new(30.0, 224, 30), "512", web(HOWTO100M, "s3d_howto100m.pth")),
            Self::Resnet => (
                "ResNet-152, ImageNet",
                Recipe { crop: false, ..Recipe::new(1.0, 224, 1) },
                "2048",
                web("https://download.pytorch.org/models", "resnet152-394f9c45.pth"),
            ),
            Self::Resnext => {
                ("ResNeXt-101, Kinetics", Recipe::new(24.0, 112, 16), "2048", web(HOWTO100M, "models/resnext101.pth"))
            }
            Self::Vmz => (
                "R(2+1)D-34, IG-65M",
                Recipe { stride: 30, ..Recipe::new(24.0, 112, 10) },
                "512",
                web(
                    "https://github.com/moabitcoin/ig65m-pytorch/releases/download/v1.0.0",
                    "r2plus1d_34_clip8_ig65m_from_scratch-9bae36ae.pth",
                ),
            ),
            Self::Vae => (
                "DALL-E dVAE encoder",
                Recipe::new(2.0, 256, 1),
                "1024 ids",
                web("https://cdn.openai.com/dall-e", "encoder.pkl"),
            ),
            Self::Clip => ("CLIP ViT-B/32", Recipe::new(1.0, 224, 1), "512", Home::Hub("openai/clip-vit-base-patch32")),
            Self::Xclip => ("X-CLIP B/32", Recipe::new(8.0, 224, 8), "512", Home::Hub("microsoft/xclip-base-patch32")),
        };
        Card { network, recipe, row, home }
    }

    /// Values in a row, which for some models the weights decide. `raw` asks for S3D's pooled vector or
    /// for the logits of `vae`.
    pub fn width(self, checkpoint: &Checkpoint, raw: bool) -> Result<usize> {
        Ok(match self {
            Self::S3d if raw => s3d::POOLED,
            Self::S3d => s3d::EMBEDDING,
            // ResNet-18 and 34 have blocks of two convolutions, which do not widen.
            Self::Resnet if !checkpoint.has("layer1.0.conv3.weight") => 512,
            Self::Resnet | Self::Resnext => 2048,
            Self::Vmz => 512,
            Self::Vae if raw => VAE_PLACES * VAE_IDS,
            Self::Vae => VAE_PLACES,
            Self::Clip | Self::Xclip => checkpoint.len_of("visual_projection.weight", 0)?,
        })
    }

    /// Why this model cannot take clips of so many frames, if it cannot.
    pub fn window_problem(self, window: usize) -> Option<&'static str> {
        match self {
            Self::S3d if !window.is_multiple_of(2) => Some("folds frames in pairs, so --window must be even"),
            Self::Resnet | Self::Vae | Self::Clip if window != 1 => Some("takes single frames, so --window must be 1"),
            _ => None,
        }
    }

    /// How many subfolders its feature files are spread over, as in MMPT.
    pub fn subfolders(self) -> u64 {
        if self == Self::Vae { 100 } else { 0 }
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

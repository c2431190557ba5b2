//! Each model's text tower behind one type.

use std::path::{Path, PathBuf};

use super::{clip, s3d};
use crate::model::Model;
use crate::worker::protocol::Device;
use crate::{Error, Result};

pub enum TextTower {
    S3d(s3d::Tower),
    Clip(Box<clip::Tower>),
}

impl TextTower {
    /// The file that turns this model's texts into ids: `given`, or the usual one for these `weights`.
    pub fn locate_vocabulary(model: Model, weights: &Path, given: Option<&Path>) -> Result<PathBuf> {
        Self::must_exist(model)?;
        match given {
            Some(path) => Ok(path.to_owned()),
            None if model == Model::S3d => s3d::locate_dictionary(weights),
            None => model.locate_tokenizer(weights),
        }
    }

    pub fn must_exist(model: Model) -> Result<()> {
        match model {
            Model::S3d | Model::Clip | Model::Xclip => Ok(()),
            _ => Err(Error::Unavailable(format!(
                "the model {model} has no text tower, so its features cannot be set against text; use s3d, clip or xclip"
            ))),
        }
    }

    /// S3D's tower is small, and runs here whatever the `device`.
    pub fn open(model: Model, weights: &Path, vocabulary: &Path, device: Device) -> Result<Self> {
        match model {
            Model::S3d => s3d::Tower::open(weights, vocabulary).map(Self::S3d),
            _ => clip::Tower::open(model, weights, vocabulary, device).map(|tower| Self::Clip(Box::new(tower))),
        }
    }

    /// Whether the tower can make anything of this text. S3D's passes over the words that it does not know.
    pub fn understands(&self, text: &str) -> bool {
        match self {
            Self::S3d(tower) => !tower.ids(text).is_empty(),
            Self::Clip(_) => !text.trim().is_empty(),
        }
    }

    /// An embedding for each text. CLIP's have length 1; S3D's are as the network gives them.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        match self {
            Self::S3d(tower) => Ok(tower.embed(texts)),
            Self::Clip(tower) => tower.embed(texts),
        }
    }
}

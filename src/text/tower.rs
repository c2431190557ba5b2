//! Each kind of text tower behind one type.

use std::path::Path;

use super::clip;
use crate::Result;
use crate::models::{Device, Model, Text, words};

pub enum TextTower {
    Words(Box<words::Tower>),
    Clip(Box<clip::Tower>),
}

impl TextTower {
    /// A tower of word vectors is small, and runs here whatever the `device`.
    pub fn open(model: Model, weights: &Path, vocabulary: &Path, device: Device) -> Result<Self> {
        Ok(match model.text()? {
            Text::Words { .. } => Self::Words(Box::new(words::Tower::open(weights, vocabulary)?)),
            Text::Clip => Self::Clip(Box::new(clip::Tower::open(model, weights, vocabulary, device)?)),
        })
    }

    /// Whether the tower can make anything of this text. S3D's passes over the words that it does not know.
    pub fn understands(&self, text: &str) -> bool {
        match self {
            Self::Words(tower) => !tower.ids(text).is_empty(),
            Self::Clip(_) => !text.trim().is_empty(),
        }
    }

    /// An embedding for each text. CLIP's have length 1; S3D's are as the network gives them.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        match self {
            Self::Words(tower) => Ok(tower.embed(texts)),
            Self::Clip(tower) => tower.embed(texts),
        }
    }
}

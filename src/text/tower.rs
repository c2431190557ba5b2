//! Each kind of text tower behind one type.

use std::path::Path;

use crate::Result;
use crate::models::{Model, Text, native, words};

pub enum TextTower {
    Words(Box<words::Tower>),
    Transformer(Box<native::TextTower>),
}

impl TextTower {
    pub fn open(model: Model, weights: &Path, vocabulary: &Path) -> Result<Self> {
        Ok(match model.text()? {
            Text::Words { .. } => Self::Words(Box::new(words::Tower::open(weights, vocabulary)?)),
            Text::Transformer => {
                let family = model.card().family().expect("its text tower is of its own family");
                Self::Transformer(Box::new(native::TextTower::open(family, weights, vocabulary)?))
            }
        })
    }

    /// Whether the tower can make anything of this text. S3D's passes over the words that it does not know.
    pub fn understands(&self, text: &str) -> bool {
        match self {
            Self::Words(tower) => !tower.ids(text).is_empty(),
            Self::Transformer(_) => !text.trim().is_empty(),
        }
    }

    /// An embedding for each text. A transformer's have length 1; S3D's are as the network gives them.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        match self {
            Self::Words(tower) => Ok(tower.embed(texts)),
            Self::Transformer(tower) => tower.embed(texts),
        }
    }

    /// For each text, at least one row: a transformer's last hidden state of each token, or S3D's embedding of each word.
    pub fn embed_tokens(&self, texts: &[&str]) -> Result<Vec<Vec<Vec<f32>>>> {
        match self {
            Self::Words(tower) => Ok(tower.embed_words(texts)),
            Self::Transformer(tower) => tower.hidden_states(texts),
        }
    }
}

//! What the shapes of a transformer's weights cannot say, from the `config.json` beside them.

use std::path::Path;
use std::sync::Once;

use reelpack_models::{CONFIG_FILE, Checkpoint};
use reelpack_runtime::{Error, Result, progress};
use serde_json::Value;

const USUAL_HEAD_WIDTH: usize = 64;

/// The transformers that one checkpoint may hold.
#[derive(Clone, Copy)]
pub enum Tower {
    Vision,
    /// X-CLIP's, over the embeddings of a clip's frames.
    Integration,
    Text,
}

impl Tower {
    /// How the names of its tensors begin.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Vision => "vision_model",
            Self::Integration => "mit",
            Self::Text => "text_model",
        }
    }

    fn section(self) -> &'static str {
        match self {
            Self::Vision | Self::Integration => "vision_config",
            Self::Text => "text_config",
        }
    }

    fn heads_key(self) -> &'static str {
        match self {
            Self::Vision | Self::Text => "num_attention_heads",
            Self::Integration => "mit_num_attention_heads",
        }
    }
}

#[derive(Clone, Copy)]
pub enum Activation {
    /// OpenAI's, `x * sigmoid(1.702 x)`.
    QuickGelu,
    Gelu,
}

pub struct Config {
    pub heads: usize,
    pub activation: Activation,
}

impl Config {
    /// For a tower whose tokens have this `width`.
    pub fn read(checkpoint: &Checkpoint, tower: Tower, width: usize) -> Result<Self> {
        let path = checkpoint.path().with_file_name(CONFIG_FILE);
        let whole = read_json(&path)?;
        // A checkpoint of one tower has its settings at the top.
        let section = whole.get(tower.section()).unwrap_or(&whole);
        let usual_heads = (width / USUAL_HEAD_WIDTH).max(1);
        let heads = section[tower.heads_key()].as_u64().map_or(usual_heads, |heads| heads as usize);
        let name = section["hidden_act"].as_str().unwrap_or("quick_gelu");
        let activation = match name {
            "quick_gelu" => Some(Activation::QuickGelu),
            "gelu" => Some(Activation::Gelu),
            _ => None,
        };
        match activation {
            Some(activation) if width.is_multiple_of(heads) => Ok(Self { heads, activation }),
            _ => Err(Error::invalid(
                &path,
                format!("{heads} heads with {name} do not fit; give the weights' own config"),
            )),
        }
    }
}

/// Null if there is no such file.
fn read_json(path: &Path) -> Result<Value> {
    static NOTED: Once = Once::new();
    let text = match reelpack_dataset::read_text(path) {
        Err(error) if error.is_not_found() => {
            let note = format!("note: there is no {}, so OpenAI's activation is assumed", path.display());
            NOTED.call_once(|| progress::note(note));
            return Ok(Value::Null);
        }
        text => text?,
    };
    serde_json::from_str(&text).map_err(|error| Error::invalid(path, format!("{error}; download it again")))
}

//! What the shapes of a transformer's weights cannot say, from the `config.json` beside them.

use std::path::Path;
use std::sync::Once;

use reelpack_runtime::{Error, Result, progress};
use serde_json::Value;

use super::{Activation, Family};
use crate::hub::{CONFIG_FILE, read_json};

const USUAL_HEAD_WIDTH: usize = 64;
const USUAL_VISION_HEADS: usize = 12;
const USUAL_INTEGRATION_HEADS: usize = 8;

/// The transformers that one checkpoint may hold.
#[derive(Clone, Copy)]
pub enum Tower {
    Vision,
    /// X-CLIP's, over the embeddings of a clip's frames.
    Integration,
    Text,
}

#[derive(Clone, Copy)]
pub struct Config {
    pub heads: usize,
    pub activation: Activation,
    /// The activation is taken of its input times this, and then divided by it.
    pub steepness: f32,
    pub epsilon: f32,
    /// Whether positions are resampled as a picture would be, with a filter that widens as they shrink.
    pub antialiases_positions: bool,
}

impl Config {
    /// With PyTorch's own GELU and layer norm.
    pub fn plain(heads: usize) -> Self {
        Self { heads, activation: Activation::Gelu, steepness: 1.0, epsilon: 1e-5, antialiases_positions: false }
    }

    /// For a tower of the checkpoint at `weights` whose tokens have this `width`.
    pub fn read(weights: &Path, family: &Family, tower: Tower, width: usize) -> Result<Self> {
        let path = weights.with_file_name(CONFIG_FILE);
        let whole = read_if_present(&path)?;
        let (section, heads_key, usual_heads) = match tower {
            Tower::Vision => ("vision_config", "num_attention_heads", USUAL_VISION_HEADS),
            Tower::Integration => ("vision_config", "mit_num_attention_heads", USUAL_INTEGRATION_HEADS),
            Tower::Text => ("text_config", "num_attention_heads", family.text_heads),
        };
        // A checkpoint of one tower has its settings at the top.
        let section = whole.get(section).unwrap_or(&whole);
        let usual_heads = if whole.is_null() { (width / USUAL_HEAD_WIDTH).max(1) } else { usual_heads };
        let heads = section[heads_key].as_u64().map_or(usual_heads, |heads| heads as usize);
        if !width.is_multiple_of(heads) {
            return Err(Error::invalid(
                &path,
                format!("{heads} heads do not fit tokens of {width}; give the weights' own config"),
            ));
        }
        let name = section["hidden_act"].as_str().unwrap_or(family.activation);
        let activation = match name {
            "gelu" | "gelu_python" => Activation::Gelu,
            "gelu_pytorch_tanh" | "gelu_new" | "gelu_fast" => Activation::TanhGelu,
            "quick_gelu" | "silu" | "swish" => Activation::Silu,
            _ => {
                return Err(Error::invalid(
                    &path,
                    format!("its activation {name:?} is not a GELU or SiLU; use another model"),
                ));
            }
        };
        Ok(Self {
            heads,
            activation,
            steepness: if name == "quick_gelu" { 1.702 } else { 1.0 },
            epsilon: section["layer_norm_eps"].as_f64().map_or(family.epsilon, |epsilon| epsilon as f32),
            antialiases_positions: whole["model_type"] == "dinov2_with_registers",
        })
    }
}

/// Null if there is no such file.
fn read_if_present(path: &Path) -> Result<Value> {
    static NOTED: Once = Once::new();
    if path.exists() {
        return read_json(path);
    }
    NOTED.call_once(|| {
        progress::note(format_args!("note: there is no {}, so the usual settings are assumed", path.display()))
    });
    Ok(Value::Null)
}

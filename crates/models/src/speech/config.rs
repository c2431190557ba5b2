//! What the shapes of Whisper's weights cannot say, from the two configs beside them.

use std::path::Path;

use reelpack_runtime::{Error, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::hub::{CONFIG_FILE, read_json};

/// Older fine-tuned models have none.
pub(super) const GENERATION_FILE: &str = "generation_config.json";

#[derive(Debug, Deserialize)]
pub struct SpeechConfig {
    pub encoder_attention_heads: usize,
    pub decoder_attention_heads: usize,
    /// Tokens that are never written, such as brackets and musical notes.
    #[serde(default)]
    pub suppress_tokens: Vec<u32>,
    /// A layer and a head for each whose attention follows the speech.
    #[serde(default)]
    alignment_heads: Vec<[usize; 2]>,
}

impl SpeechConfig {
    pub fn beside(weights: &Path) -> Result<Self> {
        let path = weights.with_file_name(CONFIG_FILE);
        let mut settings = read_if_whisper(&path)?;
        let generation = weights.with_file_name(GENERATION_FILE);
        if generation.exists()
            && let Value::Object(more) = read_json(&generation)?
        {
            settings.extend(more.into_iter().filter(|(_, value)| !value.is_null()));
        }
        settings.retain(|_, value| !value.is_null());
        serde_json::from_value(settings.into()).map_err(|error| {
            Error::invalid(path, format!("is not a whole config of Whisper ({error}); download it again"))
        })
    }

    /// For each of the decoder's layers, the heads to take word times from, in order.
    pub fn watched_heads(&self, layers: usize) -> Vec<Vec<usize>> {
        let heads = self.decoder_attention_heads;
        // A distilled model may have kept the list of its teacher, which has more layers.
        let fits = |&[layer, head]: &[usize; 2]| layer < layers && head < heads;
        let has_list = !self.alignment_heads.is_empty() && self.alignment_heads.iter().all(fits);
        let is_watched =
            |layer, head| if has_list { self.alignment_heads.contains(&[layer, head]) } else { layer >= layers / 2 };
        (0..layers).map(|layer| (0..heads).filter(|&head| is_watched(layer, head)).collect()).collect()
    }
}

pub(super) fn read_if_whisper(path: &Path) -> Result<serde_json::Map<String, Value>> {
    match read_json(path)? {
        Value::Object(settings) if settings.get("model_type").is_some_and(|kind| kind == "whisper") => Ok(settings),
        _ => Err(Error::invalid(
            path,
            "is not the config of a Whisper model in the layout of `transformers`; \
             give --speech-model one such as openai/whisper-small",
        )),
    }
}

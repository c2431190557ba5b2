//! The towers of CLIP, and of X-CLIP, which adds attention across the frames of a clip.

use reelpack_dataset::store::Recipe;
use reelpack_models::{Checkpoint, PixelScale};
use reelpack_runtime::Result;
use tch::{Device, Kind, Tensor};

use super::config::Tower;
use super::network::Network;
use super::transformer::{self, Layer, Messages, Norm, Parts, Sequences};
use crate::ffi::Constant;
use crate::layers::{Linear, Scaling, Target};

const PATCH_FILTERS: &str = "vision_model.embeddings.patch_embedding.weight";
const VISUAL_PROJECTION: &str = "visual_projection.weight";
const WORDS: &str = "text_model.embeddings.token_embedding.weight";
const TEXT_POSITIONS: &str = "text_model.embeddings.position_embedding.weight";
/// Texts in a batch, which is padded to its longest.
const TEXT_BATCH: usize = 64;

pub struct Vision {
    scaling: Scaling,
    /// The side of a patch, in pixels.
    patch: i64,
    patches: Linear,
    class: Constant,
    positions: Constant,
    first_norm: Norm,
    layers: Vec<Layer>,
    last_norm: Norm,
    projection: Linear,
    integration: Option<Integration>,
}

/// X-CLIP's transformer over the embeddings of a clip's frames.
struct Integration {
    positions: Constant,
    layers: Vec<Layer>,
}

/// How the two vision towers differ within a frame.
struct Variant {
    first_norm: &'static str,
    messages: Messages,
}

// CLIP's norm is spelt so.
const CLIP: Variant = Variant { first_norm: "vision_model.pre_layrnorm", messages: Messages::Without };
const XCLIP: Variant = Variant { first_norm: "vision_model.pre_layernorm", messages: Messages::With };

impl Vision {
    pub fn of_frames(checkpoint: &Checkpoint, recipe: &Recipe, pixels: PixelScale, target: Target) -> Result<Self> {
        Self::new(checkpoint, recipe, pixels, target, CLIP)
    }

    pub fn of_clips(checkpoint: &Checkpoint, recipe: &Recipe, pixels: PixelScale, target: Target) -> Result<Self> {
        let frames = Self::new(checkpoint, recipe, pixels, target, XCLIP)?;
        let width = checkpoint.len_of(VISUAL_PROJECTION, 0)?;
        let parts = Parts::new(checkpoint, target, Tower::Integration, width)?;
        let integration = Integration {
            positions: parts.tensor("mit.position_embedding", &[1, recipe.window, width])?,
            layers: parts.layers(Messages::Without)?,
        };
        Ok(Self { integration: Some(integration), ..frames })
    }

    fn new(
        checkpoint: &Checkpoint,
        recipe: &Recipe,
        pixels: PixelScale,
        target: Target,
        variant: Variant,
    ) -> Result<Self> {
        let width = checkpoint.len_of(PATCH_FILTERS, 0)?;
        let patch = checkpoint.len_of(PATCH_FILTERS, 3)?;
        let parts = Parts::new(checkpoint, target, Tower::Vision, width)?;
        let filters = checkpoint.floats(PATCH_FILTERS, &[width, 3, patch, patch])?;
        let tokens = 1 + (recipe.size / patch).pow(2);
        Ok(Self {
            scaling: Scaling::new(target, pixels),
            patch: patch as i64,
            patches: Linear::without_bias(target, colour_innermost(&filters, patch * patch), width),
            class: parts.tensor("vision_model.embeddings.class_embedding", &[width])?,
            positions: parts.tensor("vision_model.embeddings.position_embedding.weight", &[tokens, width])?,
            first_norm: parts.norm(variant.first_norm)?,
            layers: parts.layers(variant.messages)?,
            last_norm: parts.norm("vision_model.post_layernorm")?,
            projection: parts.projection(VISUAL_PROJECTION)?,
            integration: None,
        })
    }

    /// For each picture, the class token and then one token for each whole patch.
    fn tokens(&self, clips: &Tensor) -> Tensor {
        let (count, frames, side, ..) = clips.size5().expect("five axes");
        let pictures = count * frames;
        let patch = self.patch;
        let across = side / patch;
        let covered = clips.narrow(2, 0, across * patch).narrow(3, 0, across * patch);
        let by_patch = covered.reshape([pictures, across, patch, across, patch * 3]).transpose(2, 3);
        let pixels = self.scaling.apply(&by_patch.reshape([pictures, across * across, patch * patch, 3]));
        let patches = self.patches.apply(&pixels.flatten(2, -1));
        let class = self.class.expand([pictures, 1, -1], /* implicit */ false);
        Tensor::cat(&[class, patches], 1).g_add_(&self.positions)
    }
}

/// Reorders filters from `[colour][pixel]` to `[pixel][colour]`, as a patch's bytes lie.
fn colour_innermost(filters: &[f32], area: usize) -> Vec<f32> {
    let mut reordered = Vec::with_capacity(filters.len());
    for filter in filters.chunks(3 * area) {
        for pixel in 0..area {
            reordered.extend([0, 1, 2].map(|colour| filter[colour * area + pixel]));
        }
    }
    reordered
}

impl Network for Vision {
    fn embed(&self, clips: &Tensor) -> Tensor {
        let (count, frames, ..) = clips.size5().expect("five axes");
        let tokens = self.first_norm.apply(&self.tokens(clips));
        let classes = transformer::run(&self.layers, tokens, Sequences::Pictures { per_clip: frames });
        let mut embeddings = self.projection.apply(&self.last_norm.apply(&classes)).view([count, frames, -1]);
        if let Some(Integration { positions, layers }) = &self.integration {
            embeddings += transformer::run(layers, &embeddings + &**positions, Sequences::Plain);
        }
        embeddings.mean_dim(1, /* keepdim */ false, Kind::Float)
    }
}

/// X-CLIP can adapt a text to one video, which needs that video's patches. Stored rows get the plain text.
pub struct TextTower {
    words: Constant,
    positions: Constant,
    layers: Vec<Layer>,
    norm: Norm,
    projection: Linear,
}

impl TextTower {
    pub fn new(checkpoint: &Checkpoint, target: Target) -> Result<Self> {
        let width = checkpoint.len_of(WORDS, 1)?;
        let parts = Parts::new(checkpoint, target, Tower::Text, width)?;
        let table = |name| parts.tensor(name, &[checkpoint.len_of(name, 0)?, width]);
        Ok(Self {
            words: table(WORDS)?,
            positions: table(TEXT_POSITIONS)?,
            layers: parts.layers(Messages::Without)?,
            norm: parts.norm("text_model.final_layer_norm")?,
            projection: parts.projection("text_projection.weight")?,
        })
    }

    pub fn embed(&self, texts: &[Vec<u32>]) -> Vec<Vec<f32>> {
        // Texts of like length go together, so that little is padding.
        let mut by_length = Vec::from_iter(0..texts.len());
        by_length.sort_by_key(|&at| texts[at].len());
        let mut embeddings = vec![Vec::new(); texts.len()];
        for places in by_length.chunks(TEXT_BATCH) {
            let batch: Vec<&[u32]> = places.iter().map(|&at| &texts[at][..]).collect();
            for (&at, embedding) in places.iter().zip(self.embed_batch(&batch)) {
                embeddings[at] = embedding;
            }
        }
        embeddings
    }

    /// Each text's embedding is that of its last token.
    fn embed_batch(&self, texts: &[&[u32]]) -> Vec<Vec<f32>> {
        let longest = texts.iter().map(|text| text.len()).max().unwrap_or(0);
        let mut ids = Vec::new();
        let mut last_places = Vec::new();
        for (number, text) in texts.iter().enumerate() {
            ids.extend(text.iter().map(|&id| i64::from(id)));
            last_places.push(ids.len() as i64 - 1);
            ids.resize((number + 1) * longest, 0);
        }
        let upload = |values: &[i64]| Tensor::from_slice(values).to_device(self.words.device());
        let words = self.words.index_select(0, &upload(&ids)).view([texts.len() as i64, longest as i64, -1]);
        let tokens = words + self.positions.narrow(0, 0, longest as i64);
        let tokens = transformer::run(&self.layers, tokens, Sequences::Texts);
        let lasts = tokens.flatten(0, 1).index_select(0, &upload(&last_places));
        let embeddings = self.projection.apply(&self.norm.apply(&lasts));
        Vec::try_from(embeddings.to_device(Device::Cpu)).expect("a matrix of floats")
    }
}

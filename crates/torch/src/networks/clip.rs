//! The towers of CLIP, and of X-CLIP, which adds attention across the frames of a clip.

use reelpack_dataset::store::Recipe;
use reelpack_models::{Checkpoint, PixelScale};
use reelpack_runtime::Result;
use tch::{Device, Kind, Tensor};

use super::Network;
use super::transformer::{self, Layer, Norm, Parts, Sequences};
use crate::ffi::Constant;
use crate::layers::{Linear, Scaling, Target};

const HEADS: &str = "num_attention_heads";
/// Texts in a batch, which is padded to its longest.
const TEXT_BATCH: usize = 64;

pub struct Vision {
    scaling: Scaling,
    patch: i64,
    patches: Linear,
    class: Constant,
    positions: Constant,
    first_norm: Norm,
    layers: Vec<Layer>,
    last_norm: Norm,
    projection: Linear,
    /// X-CLIP's positions and layers over the frames' embeddings.
    integration: Option<(Constant, Vec<Layer>)>,
}

impl Vision {
    pub fn of_frames(checkpoint: &Checkpoint, recipe: &Recipe, pixels: PixelScale, target: Target) -> Result<Self> {
        let scaling = Scaling::new(target, pixels);
        Self::new(checkpoint, recipe, target, scaling, false)
    }

    pub fn of_clips(checkpoint: &Checkpoint, recipe: &Recipe, pixels: PixelScale, target: Target) -> Result<Self> {
        let scaling = Scaling::new(target, pixels);
        let frames = Self::new(checkpoint, recipe, target, scaling, true)?;
        let width = checkpoint.len_of("visual_projection.weight", 0)?;
        let parts = Parts::new(checkpoint, target, width, ["vision_config", "mit_num_attention_heads"])?;
        let positions = parts.tensor("mit.position_embedding", &[1, recipe.window, width])?;
        Ok(Self { integration: Some((positions, parts.layers("mit", false)?)), ..frames })
    }

    fn new(checkpoint: &Checkpoint, recipe: &Recipe, target: Target, scaling: Scaling, is_xclip: bool) -> Result<Self> {
        let name = |part: &str| format!("vision_model.{part}");
        let filter = name("embeddings.patch_embedding.weight");
        let (width, patch) = (checkpoint.len_of(&filter, 0)?, checkpoint.len_of(&filter, 3)?);
        let parts = Parts::new(checkpoint, target, width, ["vision_config", HEADS])?;
        // A patch is a row of pixels with the colour innermost.
        let by_colour = checkpoint.floats(&filter, &[width, 3, patch, patch])?;
        let area = patch * patch;
        let by_pixel =
            by_colour.chunks(3 * area).flat_map(|filter| (0..3 * area).map(move |at| filter[at % 3 * area + at / 3]));
        Ok(Self {
            scaling,
            patch: patch as i64,
            patches: Linear::new(target, &by_pixel.collect::<Vec<_>>(), &vec![0.0; width]),
            class: parts.tensor(&name("embeddings.class_embedding"), &[width])?,
            positions: parts
                .tensor(&name("embeddings.position_embedding.weight"), &[(recipe.size / patch).pow(2) + 1, width])?,
            // CLIP's is spelt so.
            first_norm: parts.norm(&name(if is_xclip { "pre_layernorm" } else { "pre_layrnorm" }))?,
            layers: parts.layers("vision_model", is_xclip)?,
            last_norm: parts.norm(&name("post_layernorm"))?,
            projection: parts.projection("visual_projection.weight")?,
            integration: None,
        })
    }
}

impl Network for Vision {
    fn embed(&self, clips: &Tensor) -> Tensor {
        let (count, frames, side, ..) = clips.size5().expect("five axes");
        let (pictures, patch, across) = (count * frames, self.patch, side / self.patch);
        let whole = clips.narrow(2, 0, across * patch).narrow(3, 0, across * patch);
        let bytes = whole.reshape([pictures, across, patch, across, patch * 3]).transpose(2, 3);
        let pixels = self.scaling.apply(&bytes.reshape([pictures, across * across, patch * patch, 3]));
        let class = self.class.expand([pictures, 1, -1], false);
        let tokens = Tensor::cat(&[class, self.patches.apply(&pixels.flatten(2, -1))], 1).g_add_(&self.positions);
        let first = transformer::run(&self.layers, self.first_norm.apply(&tokens), Sequences::Frames(frames));
        let mut embeddings = self.projection.apply(&self.last_norm.apply(&first)).view([count, frames, -1]);
        if let Some((positions, layers)) = &self.integration {
            embeddings += transformer::run(layers, &embeddings + &**positions, Sequences::Plain);
        }
        embeddings.mean_dim(1, false, Kind::Float)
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
        let [words, positions] =
            ["token", "position"].map(|kind| format!("text_model.embeddings.{kind}_embedding.weight"));
        let parts = Parts::new(checkpoint, target, checkpoint.len_of(&words, 1)?, ["text_config", HEADS])?;
        let table = |name| parts.tensor(name, &[checkpoint.len_of(name, 0)?, parts.width]);
        Ok(Self {
            words: table(&words)?,
            positions: table(&positions)?,
            layers: parts.layers("text_model", false)?,
            norm: parts.norm("text_model.final_layer_norm")?,
            projection: parts.projection("text_projection.weight")?,
        })
    }

    /// Each text's embedding is that of its last token.
    pub fn embed(&self, texts: &[Vec<u32>]) -> Vec<Vec<f32>> {
        let (mut order, mut embeddings) = (Vec::from_iter(0..texts.len()), vec![Vec::new(); texts.len()]);
        order.sort_by_key(|&at| texts[at].len());
        let upload = |values: Vec<i64>| Tensor::from_slice(&values).to_device(self.words.device());
        for batch in order.chunks(TEXT_BATCH) {
            let len = batch.last().map_or(0, |&longest| texts[longest].len());
            let padded = |&at: &usize| texts[at].iter().map(|&id| i64::from(id)).chain(std::iter::repeat(0)).take(len);
            let words = self.words.index_select(0, &upload(batch.iter().flat_map(padded).collect()));
            let tokens = words.view([batch.len() as i64, len as i64, -1]) + self.positions.narrow(0, 0, len as i64);
            let lasts = (0..).zip(batch).map(|(row, &at)| (row * len + texts[at].len() - 1) as i64).collect();
            let ends =
                transformer::run(&self.layers, tokens, Sequences::Texts).flatten(0, 1).index_select(0, &upload(lasts));
            let rows = Vec::<Vec<f32>>::try_from(self.projection.apply(&self.norm.apply(&ends)).to_device(Device::Cpu));
            batch.iter().zip(rows.expect("a matrix of floats")).for_each(|(&at, row)| embeddings[at] = row);
        }
        embeddings
    }
}

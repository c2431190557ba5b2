//! A text tower: from the words of a text to one embedding.

use reelpack_runtime::Result;

use super::config::Tower;
use super::layer::{Layer, Pass};
use super::reader::Reader;
use super::{Before, Family, Kind, Ops, Sight};
use crate::checkpoint::{Checkpoint, Table};

const PREFIX: &str = "text_model.";
const POSITIONS: &str = "embeddings.position_embedding.weight";

/// X-CLIP can adapt a text to one video, which needs that video's patches. Stored rows get the plain text.
pub struct TextStack<O: Ops> {
    pub words: Table,
    /// The most tokens that a text may have.
    pub longest: usize,
    pub sight: Sight,
    positions: O::Tokens,
    layers: Vec<Layer<O>>,
    final_norm: O::Norm,
    projection: O::Linear,
}

impl<O: Ops> TextStack<O> {
    pub fn load(ops: &O, checkpoint: &Checkpoint, family: &Family) -> Result<Self> {
        let words = checkpoint.table(&format!("{PREFIX}embeddings.token_embedding.weight"))?;
        let width = words.width();
        let reader = Reader::new(ops, checkpoint, family, Tower::Text, PREFIX, width)?;
        let longest = checkpoint.len_of(&reader.name(POSITIONS), 0)?;
        let is_siglip = family.kind == Kind::Siglip;
        let projection =
            if is_siglip { reader.parameters("head", width)? } else { checkpoint.linear("text_projection", width)? };
        Ok(Self {
            words,
            longest,
            sight: if is_siglip { Sight::All } else { Sight::Causal },
            positions: ops.constant(&reader.floats(POSITIONS, &[longest, width])?, width),
            layers: reader.layers()?,
            final_norm: ops.norm(reader.norm("final_layer_norm")?),
            projection: ops.linear(&Before::Norm(reader.norm("final_layer_norm")?), &projection),
        })
    }

    /// `tokens` are rows of [`Self::words`]. `lasts` picks the last token of each text from the result of the layers.
    pub fn embed(&self, ops: &O, tokens: O::Tokens, lasts: impl FnOnce(O::Tokens) -> O::Tokens) -> O::Tokens {
        ops.apply(&self.projection, &lasts(self.through_layers(ops, tokens)))
    }

    /// What `transformers` calls `last_hidden_state`.
    pub fn hidden_states(&self, ops: &O, tokens: O::Tokens) -> O::Tokens {
        let mut tokens = self.through_layers(ops, tokens);
        ops.normalize(&self.final_norm, &mut tokens);
        tokens
    }

    fn through_layers(&self, ops: &O, mut tokens: O::Tokens) -> O::Tokens {
        ops.add(&mut tokens, &self.positions);
        self.layers.iter().fold(tokens, |tokens, layer| layer.apply(ops, tokens, Pass::plain(self.sight)))
    }
}

//! A vision tower: from the patches of a clip's frames to one embedding.

use reelpack_dataset::store::{PixelScale, Recipe};
use reelpack_runtime::Result;

use super::config::Tower;
use super::layer::{FeedForward, Layer, Pass, SelfAttention};
use super::reader::Reader;
use super::{Before, Family, Kind, Ops, Sight, positions};
use crate::checkpoint::{Checkpoint, Parameters};

/// What a tower's tensors may start with, depending on the class that saved it.
const PREFIXES: [&str; 5] = ["vision_model.", "vit.", "dinov2.", "dinov2_with_registers.", ""];
const PROJECTION: &str = "visual_projection";

/// How an executor must cut frames up: each patch is a token of `[row][column][rgb]`, with its pixels scaled.
#[derive(Clone, Copy)]
pub struct Patching {
    /// In pixels.
    pub side: usize,
    /// Patches in a row and in a column. Any pixels past them are not used.
    pub across: usize,
    pub pixels: PixelScale,
}

pub struct Vision<O: Ops> {
    ends: Ends<O>,
    layers: Vec<Layer<O>>,
}

/// All of a tower but its layers.
struct Ends<O: Ops> {
    patching: Patching,
    patches: O::Linear,
    patch_positions: O::Tokens,
    /// The class token and any registers.
    leading: Option<O::Tokens>,
    first_norm: Option<O::Norm>,
    head: Head<O>,
}

enum Head<O: Ops> {
    NormedClass(O::Norm),
    ProjectedClass { projection: O::Linear, integration: Option<Integration<O>> },
    Gathered { attention: SelfAttention<O>, feed_forward: FeedForward<O> },
}

/// X-CLIP's transformer over the embeddings of a clip's frames.
struct Integration<O: Ops> {
    positions: O::Tokens,
    layers: Vec<Layer<O>>,
}

impl Family {
    /// Values in a row with these weights.
    pub(crate) fn width(&self, checkpoint: &Checkpoint) -> Result<usize> {
        match self.kind {
            Kind::Clip { .. } | Kind::Xclip => checkpoint.len_of(&format!("{PROJECTION}.weight"), 0),
            Kind::Siglip | Kind::Vit => self.token_width(checkpoint),
        }
    }

    fn token_width(&self, checkpoint: &Checkpoint) -> Result<usize> {
        checkpoint.len_of(&format!("{}{}.weight", self.prefix(checkpoint), self.names.patches), 0)
    }

    fn prefix(&self, checkpoint: &Checkpoint) -> &'static str {
        let has_patches = |prefix: &&str| checkpoint.has(&format!("{prefix}{}.weight", self.names.patches));
        PREFIXES.into_iter().find(has_patches).unwrap_or(if self.kind == Kind::Vit { "" } else { PREFIXES[0] })
    }

    fn vision_reader<'a, O: Ops>(&self, ops: &'a O, checkpoint: &'a Checkpoint) -> Result<Reader<'a, O>> {
        Reader::new(ops, checkpoint, self, Tower::Vision, self.prefix(checkpoint), self.token_width(checkpoint)?)
    }
}

impl<O: Ops> Vision<O> {
    pub fn load(ops: &O, checkpoint: &Checkpoint, family: &Family, recipe: &Recipe) -> Result<Self> {
        let reader = family.vision_reader(ops, checkpoint)?;
        Ok(Self { ends: Ends::read(&reader, family, recipe)?, layers: reader.layers()? })
    }

    pub fn patching(&self) -> Patching {
        self.ends.patching
    }

    /// `patches` has a sequence for each frame. The result has one token for each clip of so many `frames`.
    pub fn embed(&self, ops: &O, patches: &O::Tokens, frames: usize) -> O::Tokens {
        let mut tokens = self.ends.begin(ops, patches);
        for (number, layer) in self.layers.iter().enumerate() {
            tokens = layer.apply(ops, tokens, self.ends.pass(frames, number + 1 == self.layers.len()));
        }
        self.ends.finish(ops, tokens, frames)
    }

    /// The same for a single use, with only one layer in memory at a time.
    pub fn embed_once(
        ops: &O,
        checkpoint: &Checkpoint,
        family: &Family,
        recipe: &Recipe,
        patches: impl FnOnce(Patching) -> O::Tokens,
    ) -> Result<O::Tokens> {
        let reader = family.vision_reader(ops, checkpoint)?;
        let ends = Ends::read(&reader, family, recipe)?;
        let mut tokens = ends.begin(ops, &patches(ends.patching));
        let frames = ops.shape(&tokens).sequences;
        let count = reader.layer_count();
        for number in 0..count {
            tokens = reader.layer(number)?.apply(ops, tokens, ends.pass(frames, number + 1 == count));
        }
        Ok(ends.finish(ops, tokens, frames))
    }
}

impl<O: Ops> Ends<O> {
    fn read(reader: &Reader<O>, family: &Family, recipe: &Recipe) -> Result<Self> {
        let Reader { ops, width, .. } = *reader;
        let filters = format!("{}.weight", family.names.patches);
        let side = reader.checkpoint.len_of(&reader.name(&filters), 3)?;
        let pixels = recipe.processor.unwrap_or(family.processor).pixels;
        let patching = Patching { side, across: recipe.size / side, pixels };
        let weights = colour_innermost(&reader.floats(&filters, &[width, 3, side, side])?, side * side);
        let bias = reader.checkpoint.bias(&reader.name(family.names.patches), width)?;
        let Positioned { leading, patches } = Positioned::read(reader, family.kind, patching.across)?;
        let first_norm = match family.kind {
            Kind::Clip { first_norm } => Some(reader.norm(first_norm)?),
            Kind::Xclip => Some(reader.norm("pre_layernorm")?),
            Kind::Siglip | Kind::Vit => None,
        };
        Ok(Self {
            patching,
            patches: ops.linear(&Before::Nothing, &Parameters { weights, bias }),
            patch_positions: ops.constant(&patches, width),
            leading: (!leading.is_empty()).then(|| ops.constant(&leading, width)),
            first_norm: first_norm.map(|norm| ops.norm(norm)),
            head: Head::read(reader, family, recipe)?,
        })
    }

    fn begin(&self, ops: &O, patches: &O::Tokens) -> O::Tokens {
        let mut tokens = ops.apply(&self.patches, patches);
        ops.add(&mut tokens, &self.patch_positions);
        if let Some(leading) = &self.leading {
            tokens = ops.join(leading, &tokens);
        }
        if let Some(norm) = &self.first_norm {
            ops.normalize(norm, &mut tokens);
        }
        tokens
    }

    fn pass(&self, frames: usize, is_last: bool) -> Pass {
        Pass { sight: Sight::All, frames, keeps_first_only: is_last && self.leading.is_some() }
    }

    fn finish(&self, ops: &O, mut tokens: O::Tokens, frames: usize) -> O::Tokens {
        match &self.head {
            Head::NormedClass(norm) => ops.normalize(norm, &mut tokens),
            Head::Gathered { attention, feed_forward } => {
                tokens = ops.apply(&attention.output, &attention.gather(ops, &tokens, 1, Sight::All));
                feed_forward.apply(ops, &mut tokens);
            }
            Head::ProjectedClass { projection, integration } => {
                tokens = ops.regroup(ops.apply(projection, &tokens), frames);
                if let Some(integration) = integration {
                    let integrated = integration.apply(ops, &tokens);
                    ops.add(&mut tokens, &integrated);
                }
                tokens = ops.mean(&tokens);
            }
        }
        tokens
    }
}

/// The tokens that come before the patches, and what is added to each patch for its place.
struct Positioned {
    leading: Vec<f32>,
    patches: Vec<f32>,
}

impl Positioned {
    fn read(reader: &Reader<impl Ops>, kind: Kind, across: usize) -> Result<Self> {
        let width = reader.width;
        let table = |tokens| reader.floats("embeddings.position_embedding.weight", &[tokens, width]);
        match kind {
            Kind::Siglip => Ok(Self { leading: Vec::new(), patches: table(across * across)? }),
            Kind::Clip { .. } | Kind::Xclip => Ok(Self::with_class(
                reader.floats("embeddings.class_embedding", &[width])?,
                table(1 + across * across)?,
            )),
            Kind::Vit => {
                let tokens = |name: &str| reader.checkpoint.len_of(&reader.name(name), 1);
                let (positions, registers) = ("embeddings.position_embeddings", "embeddings.register_tokens");
                let given = (tokens(positions)? - 1).isqrt().max(1);
                let class = reader.floats("embeddings.cls_token", &[1, 1, width])?;
                let mut positioned = Self::with_class(class, reader.floats(positions, &[1, 1 + given * given, width])?);
                if given != across {
                    positioned.patches =
                        positions::resample(&positioned.patches, width, across, reader.config.antialiases_positions);
                }
                if reader.has(registers) {
                    positioned.leading.extend(reader.floats(registers, &[1, tokens(registers)?, width])?);
                }
                Ok(positioned)
            }
        }
    }

    /// The first of the `positions` is the class token's.
    fn with_class(mut class: Vec<f32>, mut positions: Vec<f32>) -> Self {
        let patches = positions.split_off(class.len());
        class.iter_mut().zip(positions).for_each(|(value, position)| *value += position);
        Self { leading: class, patches }
    }
}

impl<O: Ops> Head<O> {
    fn read(reader: &Reader<O>, family: &Family, recipe: &Recipe) -> Result<Self> {
        let Reader { ops, checkpoint, width, .. } = *reader;
        if family.kind == Kind::Vit {
            return Ok(Self::NormedClass(ops.norm(reader.norm("layernorm")?)));
        }
        let last_norm = reader.norm("post_layernorm")?;
        if family.kind == Kind::Siglip {
            let output = reader.parameters_into_tokens("head.attention.out_proj", width)?;
            let attention = reader.attention_of(last_norm, &with_learnt_query(reader)?, &output);
            return Ok(Self::Gathered { attention, feed_forward: reader.feed_forward("head", "head.layernorm")? });
        }
        let projection = checkpoint.linear(PROJECTION, width)?;
        let embedding_width = projection.bias.len();
        let read_integration = || -> Result<_> {
            let reader = Reader::new(ops, checkpoint, family, Tower::Integration, "mit.", embedding_width)?;
            let positions = reader.floats("position_embedding", &[1, recipe.window, embedding_width])?;
            Ok(Integration { positions: ops.constant(&positions, embedding_width), layers: reader.layers()? })
        };
        Ok(Self::ProjectedClass {
            projection: ops.linear(&Before::Norm(last_norm), &projection),
            integration: (family.kind == Kind::Xclip).then(read_integration).transpose()?,
        })
    }
}

/// SigLIP's projections of queries, keys and values, changed so that every token's query is the learnt one.
fn with_learnt_query(reader: &Reader<impl Ops>) -> Result<Parameters> {
    let width = reader.width;
    let probe = reader.floats("head.probe", &[1, 1, width])?;
    let mut weights = reader.floats("head.attention.in_proj_weight", &[3 * width, width])?;
    let mut bias = reader.floats("head.attention.in_proj_bias", &[3 * width])?;
    for (weights, bias) in weights.chunks_mut(width).zip(&mut bias).take(width) {
        *bias += weights.iter().zip(&probe).map(|(weight, value)| weight * value).sum::<f32>();
        weights.fill(0.0);
    }
    Ok(Parameters { weights, bias })
}

impl<O: Ops> Integration<O> {
    fn apply(&self, ops: &O, frames: &O::Tokens) -> O::Tokens {
        let mut tokens = ops.first(frames, ops.shape(frames).tokens);
        ops.add(&mut tokens, &self.positions);
        self.layers.iter().fold(tokens, |tokens, layer| layer.apply(ops, tokens, Pass::plain(Sight::All)))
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

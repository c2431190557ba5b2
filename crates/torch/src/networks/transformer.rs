//! CLIP's transformer, by the names that its tensors have on the Hugging Face Hub.

use std::sync::Once;

use reelpack_models::{CONFIG_FILE, Checkpoint, network};
use reelpack_runtime::{Result, progress};
use serde_json::Value;
use tch::Tensor;

use crate::ffi::Constant;
use crate::layers::{Linear, Target};

const EPSILON: f64 = 1e-5;
/// OpenAI's activation is `x * sigmoid(1.702 x)`. With that factor in the weights, it is SiLU.
const QUICK_GELU: f32 = 1.702;
const USUAL_HEAD_WIDTH: usize = 64;

/// Reads the layers of one tower.
pub struct Parts<'a> {
    pub checkpoint: &'a Checkpoint,
    pub target: Target,
    pub width: usize,
    heads: usize,
    has_quick_gelu: bool,
}

impl<'a> Parts<'a> {
    /// The config beside the weights says what their shapes cannot: in its `section`, under `heads_key`.
    pub fn new(
        checkpoint: &'a Checkpoint,
        target: Target,
        width: usize,
        [section, heads_key]: [&str; 2],
    ) -> Result<Self> {
        let path = checkpoint.path().with_file_name(CONFIG_FILE);
        let invalid = |problem: String| reelpack_dataset::Error::invalid(&path, problem);
        let config: Value = match reelpack_dataset::read_text(&path) {
            Err(error) if error.is_not_found() => {
                static NOTED: Once = Once::new();
                let note = format!("note: there is no {}, so OpenAI's activation is assumed", path.display());
                NOTED.call_once(|| progress::note(note));
                Value::Null
            }
            text => serde_json::from_str(&text?).map_err(|error| invalid(format!("{error}; download it again")))?,
        };
        let config = config.get(section).unwrap_or(&config);
        let heads = config[heads_key].as_u64().map_or((width / USUAL_HEAD_WIDTH).max(1), |heads| heads as usize);
        match config["hidden_act"].as_str().unwrap_or("quick_gelu") {
            activation @ ("quick_gelu" | "gelu") if width.is_multiple_of(heads) => {
                Ok(Self { checkpoint, target, width, heads, has_quick_gelu: activation == "quick_gelu" })
            }
            other => {
                Err(invalid(format!("{heads} heads with {other} do not fit; give the weights' own config")).into())
            }
        }
    }

    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<Constant> {
        Ok(self.target.upload(&self.checkpoint.floats(name, shape)?, shape))
    }

    pub fn linear(&self, name: &str) -> Result<Linear> {
        self.scaled(name, [self.width; 2], [1.0; 2])
    }

    /// With factors on its weights and on its bias.
    fn scaled(&self, name: &str, widths: [usize; 2], factors: [f32; 2]) -> Result<Linear> {
        let network::Linear { mut weights, mut bias } = network::Linear::read(self.checkpoint, name, widths)?;
        for (values, factor) in [&mut weights, &mut bias].into_iter().zip(factors).filter(|pair| pair.1 != 1.0) {
            values.iter_mut().for_each(|value| *value *= factor);
        }
        Ok(Linear::new(self.target, &weights, &bias))
    }

    /// A layer without a bias, into the space that both towers share.
    pub fn projection(&self, name: &str) -> Result<Linear> {
        let outputs = self.checkpoint.len_of(name, 0)?;
        Ok(Linear::new(self.target, &self.checkpoint.floats(name, &[outputs, self.width])?, &vec![0.0; outputs]))
    }

    pub fn norm(&self, name: &str) -> Result<Norm> {
        let part = |part| self.tensor(&format!("{name}.{part}"), &[self.width]);
        Ok(Norm { scale: part("weight")?, shift: part("bias")? })
    }

    fn attention(&self, name: &str, norm: &str) -> Result<Attention> {
        let [query, key, value, output] =
            ["q", "k", "v", "out"].map(|part| self.linear(&format!("{name}.{part}_proj")));
        Ok(Attention {
            query: query?,
            key: key?,
            value: value?,
            output: output?,
            norm: self.norm(norm)?,
            heads: self.heads as i64,
        })
    }

    /// As many layers as the weights have. With `messages`, X-CLIP's.
    pub fn layers(&self, tower: &str, messages: bool) -> Result<Vec<Layer>> {
        let name = |number| format!("{tower}.encoder.layers.{number}");
        let layer = |number| {
            let name = |part: &str| format!("{}.{part}", name(number));
            let attention = self.attention(&name("self_attn"), &name("layer_norm1"))?;
            let hidden = self.checkpoint.len_of(&name("mlp.fc1.weight"), 0)?;
            let factor = if self.has_quick_gelu { QUICK_GELU } else { 1.0 };
            let widen = self.scaled(&name("mlp.fc1"), [self.width, hidden], [factor; 2])?;
            let narrow = self.scaled(&name("mlp.fc2"), [hidden, self.width], [1.0 / factor, 1.0])?;
            let message = messages.then(|| {
                Result::<_>::Ok((
                    self.linear(&name("message_fc"))?,
                    self.attention(&name("message_attn"), &name("message_ln"))?,
                ))
            });
            let (norm, has_quick_gelu) = (self.norm(&name("layer_norm2"))?, self.has_quick_gelu);
            Ok(Layer { message: message.transpose()?, attention, norm, widen, narrow, has_quick_gelu })
        };
        let layers = self.target.load_each(self.checkpoint.count(name), layer)?;
        self.checkpoint.must_be_used_up(&format!("{tower}.encoder.")).map(|()| layers)
    }
}

pub struct Norm {
    scale: Constant,
    shift: Constant,
}

impl Norm {
    pub fn apply(&self, tokens: &Tensor) -> Tensor {
        tokens.layer_norm(self.scale.size(), Some(&*self.scale), Some(&*self.shift), EPSILON, false)
    }
}

struct Attention {
    norm: Norm,
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    heads: i64,
}

impl Attention {
    /// The first `wanted` tokens of `[sequence][token][channel]`, plus what they gather from all.
    fn apply(&self, tokens: &Tensor, wanted: i64, is_causal: bool) -> Tensor {
        let normed = self.norm.apply(tokens);
        let by_head =
            |layer: &Linear, tokens: &Tensor| layer.apply(tokens).unflatten(-1, [self.heads, -1]).transpose(1, 2);
        let (key, value) = (by_head(&self.key, &normed), by_head(&self.value, &normed));
        let query = by_head(&self.query, &normed.narrow(1, 0, wanted));
        let gathered =
            Tensor::scaled_dot_product_attention(&query, &key, &value, None::<Tensor>, 0.0, is_causal, None, false);
        self.output.apply(&gathered.transpose(1, 2).flatten(2, -1)).g_add_(&tokens.narrow(1, 0, wanted))
    }
}

pub struct Layer {
    /// Makes a further token for each frame, from the first tokens of all frames of its clip.
    message: Option<(Linear, Attention)>,
    attention: Attention,
    norm: Norm,
    widen: Linear,
    narrow: Linear,
    has_quick_gelu: bool,
}

/// What a layer's tokens are.
#[derive(Clone, Copy)]
pub enum Sequences {
    /// Pictures, so many to a clip. Only the first token's result is wanted, so the last layer makes no other.
    Frames(i64),
    /// Each token sees those before it.
    Texts,
    Plain,
}

pub fn run(layers: &[Layer], tokens: Tensor, sequences: Sequences) -> Tensor {
    layers.iter().enumerate().fold(tokens, |mut tokens, (number, layer)| {
        let (_, mut wanted, width) = tokens.size3().expect("three axes");
        if let Sequences::Frames(frames) = sequences {
            wanted = if number + 1 == layers.len() { 1 } else { wanted };
            if let Some((linear, attention)) = &layer.message {
                let messages = linear.apply(&tokens.select(1, 0)).view([-1, frames, width]);
                tokens = Tensor::cat(&[tokens, attention.apply(&messages, frames, false).view([-1, 1, width])], 1);
            }
        }
        let tokens = layer.attention.apply(&tokens, wanted, matches!(sequences, Sequences::Texts));
        let mut hidden = layer.widen.apply(&layer.norm.apply(&tokens));
        layer.narrow.apply(&if layer.has_quick_gelu { hidden.silu_() } else { hidden.gelu_("none") }).g_add_(&tokens)
    })
}

//! CLIP's transformer, by the names that its tensors have on the Hugging Face Hub.

use reelpack_models::{Checkpoint, Parameters, network};
use reelpack_runtime::Result;
use tch::Tensor;

use super::config::{Activation, Config, Tower};
use crate::ffi::Constant;
use crate::layers::{Linear, Target};

const EPSILON: f64 = 1e-5;
/// With this factor moved into the weights, OpenAI's activation is SiLU.
const QUICK_GELU: f32 = 1.702;

/// Whether X-CLIP's messages pass between the frames of a clip in each layer.
#[derive(Clone, Copy, PartialEq)]
pub enum Messages {
    With,
    Without,
}

/// Reads the layers of one tower.
pub struct Parts<'a> {
    checkpoint: &'a Checkpoint,
    target: Target,
    tower: Tower,
    width: usize,
    config: Config,
}

impl<'a> Parts<'a> {
    pub fn new(checkpoint: &'a Checkpoint, target: Target, tower: Tower, width: usize) -> Result<Self> {
        Ok(Self { checkpoint, target, tower, width, config: Config::read(checkpoint, tower, width)? })
    }

    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<Constant> {
        Ok(self.target.upload(&self.checkpoint.floats(name, shape)?, shape))
    }

    /// A layer without a bias, into the space that both towers share.
    pub fn projection(&self, name: &str) -> Result<Linear> {
        let outputs = self.checkpoint.len_of(name, 0)?;
        let weights = self.checkpoint.floats(name, &[outputs, self.width])?;
        Ok(Linear::without_bias(self.target, weights, outputs))
    }

    pub fn norm(&self, name: &str) -> Result<Norm> {
        let part = |part| self.tensor(&format!("{name}.{part}"), &[self.width]);
        Ok(Norm { scale: part("weight")?, shift: part("bias")? })
    }

    /// As many layers as the weights have.
    pub fn layers(&self, messages: Messages) -> Result<Vec<Layer>> {
        let encoder = format!("{}.encoder.", self.tower.prefix());
        let name = |number| format!("{encoder}layers.{number}");
        let layers =
            self.target.load_each(self.checkpoint.count(name), |number| self.layer(&name(number), messages))?;
        self.checkpoint.must_be_used_up(&encoder)?;
        Ok(layers)
    }

    fn layer(&self, name: &str, messages: Messages) -> Result<Layer> {
        Ok(Layer {
            attention: self.attention(&format!("{name}.self_attn"), &format!("{name}.layer_norm1"))?,
            feed_forward: self.feed_forward(name)?,
            messenger: (messages == Messages::With).then(|| self.messenger(name)).transpose()?,
        })
    }

    fn attention(&self, name: &str, norm: &str) -> Result<Attention> {
        let projection = |part| self.square(&format!("{name}.{part}_proj"));
        Ok(Attention {
            query: projection("q")?,
            key: projection("k")?,
            value: projection("v")?,
            output: projection("out")?,
            norm: self.norm(norm)?,
            heads: self.config.heads as i64,
        })
    }

    fn feed_forward(&self, layer: &str) -> Result<FeedForward> {
        let hidden = self.checkpoint.len_of(&format!("{layer}.mlp.fc1.weight"), 0)?;
        let mut widen = self.parameters(&format!("{layer}.mlp.fc1"), self.width, hidden)?;
        let mut narrow = self.parameters(&format!("{layer}.mlp.fc2"), hidden, self.width)?;
        if let Activation::QuickGelu = self.config.activation {
            widen.scale_outputs(QUICK_GELU);
            narrow.scale_inputs(1.0 / QUICK_GELU);
        }
        Ok(FeedForward {
            norm: self.norm(&format!("{layer}.layer_norm2"))?,
            widen: Linear::new(self.target, &widen),
            activation: self.config.activation,
            narrow: Linear::new(self.target, &narrow),
        })
    }

    fn messenger(&self, layer: &str) -> Result<Messenger> {
        Ok(Messenger {
            summary: self.square(&format!("{layer}.message_fc"))?,
            attention: self.attention(&format!("{layer}.message_attn"), &format!("{layer}.message_ln"))?,
        })
    }

    /// A linear layer that keeps the width.
    fn square(&self, name: &str) -> Result<Linear> {
        Ok(Linear::new(self.target, &self.parameters(name, self.width, self.width)?))
    }

    fn parameters(&self, name: &str, inputs: usize, outputs: usize) -> Result<Parameters> {
        Ok(network::Linear::read(self.checkpoint, name, inputs, outputs)?.parameters)
    }
}

pub struct Norm {
    scale: Constant,
    shift: Constant,
}

impl Norm {
    pub fn apply(&self, tokens: &Tensor) -> Tensor {
        tokens.layer_norm(self.scale.size(), Some(&*self.scale), Some(&*self.shift), EPSILON, /* cudnn */ false)
    }
}

/// Which tokens each token attends to.
#[derive(Clone, Copy, PartialEq)]
enum Sight {
    All,
    /// Itself and those before it.
    Causal,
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
    /// The first `wanted` tokens of `[sequence][token][channel]`, plus what they gather.
    fn apply(&self, tokens: &Tensor, wanted: i64, sight: Sight) -> Tensor {
        let by_head = |tokens: Tensor| tokens.unflatten(-1, [self.heads, -1]).transpose(1, 2);
        let normed = self.norm.apply(tokens);
        let key = by_head(self.key.apply(&normed));
        let value = by_head(self.value.apply(&normed));
        let query = by_head(self.query.apply(&normed.narrow(1, 0, wanted)));
        let gathered = Tensor::scaled_dot_product_attention(
            &query,
            &key,
            &value,
            /* attn_mask */ None::<Tensor>,
            /* dropout_p */ 0.0,
            sight == Sight::Causal,
            /* scale */ None,
            /* enable_gqa */ false,
        );
        let gathered = gathered.transpose(1, 2).flatten(2, -1);
        self.output.apply(&gathered).g_add_(&tokens.narrow(1, 0, wanted))
    }
}

struct FeedForward {
    norm: Norm,
    widen: Linear,
    activation: Activation,
    narrow: Linear,
}

impl FeedForward {
    /// The tokens, plus what the two layers make of each.
    fn apply(&self, tokens: &Tensor) -> Tensor {
        let mut hidden = self.widen.apply(&self.norm.apply(tokens));
        let activated = match self.activation {
            Activation::QuickGelu => hidden.silu_(),
            Activation::Gelu => hidden.gelu_("none"),
        };
        self.narrow.apply(&activated).g_add_(tokens)
    }
}

/// Makes a further token for each frame, from the first tokens of all frames of its clip.
struct Messenger {
    summary: Linear,
    attention: Attention,
}

impl Messenger {
    fn append_to(&self, tokens: Tensor, frames: i64) -> Tensor {
        let (_, _, width) = tokens.size3().expect("three axes");
        let summaries = self.summary.apply(&tokens.select(1, 0)).view([-1, frames, width]);
        let messages = self.attention.apply(&summaries, frames, Sight::All).view([-1, 1, width]);
        Tensor::cat(&[tokens, messages], 1)
    }
}

pub struct Layer {
    messenger: Option<Messenger>,
    attention: Attention,
    feed_forward: FeedForward,
}

/// What a layer's tokens are.
#[derive(Clone, Copy)]
pub enum Sequences {
    /// Only the first token's result is wanted, so the last layer makes no other.
    Pictures {
        per_clip: i64,
    },
    /// Each token sees those before it.
    Texts,
    Plain,
}

pub fn run(layers: &[Layer], mut tokens: Tensor, sequences: Sequences) -> Tensor {
    let sight = if matches!(sequences, Sequences::Texts) { Sight::Causal } else { Sight::All };
    for (number, layer) in layers.iter().enumerate() {
        let (_, mut wanted, _) = tokens.size3().expect("three axes");
        if let Sequences::Pictures { per_clip } = sequences {
            if number + 1 == layers.len() {
                wanted = 1;
            }
            if let Some(messenger) = &layer.messenger {
                tokens = messenger.append_to(tokens, per_clip);
            }
        }
        tokens = layer.attention.apply(&tokens, wanted, sight);
        tokens = layer.feed_forward.apply(&tokens);
    }
    tokens
}

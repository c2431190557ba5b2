//! One layer of a transformer, and how tokens go through it.

use super::{Attention, Ops, Sight};

pub struct SelfAttention<O: Ops> {
    /// Gives each token's query, key and value.
    pub project: O::Linear,
    pub output: O::Linear,
    pub heads: usize,
}

impl<O: Ops> SelfAttention<O> {
    /// What the first `wanted` tokens of each sequence gather, before the last linear layer.
    pub fn gather(&self, ops: &O, tokens: &O::Tokens, wanted: usize, sight: Sight) -> O::Tokens {
        let attention = Attention { heads: self.heads, tokens: ops.shape(tokens).tokens, wanted, sight };
        ops.attend(attention, &ops.apply(&self.project, tokens))
    }

    /// Those tokens, plus what they gather.
    fn apply(&self, ops: &O, mut tokens: O::Tokens, wanted: usize, sight: Sight) -> O::Tokens {
        let gathered = self.gather(ops, &tokens, wanted, sight);
        if wanted < ops.shape(&tokens).tokens {
            tokens = ops.first(&tokens, wanted);
        }
        ops.add_to(&self.output, &gathered, &mut tokens);
        tokens
    }
}

pub struct FeedForward<O: Ops> {
    pub widen: O::Linear,
    pub narrow: O::Linear,
}

impl<O: Ops> FeedForward<O> {
    /// Adds to each token what the two layers make of it.
    pub fn apply(&self, ops: &O, tokens: &mut O::Tokens) {
        let hidden = ops.apply(&self.widen, tokens);
        ops.add_to(&self.narrow, &hidden, tokens);
    }
}

/// X-CLIP's: makes a further token for each frame, from the first tokens of all frames of its clip.
pub struct Messenger<O: Ops> {
    pub summary: O::Linear,
    pub attention: SelfAttention<O>,
}

impl<O: Ops> Messenger<O> {
    fn append_to(&self, ops: &O, tokens: &O::Tokens, frames: usize) -> O::Tokens {
        let summaries = ops.regroup(ops.apply(&self.summary, &ops.first(tokens, 1)), frames);
        let messages = self.attention.apply(ops, summaries, frames, Sight::All);
        ops.join(tokens, &ops.regroup(messages, 1))
    }
}

pub struct Layer<O: Ops> {
    pub messenger: Option<Messenger<O>>,
    pub attention: SelfAttention<O>,
    pub feed_forward: FeedForward<O>,
}

/// How one layer is run.
#[derive(Clone, Copy)]
pub struct Pass {
    pub sight: Sight,
    /// Sequences that belong to one clip.
    pub frames: usize,
    /// Whether only each sequence's first token is used from here on.
    pub keeps_first_only: bool,
}

impl Pass {
    pub fn plain(sight: Sight) -> Self {
        Self { sight, frames: 1, keeps_first_only: false }
    }
}

impl<O: Ops> Layer<O> {
    pub fn apply(&self, ops: &O, mut tokens: O::Tokens, pass: Pass) -> O::Tokens {
        let wanted = if pass.keeps_first_only { 1 } else { ops.shape(&tokens).tokens };
        if let Some(messenger) = &self.messenger {
            tokens = messenger.append_to(ops, &tokens, pass.frames);
        }
        tokens = self.attention.apply(ops, tokens, wanted, pass.sight);
        self.feed_forward.apply(ops, &mut tokens);
        tokens
    }
}

//! What an executor must be able to do for a transformer.

use reelpack_runtime::Result;

use super::{Attention, Before, Norm};
use crate::checkpoint::Parameters;

#[derive(Clone, Copy)]
pub struct Shape {
    pub sequences: usize,
    /// In each sequence.
    pub tokens: usize,
}

pub trait Ops: Sync {
    /// `[sequence][token][channel]`.
    type Tokens: Send + Sync;
    type Linear: Send + Sync;
    type Norm: Send + Sync;

    /// One sequence.
    fn constant(&self, values: &[f32], width: usize) -> Self::Tokens;
    fn linear(&self, before: &Before, parameters: &Parameters) -> Self::Linear;
    fn norm(&self, norm: Norm) -> Self::Norm;
    /// Loads `count` parts of a network, side by side if it can. An error is that of the first part that has one.
    fn load_each<T: Send>(&self, count: usize, load: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>>;

    fn apply(&self, linear: &Self::Linear, input: &Self::Tokens) -> Self::Tokens;
    fn add_to(&self, linear: &Self::Linear, input: &Self::Tokens, sums: &mut Self::Tokens);
    fn normalize(&self, norm: &Self::Norm, tokens: &mut Self::Tokens);
    /// Each token of `projected` is a query, a key and a value, side by side.
    fn attend(&self, attention: Attention, projected: &Self::Tokens) -> Self::Tokens;

    fn shape(&self, tokens: &Self::Tokens) -> Shape;
    /// The first `count` tokens of each sequence.
    fn first(&self, tokens: &Self::Tokens, count: usize) -> Self::Tokens;
    /// The same tokens in the same order, `count` to a sequence.
    fn regroup(&self, tokens: Self::Tokens, count: usize) -> Self::Tokens;
    /// Each sequence of `front`, or its only one, followed by the same sequence of `back`.
    fn join(&self, front: &Self::Tokens, back: &Self::Tokens) -> Self::Tokens;
    /// Adds to each token the one at its place in the same sequence of `others`, or in its only one.
    fn add(&self, tokens: &mut Self::Tokens, others: &Self::Tokens);
    /// One token for each sequence.
    fn mean(&self, tokens: &Self::Tokens) -> Self::Tokens;
}

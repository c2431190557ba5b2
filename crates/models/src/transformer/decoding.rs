//! What an executor must also be able to do for a transformer that hears sound and writes text.

use super::{Activation, Ops};

pub trait Decoding: Ops {
    /// The keys and values of one attention layer, for several sequences. The default has no sequence.
    type Cache: Default;

    /// For one sequence: every `stride`th token between its two neighbours, side by side. Zeros lie past the ends.
    fn with_neighbours(&self, tokens: &Self::Tokens, stride: usize) -> Self::Tokens;
    fn activate(&self, activation: Activation, tokens: &mut Self::Tokens);
    /// All values, token after token.
    fn fetch(&self, tokens: &Self::Tokens) -> Vec<f32>;

    /// Adds a sequence, each of whose tokens is a key and a value, side by side.
    fn add_sequence(&self, cache: &mut Self::Cache, heads: usize, pairs: &Self::Tokens);
    /// Goes on with a copy of the sequence at each of these places.
    fn copy_sequences(&self, cache: &mut Self::Cache, places: &[usize]);
    /// The same for a cache that grows no more, so that nothing need be copied. Copies stay next to each other.
    fn share_sequences(&self, cache: &mut Self::Cache, places: &[usize]) {
        self.copy_sequences(cache, places);
    }
    /// `projected` has each sequence's next token: a query, a key and a value. It joins the cache, and attends to it.
    fn attend_back(&self, cache: &mut Self::Cache, heads: usize, projected: &Self::Tokens) -> Self::Tokens;
    /// `queries` has one token for each sequence. The `watched` heads are in order.
    fn attend_across(&self, cache: &Self::Cache, queries: &Self::Tokens, watched: &[usize]) -> Attended<Self::Tokens>;
}

pub struct Attended<Tokens> {
    pub gathered: Tokens,
    /// For each sequence and each watched head, how it weighs the cache's tokens. `None` if no head is watched.
    pub weights: Option<Tokens>,
}

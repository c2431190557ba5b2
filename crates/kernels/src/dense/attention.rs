//! Scaled dot-product attention in `f32`, a head at a time.

use std::f32::consts::LOG2_E;

use super::Matrix;
use super::elementwise::exp2;
use super::product::{Finish, Product, Rows, place, transpose};
use crate::simd::{Isa, Kernel, Simd};
use crate::tile::{TILE_ROWS, TURN_WORDS};
use crate::volume::BLOCK;

/// Queries whose scores are held at a time.
const QUERIES: usize = 8 * TILE_ROWS;

/// Which tokens each token attends to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    All,
    /// Itself and those before it.
    Causal,
}

#[derive(Clone, Copy, Debug)]
pub struct Attention {
    pub heads: usize,
    /// In each sequence.
    pub tokens: usize,
    /// Only so many of each sequence's first tokens get a result.
    pub wanted: usize,
    pub sight: Sight,
}

impl Attention {
    /// Each row of `projected` is a token's query, key and value, side by side. Gives a row for each wanted token.
    ///
    /// # Panics
    /// If it does not hold whole sequences of whole heads.
    pub fn apply(self, isa: Isa, projected: &Matrix) -> Matrix {
        assert!(projected.columns().is_multiple_of(3 * self.heads), "{} heads do not fit", self.heads);
        assert!(projected.rows().is_multiple_of(self.tokens) && self.wanted <= self.tokens, "{self:?} does not fit");
        let sequences = projected.rows() / self.tokens;
        let mut output = Matrix::from_fn(sequences * self.wanted, projected.columns() / 3, |_, _| ());
        let mut room = Room::new(self.tokens, output.columns() / self.heads);
        for sequence in 0..sequences {
            for head in 0..self.heads {
                // SAFETY: the shapes have been checked, and the room was made for them.
                unsafe {
                    isa.run(Head { attention: self, projected, sequence, head, room: &mut room, output: &mut output })
                };
            }
        }
        output
    }
}

/// One head's operands and results, padded as the product needs them.
struct Room {
    /// Of a head.
    width: usize,
    /// A block of keys on its way to being turned.
    key_rows: Matrix,
    /// As the right side of a product, in one row.
    keys: Matrix,
    values: Matrix,
    queries: Matrix,
    scores: Matrix,
    gathered: Matrix,
}

impl Room {
    fn new(tokens: usize, width: usize) -> Self {
        let zeros = |rows, columns| Matrix::from_fn(rows, columns, |_, row| row.fill(0.0));
        let panels = tokens.next_multiple_of(BLOCK) * width.next_multiple_of(BLOCK);
        Self {
            width,
            key_rows: zeros(BLOCK, width),
            keys: zeros(1, panels),
            values: zeros(1, panels),
            queries: zeros(QUERIES, width),
            scores: zeros(QUERIES, tokens),
            gathered: zeros(QUERIES, width),
        }
    }
}

struct Head<'a> {
    attention: Attention,
    projected: &'a Matrix,
    sequence: usize,
    head: usize,
    room: &'a mut Room,
    output: &'a mut Matrix,
}

/// The thirds of a projected row.
#[derive(Clone, Copy)]
enum Role {
    Query,
    Key,
    Value,
}

impl Kernel for Head<'_> {
    #[inline(always)]
    unsafe fn run<S: Simd>(mut self) {
        unsafe {
            self.pack_keys::<S>();
            self.pack_values::<S>();
            for first in (0..self.attention.wanted).step_by(QUERIES) {
                self.answer::<S>(first, QUERIES.min(self.attention.wanted - first));
            }
        }
    }
}

impl<'a> Head<'a> {
    #[inline(always)]
    fn of(&self, role: Role, token: usize) -> &'a [f32] {
        let row = self.projected.row(self.sequence * self.attention.tokens + token);
        let width = self.room.width;
        &row[(role as usize * self.attention.heads + self.head) * width..][..width]
    }

    /// A word for each channel, and a column for each token. Scores then come out as powers of two.
    #[inline(always)]
    unsafe fn pack_keys<S: Simd>(&mut self) {
        let tokens = self.attention.tokens;
        let words = self.room.width.next_multiple_of(BLOCK);
        let planes = tokens.div_ceil(BLOCK);
        let factor = LOG2_E / (self.room.width as f32).sqrt();
        for plane in 0..planes {
            for lane in 0..BLOCK {
                // The scores of any tokens past the last are never used.
                let key = self.of(Role::Key, (plane * BLOCK + lane).min(tokens - 1));
                scale(key, factor, self.room.key_rows.row_mut(lane));
            }
            let Room { key_rows, keys, .. } = &mut *self.room;
            let start = place(S::PANEL_PLANES, words, planes, 0, plane);
            let stride = place(S::PANEL_PLANES, words, planes, 1, plane) - start;
            let from = Rows { start: key_rows.values().as_ptr(), stride: key_rows.stride() };
            unsafe { transpose::<S>(from, words, Rows { start: keys.values_mut().as_mut_ptr().add(start), stride }) };
        }
    }

    /// A word for each token, and a column for each channel.
    #[inline(always)]
    unsafe fn pack_values<S: Simd>(&mut self) {
        let words = self.attention.tokens.next_multiple_of(TURN_WORDS);
        let planes = self.room.width.div_ceil(BLOCK);
        for token in 0..self.attention.tokens {
            let (blocks, rest) = self.of(Role::Value, token).as_chunks::<BLOCK>();
            let values = self.room.values.values_mut();
            let start = |plane| place(S::PANEL_PLANES, words, planes, token, plane);
            for (plane, block) in blocks.iter().enumerate() {
                values[start(plane)..][..BLOCK].copy_from_slice(block);
            }
            if !rest.is_empty() {
                values[start(blocks.len())..][..rest.len()].copy_from_slice(rest);
            }
        }
    }

    /// For `count` queries from the `first` on.
    #[inline(always)]
    unsafe fn answer<S: Simd>(&mut self, first: usize, count: usize) {
        let Attention { tokens, wanted, sight, .. } = self.attention;
        for query in 0..count {
            let values = self.of(Role::Query, first + query);
            scale(values, 1.0, self.room.queries.row_mut(query));
        }
        let Room { width, keys, values, queries, scores, gathered, .. } = &mut *self.room;
        unsafe { multiply::<S>(queries, count, width.next_multiple_of(BLOCK), keys, scores) };
        let mut totals = [0.0; QUERIES];
        for query in 0..count {
            let seen = if sight == Sight::Causal { first + query + 1 } else { tokens };
            totals[query] = unsafe { exponentiate::<S>(scores.padded_row_mut(query), seen) };
        }
        unsafe { multiply::<S>(scores, count, tokens.next_multiple_of(TURN_WORDS), values, gathered) };
        for query in 0..count {
            let row = self.output.row_mut(self.sequence * wanted + first + query);
            scale(gathered.row(query), totals[query].recip(), &mut row[self.head * *width..][..*width]);
        }
    }
}

#[inline(always)]
fn scale(values: &[f32], factor: f32, results: &mut [f32]) {
    results.iter_mut().zip(values).for_each(|(result, value)| *result = value * factor);
}

#[inline(always)]
unsafe fn multiply<S: Simd>(left: &Matrix, rows: usize, words: usize, right: &Matrix, output: &mut Matrix) {
    let product = Product {
        left: Rows { start: left.values().as_ptr(), stride: left.stride() },
        rows,
        words,
        right: right.values().as_ptr(),
        planes: output.columns().div_ceil(BLOCK),
        finish: Finish::Store,
        output: Rows { stride: output.stride(), start: output.values_mut().as_mut_ptr() },
    };
    unsafe { product.run::<S, false, false>() }
}

/// Turns the first `seen` scores into weights, and the rest into next to nothing. Returns their sum.
#[inline(always)]
unsafe fn exponentiate<S: Simd>(scores: &mut [f32], seen: usize) -> f32 {
    scores[seen..].fill(f32::NEG_INFINITY);
    unsafe {
        let mut largest = S::splat(f32::NEG_INFINITY);
        for at in (0..scores.len()).step_by(S::LANES) {
            largest = S::max(largest, S::load(scores.as_ptr().add(at)));
        }
        let largest = S::splat(S::largest(largest));
        let mut total = S::splat(0.0);
        for at in (0..scores.len()).step_by(S::LANES) {
            let weight = exp2::<S>(S::sub(S::load(scores.as_ptr().add(at)), largest));
            S::store(scores.as_mut_ptr().add(at), weight);
            total = S::add(total, weight);
        }
        S::sum(total)
    }
}

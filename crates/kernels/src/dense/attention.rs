//! Scaled dot-product attention, a head at a time.

use std::f32::consts::LOG2_E;

use super::Matrix;
use super::elementwise::exp2;
use super::operands::{LEAST_SQUARE, Operands, norm_of, round};
use super::product::{Columns, Product, Rows, place, transpose};
use crate::conv::{Arithmetic, MAX_INPUTS};
use crate::simd::{Isa, Kernel, Simd};
use crate::tile::{ROW_NORM, TILE_ROWS};
use crate::volume::{BLOCK, Block};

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
    pub fn apply(self, isa: Isa, arithmetic: Arithmetic, projected: &Matrix) -> Matrix {
        assert!(projected.columns().is_multiple_of(3 * self.heads), "{} heads do not fit", self.heads);
        assert!(projected.rows().is_multiple_of(self.tokens) && self.wanted <= self.tokens, "{self:?} does not fit");
        let sequences = projected.rows() / self.tokens;
        let mut output = Matrix::from_fn(sequences * self.wanted, projected.columns() / 3, |_, _| ());
        let width = output.columns() / self.heads;
        // Rounding the keys and values pays only if many queries use them.
        let suits_integers = self.wanted >= QUERIES && self.tokens.max(width) <= MAX_INPUTS;
        let mut room = Room::new(if suits_integers { arithmetic } else { Arithmetic::F32 }, self.tokens, width);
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
    arithmetic: Arithmetic,
    /// Of a head.
    width: usize,
    /// A query, a key, or two values, with zeros up to a whole block.
    padded: Matrix,
    /// A block of keys on its way to being turned.
    key_rows: Matrix,
    keys: Panels,
    values: Panels,
    queries: Operands,
    scores: Matrix,
    weights: Operands,
    gathered: Matrix,
}

/// The right side of a product.
struct Panels {
    /// In one row.
    words: Matrix,
    /// For integers, what one unit of each column is worth.
    scales: Vec<f32>,
}

impl Room {
    fn new(arithmetic: Arithmetic, tokens: usize, width: usize) -> Self {
        let zeros = |rows, columns| Matrix::from_fn(rows, columns, |_, row| row.fill(0.0));
        let padded_tokens = tokens.next_multiple_of(BLOCK);
        let padded_width = width.next_multiple_of(BLOCK);
        let panels = |columns| Panels {
            words: zeros(1, arithmetic.words(padded_tokens * padded_width)),
            scales: vec![0.0; columns],
        };
        Self {
            arithmetic,
            width,
            padded: zeros(2, width),
            key_rows: zeros(BLOCK, padded_width),
            keys: panels(padded_tokens),
            values: panels(padded_width),
            queries: Operands::new(arithmetic, QUERIES, padded_width),
            scores: zeros(QUERIES, tokens),
            weights: Operands::new(arithmetic, QUERIES, padded_tokens),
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
            match self.room.arithmetic {
                Arithmetic::F32 => self.pack_values::<S>(),
                Arithmetic::I16 => self.pack_rounded_values::<S>(),
            }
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

    /// A column for each token. Scores then come out as powers of two.
    #[inline(always)]
    unsafe fn pack_keys<S: Simd>(&mut self) {
        let tokens = self.attention.tokens;
        let words = self.room.queries.words;
        let planes = tokens.div_ceil(BLOCK);
        let factor = LOG2_E / (self.room.width as f32).sqrt();
        for plane in 0..planes {
            for lane in 0..BLOCK {
                // The scores of any tokens past the last are never used.
                let key = self.of(Role::Key, (plane * BLOCK + lane).min(tokens - 1));
                let Room { arithmetic, padded, key_rows, keys, .. } = &mut *self.room;
                if *arithmetic == Arithmetic::F32 {
                    scale(key, factor, key_rows.row_mut(lane));
                    continue;
                }
                scale(key, factor, padded.row_mut(0));
                let step = unsafe { norm_of::<S>(padded.padded_row(0)) } / ROW_NORM;
                keys.scales[plane * BLOCK + lane] = step;
                unsafe { round::<S>(padded.padded_row(0), step, key_rows.row_mut(lane)) };
            }
            let Room { key_rows, keys, .. } = &mut *self.room;
            let start = place(S::PANEL_PLANES, words, planes, 0, plane);
            let stride = place(S::PANEL_PLANES, words, planes, 1, plane) - start;
            let from = Rows { start: key_rows.values().as_ptr(), stride: key_rows.stride() };
            unsafe {
                let to = Rows { start: keys.words.values_mut().as_mut_ptr().add(start), stride };
                transpose::<S>(from, words, to);
            }
        }
    }

    /// A word for each token, and a column for each channel.
    #[inline(always)]
    unsafe fn pack_values<S: Simd>(&mut self) {
        for token in 0..self.attention.tokens {
            scale(self.of(Role::Value, token), 1.0, self.room.padded.row_mut(0));
            let Room { padded, values, weights, .. } = &mut *self.room;
            let (blocks, _) = padded.padded_row(0).as_chunks::<BLOCK>();
            for (plane, block) in blocks.iter().enumerate() {
                let start = place(S::PANEL_PLANES, weights.words, blocks.len(), token, plane);
                values.words.values_mut()[start..][..BLOCK].copy_from_slice(block);
            }
        }
    }

    /// The same with a word for each two tokens. Each channel has a scale of its own.
    #[inline(always)]
    unsafe fn pack_rounded_values<S: Simd>(&mut self) {
        let tokens = self.attention.tokens;
        self.room.values.scales.fill(LEAST_SQUARE);
        for token in 0..tokens {
            let channels = self.of(Role::Value, token);
            self.room.values.scales.iter_mut().zip(channels).for_each(|(squares, value)| *squares += value * value);
        }
        self.room.values.scales.iter_mut().for_each(|squares| *squares = squares.sqrt() / ROW_NORM);
        for word in 0..tokens.div_ceil(2) {
            for half in 0..2 {
                // A token past the last has no weight.
                let channels = self.of(Role::Value, (2 * word + half).min(tokens - 1));
                let units = self.room.padded.row_mut(half).iter_mut().zip(&self.room.values.scales);
                units.zip(channels).for_each(|((units, step), value)| *units = value / step);
            }
            let Room { padded, values, weights, .. } = &mut *self.room;
            let (lows, _) = padded.padded_row(0).as_chunks::<BLOCK>();
            let (highs, _) = padded.padded_row(1).as_chunks::<BLOCK>();
            for (plane, (low, high)) in lows.iter().zip(highs).enumerate() {
                let start = place(S::PANEL_PLANES, weights.words, lows.len(), word, plane);
                values.words.values_mut()[start..][..BLOCK].copy_from_slice(&pairs(low, high));
            }
        }
    }

    /// For `count` queries from the `first` on.
    #[inline(always)]
    unsafe fn answer<S: Simd>(&mut self, first: usize, count: usize) {
        let Attention { tokens, wanted, sight, .. } = self.attention;
        for query in 0..count {
            scale(self.of(Role::Query, first + query), 1.0, self.room.padded.row_mut(0));
            unsafe { self.room.queries.set::<S>(query, self.room.padded.padded_row(0)) };
        }
        let Room { width, keys, values, queries, scores, weights, gathered, .. } = &mut *self.room;
        unsafe { multiply::<S>(queries, count, keys, scores) };
        let mut totals = [0.0; QUERIES];
        for query in 0..count {
            let seen = if sight == Sight::Causal { first + query + 1 } else { tokens };
            totals[query] = unsafe { exponentiate::<S>(scores.padded_row_mut(query), seen) };
            unsafe { weights.set::<S>(query, scores.padded_row(query)) };
        }
        unsafe { multiply::<S>(weights, count, values, gathered) };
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

/// Rounds two blocks to `i16`, and puts each lane's two into one word.
#[inline(always)]
fn pairs(low: &Block, high: &Block) -> Block {
    /// Adding this leaves the nearest whole number in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    let mut words = [0.0; BLOCK];
    for lane in 0..BLOCK {
        let bits = (low[lane] + ROUNDER).to_bits() & 0xffff | (high[lane] + ROUNDER).to_bits() << 16;
        words[lane] = f32::from_bits(bits);
    }
    words
}

#[inline(always)]
unsafe fn multiply<S: Simd>(left: &Operands, rows: usize, right: &Panels, output: &mut Matrix) {
    let right = Columns { words: right.words.values(), scales: &right.scales, bias: None };
    unsafe { Product { left, rows, right, adds: false, output }.run::<S, false>() }
}

/// Turns the first `seen` scores into weights, and the rest into next to nothing. Returns their sum.
#[inline(always)]
pub(super) unsafe fn exponentiate<S: Simd>(scores: &mut [f32], seen: usize) -> f32 {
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

//! Attention for a decoder, which has one new token at a time: the keys and values that it looks back on.

use std::f32::consts::LOG2_E;

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::attention::exponentiate;
use crate::simd::{Isa, Kernel, Simd};
use crate::volume::BLOCK;

/// Channels whose sums are held in registers together. A head is padded to a multiple of it.
const RUN: usize = 64;
/// The most vectors in a run.
const RUN_VECTORS: usize = RUN / 8;
/// Keys whose scores are summed together.
const GROUP: usize = 8;
/// Halves in a cache line, and how far ahead of their use they are fetched.
const LINE: usize = 32;
const AHEAD: usize = 32 * LINE;

/// Of one sequence. They are read once for each new token, at the speed of memory, so they are kept in 16 bits.
#[derive(Clone)]
pub struct Cache {
    heads: Vec<Head>,
    /// Of a head.
    width: usize,
    tokens: usize,
}

/// Both are `[token][channel]`, with zeros up to whole runs of channels and a whole block of tokens.
#[derive(Clone)]
struct Head {
    keys: Vec<f16>,
    values: Vec<f16>,
}

impl Cache {
    /// For keys and values of `width` channels over all heads, with room for so many `tokens` before it must grow.
    pub fn new(heads: usize, width: usize, tokens: usize) -> Self {
        assert!(width.is_multiple_of(heads), "{heads} heads do not fit");
        let width = width / heads;
        let room = || Vec::with_capacity(tokens.next_multiple_of(BLOCK) * width.next_multiple_of(RUN));
        Self { heads: (0..heads).map(|_| Head { keys: room(), values: room() }).collect(), width, tokens: 0 }
    }

    pub fn tokens(&self) -> usize {
        self.tokens
    }

    /// `pair` is a token's key and value, side by side.
    ///
    /// # Panics
    /// If they have another width.
    pub fn push(&mut self, pair: &[f32]) {
        assert_eq!(pair.len(), 2 * self.heads.len() * self.width, "the cache is for tokens of another width");
        let (key, value) = pair.split_at(pair.len() / 2);
        let stride = self.width.next_multiple_of(RUN);
        let len = (self.tokens + 1).next_multiple_of(BLOCK) * stride;
        for (number, head) in self.heads.iter_mut().enumerate() {
            for (halves, floats) in [(&mut head.keys, key), (&mut head.values, value)] {
                halves.resize(len, f16::ZERO);
                let target = &mut halves[self.tokens * stride..][..self.width];
                target.convert_from_f32_slice(&floats[number * self.width..][..self.width]);
            }
        }
        self.tokens += 1;
    }

    /// Writes what the `query` gathers. `watch` is shown each head's number, and how it weighs the tokens.
    ///
    /// # Panics
    /// If there is no token, or either slice has another width.
    pub fn attend(&self, isa: Isa, query: &[f32], gathered: &mut [f32], mut watch: impl FnMut(usize, &[f32])) {
        assert!(self.tokens > 0, "there is nothing to attend to");
        assert!(query.len() == self.heads.len() * self.width && gathered.len() == query.len(), "another width");
        let factor = LOG2_E / (self.width as f32).sqrt();
        let mut scaled = vec![0.0; self.width.next_multiple_of(RUN)];
        let mut sums = scaled.clone();
        let mut weights = vec![0.0; self.tokens.next_multiple_of(BLOCK)];
        let parts = query.chunks(self.width).zip(gathered.chunks_mut(self.width));
        for (number, (head, (query, gathered))) in self.heads.iter().zip(parts).enumerate() {
            scaled.iter_mut().zip(query).for_each(|(scaled, value)| *scaled = value * factor);
            // SAFETY: the buffers are padded as the head is.
            unsafe {
                isa.run(Attend { head, tokens: self.tokens, query: &scaled, weights: &mut weights, sums: &mut sums })
            };
            gathered.copy_from_slice(&sums[..self.width]);
            watch(number, &weights[..self.tokens]);
        }
    }
}

struct Attend<'a> {
    head: &'a Head,
    tokens: usize,
    /// Scaled so that scores come out as powers of two.
    query: &'a [f32],
    weights: &'a mut [f32],
    sums: &'a mut [f32],
}

impl Kernel for Attend<'_> {
    #[inline(always)]
    unsafe fn run<S: Simd>(mut self) {
        unsafe {
            self.score::<S>();
            self.weigh::<S>();
            self.gather::<S>();
        }
    }
}

impl Attend<'_> {
    #[inline(always)]
    unsafe fn score<S: Simd>(&mut self) {
        let stride = self.query.len();
        for (group, scores) in self.weights.as_chunks_mut::<GROUP>().0.iter_mut().enumerate() {
            unsafe {
                let keys = self.head.keys.as_ptr().cast::<u16>().add(group * GROUP * stride);
                for line in (0..GROUP * stride).step_by(LINE) {
                    S::prefetch(keys.wrapping_add(line + AHEAD).cast());
                }
                let mut sums = [S::splat(0.0); GROUP];
                for channel in (0..stride).step_by(S::LANES) {
                    let query = S::load(self.query.as_ptr().add(channel));
                    for key in 0..GROUP {
                        sums[key] = S::fma(S::load_halves(keys.add(key * stride + channel)), query, sums[key]);
                    }
                }
                *scores = S::sums(sums);
            }
        }
    }

    /// Turns the scores into weights that sum to 1.
    #[inline(always)]
    unsafe fn weigh<S: Simd>(&mut self) {
        let factor = unsafe { exponentiate::<S>(self.weights, self.tokens) }.recip();
        self.weights.iter_mut().for_each(|weight| *weight *= factor);
    }

    #[inline(always)]
    unsafe fn gather<S: Simd>(&mut self) {
        let stride = self.sums.len();
        for first in (0..stride).step_by(RUN) {
            unsafe {
                let mut sums = [S::splat(0.0); RUN_VECTORS];
                for (token, &weight) in self.weights[..self.tokens].iter().enumerate() {
                    let values = self.head.values.as_ptr().cast::<u16>().add(token * stride + first);
                    for line in (0..RUN).step_by(LINE) {
                        S::prefetch(values.wrapping_add(line + AHEAD).cast());
                    }
                    for vector in 0..RUN / S::LANES {
                        let value = S::load_halves(values.add(vector * S::LANES));
                        sums[vector] = S::fma(value, S::splat(weight), sums[vector]);
                    }
                }
                for vector in 0..RUN / S::LANES {
                    S::store(self.sums.as_mut_ptr().add(first + vector * S::LANES), sums[vector]);
                }
            }
        }
    }
}

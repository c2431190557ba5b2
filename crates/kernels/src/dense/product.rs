//! Rows times panels of weights.

use super::Matrix;
use super::operands::{CHUNK_WORDS, Operands};
use crate::conv::Arithmetic;
use crate::simd::Simd;
use crate::tile::{self, MAX_VECTORS, Sums, TILE_ROWS, TURN_WORDS};
use crate::volume::BLOCK;

/// Where rows lie.
#[derive(Clone, Copy)]
pub struct Rows<P> {
    pub start: P,
    pub stride: usize,
}

/// The right side of a [`Product`], padded to whole blocks of columns.
pub struct Columns<'a> {
    /// Panel after panel, each as `[word][column]`. All but the last have [`Simd::PANEL_PLANES`] planes.
    pub words: &'a [f32],
    /// For integers, what one unit of each column is worth.
    pub scales: &'a [f32],
    pub bias: Option<&'a [f32]>,
}

/// It writes whole tiles of rows, and whole blocks of columns.
pub struct Product<'a> {
    pub left: &'a Operands,
    pub rows: usize,
    pub right: Columns<'a>,
    /// Whether the result is added to what the output holds.
    pub adds: bool,
    pub output: &'a mut Matrix,
}

/// Where a word's values for one plane of columns start in the `right` of a [`Product`].
#[inline(always)]
pub fn place(panel_planes: usize, words: usize, planes: usize, word: usize, plane: usize) -> usize {
    let first = plane - plane % panel_planes;
    let across = panel_planes.min(planes - first);
    (first * words + word * across + plane - first) * BLOCK
}

impl Product<'_> {
    /// `PREFETCH` is for weights that come from main memory.
    #[inline(always)]
    pub unsafe fn run<S: Simd, const PREFETCH: bool>(self) {
        match self.left.arithmetic {
            Arithmetic::F32 => unsafe { self.panels::<S, false, PREFETCH>() },
            Arithmetic::I16 => unsafe { self.panels::<S, true, PREFETCH>() },
        }
    }

    #[inline(always)]
    unsafe fn panels<S: Simd, const INTEGERS: bool, const PREFETCH: bool>(mut self) {
        let planes = self.output.columns().div_ceil(BLOCK);
        for first in (0..planes).step_by(S::PANEL_PLANES) {
            let column = first * BLOCK;
            unsafe {
                match S::PANEL_PLANES.min(planes - first) * BLOCK / S::LANES {
                    1 if S::PANEL_PLANES > 1 => self.panel::<S, INTEGERS, PREFETCH, 1>(column),
                    2 => self.panel::<S, INTEGERS, PREFETCH, 2>(column),
                    3 if S::PANEL_PLANES > 1 => self.panel::<S, INTEGERS, PREFETCH, 3>(column),
                    4 if S::PANEL_PLANES > 1 => self.panel::<S, INTEGERS, PREFETCH, 4>(column),
                    _ => unreachable!("no panel has that many vectors"),
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn panel<S: Simd, const INTEGERS: bool, const PREFETCH: bool, const VECTORS: usize>(
        &mut self,
        column: usize,
    ) {
        let words = self.left.words;
        let width = VECTORS * S::LANES;
        let tiles = self.rows.div_ceil(TILE_ROWS);
        let left = Rows { start: self.left.tiles.values().as_ptr(), stride: self.left.tiles.stride() };
        let stride = self.output.stride();
        unsafe {
            let output = self.output.values_mut().as_mut_ptr().add(column);
            let weights = self.right.words.as_ptr().add(column * words);
            // The next panel is fetched a little at a time, over all tiles of this one.
            let mut upcoming = weights.wrapping_add(words * width);
            let pace = (CHUNK_WORDS * width).div_ceil(tiles.max(1)).min(width);
            for number in 0..tiles {
                let targets = Rows { start: output.add(number * TILE_ROWS * stride), stride };
                if PREFETCH {
                    for row in 0..TILE_ROWS {
                        for ahead in (0..width).step_by(BLOCK) {
                            S::prefetch(targets.start.add(row * stride + ahead));
                        }
                    }
                }
                let mut sums = [[S::splat(0.0); MAX_VECTORS]; TILE_ROWS];
                let mut inputs = left.start.add(number * left.stride);
                let mut line = weights;
                for _ in 0..words / CHUNK_WORDS {
                    if PREFETCH {
                        for ahead in (0..width).step_by(BLOCK) {
                            S::prefetch_far(upcoming.wrapping_add(ahead));
                        }
                        upcoming = upcoming.wrapping_add(pace);
                    }
                    tile::turn::<S, INTEGERS, VECTORS>(inputs, CHUNK_WORDS, line, &mut sums);
                    line = line.add(TURN_WORDS * width);
                    tile::turn::<S, INTEGERS, VECTORS>(inputs.add(TURN_WORDS), CHUNK_WORDS, line, &mut sums);
                    line = line.add(TURN_WORDS * width);
                    inputs = inputs.add(TILE_ROWS * CHUNK_WORDS);
                }
                self.finish::<S, INTEGERS, VECTORS>(&sums, number * TILE_ROWS, column, targets);
            }
        }
    }

    #[inline(always)]
    unsafe fn finish<S: Simd, const INTEGERS: bool, const VECTORS: usize>(
        &self,
        sums: &Sums<S>,
        first_row: usize,
        column: usize,
        targets: Rows<*mut f32>,
    ) {
        let steps = self.left.steps.as_ptr();
        unsafe {
            for vector in 0..VECTORS {
                let at = vector * S::LANES;
                let bias = match self.right.bias {
                    Some(bias) => S::load(bias.as_ptr().add(column + at)),
                    None => S::splat(0.0),
                };
                let scales = S::load(self.right.scales.as_ptr().add(column + at));
                for row in 0..TILE_ROWS {
                    let target = targets.start.add(row * targets.stride + at);
                    let mut value = if INTEGERS {
                        let scale = S::mul(S::splat(*steps.add(first_row + row)), scales);
                        S::fma(S::integers_to_floats(sums[row][vector]), scale, bias)
                    } else {
                        S::add(sums[row][vector], bias)
                    };
                    if self.adds {
                        value = S::add(value, S::load(target));
                    }
                    S::store(target, value);
                }
            }
        }
    }
}

const _: () = assert!(CHUNK_WORDS == 2 * TURN_WORDS);

/// Turns a block of rows, each of `words` words, into as many lines of a block. The words come in eights.
#[inline(always)]
pub unsafe fn transpose<S: Simd>(from: Rows<*const f32>, words: usize, to: Rows<*mut f32>) {
    const SIDE: usize = 8;
    for word in (0..words).step_by(SIDE) {
        for row in (0..BLOCK).step_by(SIDE) {
            unsafe {
                let square = from.start.add(row * from.stride + word);
                S::transpose_square(square, from.stride, to.start.add(word * to.stride + row), to.stride);
            }
        }
    }
}

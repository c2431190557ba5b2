//! Rows times panels of weights.

use crate::simd::Simd;
use crate::tile::{self, MAX_VECTORS, Sums, TILE_ROWS, TURN_WORDS};
use crate::volume::BLOCK;

/// Where rows lie. Their number is rounded up to whole tiles.
#[derive(Clone, Copy)]
pub struct Rows<P> {
    pub start: P,
    pub stride: usize,
}

/// What becomes of each sum. The pointers are for the first row or column.
#[derive(Clone, Copy)]
pub enum Finish {
    Store,
    /// `sum + bias`, or for integers `sum * step * scale + bias`, with a step for each row.
    Layer {
        steps: *const f32,
        scales: *const f32,
        bias: *const f32,
        adds: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Product {
    pub left: Rows<*const f32>,
    pub rows: usize,
    /// Of each row; whole turns.
    pub words: usize,
    /// Panel after panel, each as `[word][column]`. All but the last have [`Simd::PANEL_PLANES`] planes.
    pub right: *const f32,
    /// Blocks of columns.
    pub planes: usize,
    pub finish: Finish,
    pub output: Rows<*mut f32>,
}

/// Where a word's values for one plane of columns start in the `right` of a [`Product`].
#[inline(always)]
pub fn place(panel_planes: usize, words: usize, planes: usize, word: usize, plane: usize) -> usize {
    let first = plane - plane % panel_planes;
    let across = panel_planes.min(planes - first);
    (first * words + word * across + plane - first) * BLOCK
}

impl Product {
    /// `PREFETCH` is for weights that come from main memory.
    #[inline(always)]
    pub unsafe fn run<S: Simd, const INTEGERS: bool, const PREFETCH: bool>(self) {
        for first in (0..self.planes).step_by(S::PANEL_PLANES) {
            let column = first * BLOCK;
            unsafe {
                match S::PANEL_PLANES.min(self.planes - first) * BLOCK / S::LANES {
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
    unsafe fn panel<S: Simd, const INTEGERS: bool, const PREFETCH: bool, const VECTORS: usize>(self, column: usize) {
        let Self { left, rows, words, right, .. } = self;
        let width = VECTORS * S::LANES;
        let tiles = rows.div_ceil(TILE_ROWS);
        unsafe {
            let weights = right.add(column * words);
            // The next panel is fetched a little at a time, over all tiles of this one.
            let mut upcoming = weights.wrapping_add(words * width);
            let pace = (TURN_WORDS * width).div_ceil(tiles).min(width);
            for first_row in (0..rows).step_by(TILE_ROWS) {
                let mut sums = [[S::splat(0.0); MAX_VECTORS]; TILE_ROWS];
                let mut inputs = left.start.add(first_row * left.stride);
                let mut line = weights;
                for _ in 0..words / TURN_WORDS {
                    if PREFETCH {
                        for ahead in (0..width).step_by(BLOCK) {
                            S::prefetch_far(upcoming.wrapping_add(ahead));
                        }
                        upcoming = upcoming.wrapping_add(pace);
                    }
                    tile::turn::<S, INTEGERS, VECTORS>(inputs, left.stride, line, &mut sums);
                    inputs = inputs.add(TURN_WORDS);
                    line = line.add(TURN_WORDS * width);
                }
                self.finish::<S, INTEGERS, VECTORS>(&sums, first_row, column);
            }
        }
    }

    #[inline(always)]
    unsafe fn finish<S: Simd, const INTEGERS: bool, const VECTORS: usize>(
        self,
        sums: &Sums<S>,
        first_row: usize,
        column: usize,
    ) {
        unsafe {
            for row in 0..TILE_ROWS {
                for vector in 0..VECTORS {
                    let column = column + vector * S::LANES;
                    let target = self.output.start.add((first_row + row) * self.output.stride + column);
                    let mut value = sums[row][vector];
                    if let Finish::Layer { steps, scales, bias, adds } = self.finish {
                        let bias = S::load(bias.add(column));
                        value = if INTEGERS {
                            let scale = S::mul(S::splat(*steps.add(first_row + row)), S::load(scales.add(column)));
                            S::fma(S::integers_to_floats(value), scale, bias)
                        } else {
                            S::add(value, bias)
                        };
                        if adds {
                            value = S::add(value, S::load(target));
                        }
                    }
                    S::store(target, value);
                }
            }
        }
    }
}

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

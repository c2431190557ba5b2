//! The left side of a product, laid out in the order of use.

use super::Matrix;
use super::elementwise::{Power, total};
use crate::conv::Arithmetic;
use crate::simd::Simd;
use crate::tile::{ROW_NORM, TILE_ROWS};
use crate::volume::BLOCK;

/// Words of a row that lie together: one block, as integers.
pub const CHUNK_WORDS: usize = BLOCK / 2;

/// Each tile of rows is one stream of `[chunk][row][word]`, so the innermost loop needs a single pointer.
pub struct Operands {
    pub arithmetic: Arithmetic,
    /// Of each row; whole chunks.
    pub words: usize,
    /// A row for each tile.
    pub tiles: Matrix,
    /// For integers, what one unit of each row is worth.
    pub steps: Vec<f32>,
}

impl Operands {
    /// Room for `rows` rows of `len` values, in whole blocks. Each must be [`set`](Self::set).
    pub fn new(arithmetic: Arithmetic, rows: usize, len: usize) -> Self {
        let words = arithmetic.words(len);
        let count = rows.div_ceil(TILE_ROWS);
        let mut tiles = Matrix::unspecified(count, TILE_ROWS * words);
        // Stale bits in the spare rows could be subnormal, and slow.
        if count > 0 {
            tiles.row_mut(count - 1).fill(0.0);
        }
        Self { arithmetic, words, tiles, steps: vec![0.0; count * TILE_ROWS] }
    }

    /// Rounds the values if need be.
    #[inline(always)]
    pub unsafe fn set<S: Simd>(&mut self, row: usize, values: &[f32]) {
        let (chunks, _) = self.tiles.row_mut(row / TILE_ROWS).as_chunks_mut::<CHUNK_WORDS>();
        let own = chunks[row % TILE_ROWS..].iter_mut().step_by(TILE_ROWS);
        match self.arithmetic {
            Arithmetic::F32 => own.zip(values.as_chunks().0).for_each(|(chunk, values)| *chunk = *values),
            Arithmetic::I16 => unsafe {
                self.steps[row] = norm_of::<S>(values) / ROW_NORM;
                let factor = S::splat(1.0 / self.steps[row]);
                for (chunk, block) in own.zip(values.as_chunks::<BLOCK>().0) {
                    S::quantize(block.as_ptr(), factor, chunk.as_mut_ptr().cast());
                }
            },
        }
    }
}

/// Of whole blocks.
#[inline(always)]
pub unsafe fn norm_of<S: Simd>(values: &[f32]) -> f32 {
    (unsafe { total::<S>(values, 0.0, Power::Second) } + LEAST_SQUARE).sqrt()
}

/// Outweighs every square that underflowed, and spares a row of zeros.
pub const LEAST_SQUARE: f32 = 1e-30;

/// Writes whole blocks of values as pairs of `i16`, in units of `step`.
#[inline(always)]
pub unsafe fn round<S: Simd>(values: &[f32], step: f32, words: &mut [f32]) {
    let integers: &mut [i16] = &mut bytemuck::cast_slice_mut(words)[..values.len()];
    for at in (0..values.len()).step_by(BLOCK) {
        unsafe { S::quantize(values.as_ptr().add(at), S::splat(1.0 / step), integers.as_mut_ptr().add(at)) };
    }
}

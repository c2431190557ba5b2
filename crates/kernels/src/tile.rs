//! The innermost step of every matrix product: a few rows times a panel of weights, summed in registers.

use crate::simd::Simd;

/// Rows whose sums are held in registers together.
pub const TILE_ROWS: usize = 6;
/// Words that one turn of an innermost loop takes. A word is an `f32` or two `i16`.
pub const TURN_WORDS: usize = 4;
/// The most vectors across a panel.
pub const MAX_VECTORS: usize = 4;

/// The L2 norm that a row of `i16` activations is scaled to. Rounding adds at most half the root
/// of the channel count, which leaves it under 2^15 for [`crate::MAX_INPUTS`] channels.
pub const ROW_NORM: f32 = 32_700.0;
/// The largest L2 norm of one output channel's `i16` weights; with rounding it stays under 2^16.
/// An activation row's is under 2^15, so by Cauchy-Schwarz no sum, or part of one, reaches 2^31.
pub const COLUMN_NORM: f32 = 65_400.0;

pub type Sums<S> = [[<S as Simd>::V; MAX_VECTORS]; TILE_ROWS];

/// Adds [`TURN_WORDS`] words of each row, times as many lines of weights, to the sums.
#[inline(always)]
pub unsafe fn turn<S: Simd, const INTEGERS: bool, const VECTORS: usize>(
    inputs: *const f32,
    row_stride: usize,
    lines: *const f32,
    sums: &mut Sums<S>,
) {
    // Written out, because the compiler stops unrolling long before this.
    macro_rules! words {
        ($($word:literal)*) => {$(
            word::<S, INTEGERS, VECTORS>(inputs.add($word), row_stride, lines.add($word * VECTORS * S::LANES), sums);
        )*};
    }
    unsafe {
        words!(0 1 2 3);
    }
}

/// Adds one word of each row, times a line of weights, to the sums.
#[inline(always)]
unsafe fn word<S: Simd, const INTEGERS: bool, const VECTORS: usize>(
    inputs: *const f32,
    row_stride: usize,
    line: *const f32,
    sums: &mut Sums<S>,
) {
    unsafe {
        let mut weights = [S::splat(0.0); MAX_VECTORS];
        for v in 0..VECTORS {
            weights[v] = S::load(line.add(v * S::LANES));
        }
        for row in 0..TILE_ROWS {
            let input = S::splat(*inputs.add(row * row_stride));
            if INTEGERS && VECTORS == 2 {
                let sums = &mut sums[row];
                [sums[0], sums[1]] = S::dot_pairs_twice(input, [weights[0], weights[1]], [sums[0], sums[1]]);
                continue;
            }
            for v in 0..VECTORS {
                let sum = sums[row][v];
                sums[row][v] =
                    if INTEGERS { S::dot_pairs(input, weights[v], sum) } else { S::fma(input, weights[v], sum) };
            }
        }
    }
}

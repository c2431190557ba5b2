//! The second step: at each point, the rows of all tiles times one panel of the weights.

use super::buffers::{Operands, Rows, TILE_GROUP};
use crate::simd::{Kernel, Simd};
use crate::volume::BLOCK;

const MAX_VECTORS: usize = 4;

/// Multiplies `groups * TILE_GROUP` tiles by a panel of `planes` planes of output channels.
pub struct Multiply<'a> {
    pub operands: Operands,
    /// For integers, what one unit of each row is worth; tiles are adjacent.
    pub steps: Rows,
    pub groups: usize,
    pub points: usize,
    /// `[point][word][channel]`; for integers, a line of scales follows each point's words.
    pub weights: *const f32,
    pub planes: usize,
    pub products: Rows,
    /// Cache lines to fetch meanwhile.
    pub upcoming: &'a [*const f32],
}

/// The product in one arithmetic. With `INTEGERS`, a word is a pair of `i16` and the sums are scaled back to floats.
pub struct Product<'a, const INTEGERS: bool>(pub Multiply<'a>);

impl<const INTEGERS: bool> Kernel for Product<'_, INTEGERS> {
    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        unsafe {
            match self.0.planes * BLOCK / S::LANES {
                1 if S::PANEL_PLANES > 1 => self.panel::<S, 1>(),
                2 => self.panel::<S, 2>(),
                3 if S::PANEL_PLANES > 1 => self.panel::<S, 3>(),
                4 if S::PANEL_PLANES > 1 => self.panel::<S, 4>(),
                _ => unreachable!("the weights were packed for this instruction set"),
            }
        }
    }
}

impl<const INTEGERS: bool> Product<'_, INTEGERS> {
    const WORDS: usize = if INTEGERS { BLOCK / 2 } else { BLOCK };

    #[inline(always)]
    unsafe fn panel<S: Simd, const VECTORS: usize>(self) {
        let Multiply { operands, steps, groups, points, weights, products, upcoming, .. } = self.0;
        let width = VECTORS * S::LANES;
        let point_len = (operands.planes * Self::WORDS + usize::from(INTEGERS)) * width;
        let mut upcoming = upcoming.chunks(upcoming.len().div_ceil(points * groups).max(1));
        unsafe {
            for point in 0..points {
                let weights = weights.add(point * point_len);
                // Weights come from far away, in order: fetch the next point's a little at a time.
                let mut next_weights = weights.wrapping_add(point_len);
                let mut inputs = operands.start.add(point * operands.point_stride).cast_const();
                let (mut step, mut target) = (steps.row(0, point), products.row(0, point));
                for _ in 0..groups {
                    for &address in upcoming.next().unwrap_or_default() {
                        S::prefetch(address);
                    }
                    let mut sums = [[S::splat(0.0); MAX_VECTORS]; TILE_GROUP];
                    let mut line = weights;
                    for _ in 0..operands.planes {
                        for _ in 0..Self::WORDS * width / BLOCK / 4 {
                            S::prefetch(next_weights);
                            next_weights = next_weights.wrapping_add(BLOCK);
                        }
                        for half in 0..Self::WORDS / 8 {
                            // Written out, because the compiler stops unrolling long before this.
                            macro_rules! words {
                                ($($word:literal)*) => {$(
                                    let word = inputs.add(half * 8 + $word);
                                    Self::word::<S, VECTORS>(word, line.add($word * width), &mut sums);
                                )*};
                            }
                            words!(0 1 2 3 4 5 6 7);
                            line = line.add(8 * width);
                        }
                        inputs = inputs.add(TILE_GROUP * Self::WORDS);
                    }
                    for tile in 0..TILE_GROUP {
                        for v in 0..VECTORS {
                            let mut sum = sums[tile][v];
                            if INTEGERS {
                                sum = S::mul(S::integers_to_floats(sum), S::splat(*step));
                                sum = S::mul(sum, S::load(line.add(v * S::LANES)));
                            }
                            sums[tile][v] = sum;
                        }
                        for v in 0..VECTORS {
                            S::store(target.add(v * S::LANES), sums[tile][v]);
                        }
                        (step, target) = (step.wrapping_add(1), target.wrapping_add(products.tile_stride));
                    }
                }
            }
        }
    }

    /// Adds one word of each tile's row, times a line of weights, to the sums.
    #[inline(always)]
    unsafe fn word<S: Simd, const VECTORS: usize>(
        inputs: *const f32,
        line: *const f32,
        sums: &mut [[S::V; MAX_VECTORS]; TILE_GROUP],
    ) {
        unsafe {
            let mut weights = [S::splat(0.0); MAX_VECTORS];
            for v in 0..VECTORS {
                weights[v] = S::load(line.add(v * S::LANES));
            }
            for tile in 0..TILE_GROUP {
                let input = S::splat(*inputs.add(tile * Self::WORDS));
                if INTEGERS && VECTORS == 2 {
                    let sums = &mut sums[tile];
                    [sums[0], sums[1]] = S::dot_pairs_twice(input, [weights[0], weights[1]], [sums[0], sums[1]]);
                    continue;
                }
                for v in 0..VECTORS {
                    let sum = sums[tile][v];
                    sums[tile][v] =
                        if INTEGERS { S::dot_pairs(input, weights[v], sum) } else { S::fma(input, weights[v], sum) };
                }
            }
        }
    }
}

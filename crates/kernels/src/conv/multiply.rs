//! The third step: at each point, the rows of all tiles times one panel of the weights.

use std::ops::Range;

use super::Arithmetic;
use super::operands::Operands;
use super::prefetch::Upcoming;
use crate::simd::{Kernel, Simd};
use crate::tile::{self, MAX_VECTORS, TURN_WORDS};
use crate::volume::BLOCK;

/// Tiles whose sums are held in registers together.
pub const TILE_GROUP: usize = tile::TILE_ROWS;
/// A row's channels are a multiple of this.
pub const CHANNEL_STEP: usize = 2 * TURN_WORDS;

/// Multiplies `groups * TILE_GROUP` tiles by a panel of `planes` planes of output channels.
/// Sums of integers are scaled back to floats.
pub struct Multiply<'a, 'b> {
    pub operands: Operands,
    pub groups: usize,
    pub points: Range<usize>,
    /// `[point][word][channel]`; for integers, a line of scales follows each point's words.
    pub weights: *const f32,
    pub planes: usize,
    /// `[point][tile][channel]`, from the first of `points` on.
    pub products: *mut f32,
    pub point_stride: usize,
    pub upcoming: &'a mut Upcoming<'b>,
}

impl Kernel for Multiply<'_, '_> {
    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        match self.operands.arithmetic {
            Arithmetic::F32 => unsafe { self.any_panel::<S, false>() },
            Arithmetic::I16 => unsafe { self.any_panel::<S, true>() },
        }
    }
}

impl Multiply<'_, '_> {
    #[inline(always)]
    unsafe fn any_panel<S: Simd, const INTEGERS: bool>(self) {
        unsafe {
            match self.planes * BLOCK / S::LANES {
                1 if S::PANEL_PLANES > 1 => self.panel::<S, INTEGERS, 1>(),
                2 => self.panel::<S, INTEGERS, 2>(),
                3 if S::PANEL_PLANES > 1 => self.panel::<S, INTEGERS, 3>(),
                4 if S::PANEL_PLANES > 1 => self.panel::<S, INTEGERS, 4>(),
                _ => unreachable!("the weights were packed for this instruction set"),
            }
        }
    }

    #[inline(always)]
    unsafe fn panel<S: Simd, const INTEGERS: bool, const VECTORS: usize>(self) {
        let Self { operands, groups, points, weights, mut products, point_stride, upcoming, .. } = self;
        let (width, Operands { words, tile_stride, .. }) = (VECTORS * S::LANES, operands);
        let point_len = (words + usize::from(INTEGERS)) * width;
        let pace = (TURN_WORDS * width).div_ceil(groups).min(width);
        let mut fetcher = *upcoming;
        unsafe {
            for point in points {
                let weights = weights.add(point * point_len);
                let (mut step, mut target) = (operands.steps.add(point), products);
                // Weights come from far away, in order: fetch the next point's a little at a time.
                let mut next_weights = weights.wrapping_add(point_len);
                for group in 0..groups {
                    let mut sums = [[S::splat(0.0); MAX_VECTORS]; TILE_GROUP];
                    let (mut inputs, mut line) = (operands.row(group * TILE_GROUP, point), weights);
                    for _ in 0..words / TURN_WORDS {
                        fetcher.fetch::<S>(width / BLOCK);
                        for ahead in (0..width).step_by(BLOCK) {
                            S::prefetch(next_weights.wrapping_add(ahead));
                        }
                        next_weights = next_weights.wrapping_add(pace);
                        tile::turn::<S, INTEGERS, VECTORS>(inputs, tile_stride, line, &mut sums);
                        (inputs, line) = (inputs.add(TURN_WORDS), line.add(TURN_WORDS * width));
                    }
                    for tile in 0..TILE_GROUP {
                        for v in 0..VECTORS {
                            if INTEGERS {
                                let sum = S::mul(S::integers_to_floats(sums[tile][v]), S::splat(*step));
                                sums[tile][v] = S::mul(sum, S::load(line.add(v * S::LANES)));
                            }
                        }
                        for v in 0..VECTORS {
                            S::store(target.add(v * S::LANES), sums[tile][v]);
                        }
                        (step, target) = (step.wrapping_add(operands.points), target.add(width));
                    }
                }
                products = products.wrapping_add(point_stride);
            }
        }
        *upcoming = fetcher;
    }
}

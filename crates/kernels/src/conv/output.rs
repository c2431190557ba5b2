//! The last step: from the products at each point to outputs, with bias, ReLU and channel sums.

use std::marker::PhantomData;

use super::tiling::Tile;
use super::winograd::{MAX_POINTS, Transform};
use crate::simd::{Kernel, Simd};
use crate::volume::{BLOCK, Block};

/// Finishes one plane of output channels for the given tiles, which must have been cut for it.
pub struct Interpolate<'a, Outer, Inner> {
    /// This plane's products for the first tile and point; the layout is `[tile][point][width]`.
    pub products: *const f32,
    pub width: usize,
    pub tiles: &'a [Tile],
    pub bias: &'a Block,
    /// No output is less: 0 for a ReLU.
    pub floor: f32,
    pub plane: &'a mut [Block],
    /// Values of the plane between neighbours along the tile's outer axis.
    pub line_stride: usize,
    pub sums: &'a mut Block,
    pub axes: PhantomData<(Outer, Inner)>,
}

impl<Outer: Transform, Inner: Transform> Kernel for Interpolate<'_, Outer, Inner> {
    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        let Self { products, width, tiles, bias, floor, plane, line_stride, sums, .. } = self;
        let plane = plane.as_mut_ptr().cast::<f32>();
        unsafe {
            let zero = S::splat(0.0);
            let mut totals = [zero; 2];
            let mut half_done = [[zero; MAX_POINTS]; MAX_POINTS];
            for (number, tile) in tiles.iter().enumerate() {
                let [lines, columns] = tile.outputs.map(usize::from);
                for part in 0..BLOCK / S::LANES {
                    let lane = part * S::LANES;
                    let mut from = products.add(number * Outer::POINTS * Inner::POINTS * width + lane);
                    for line in 0..Outer::POINTS {
                        let mut values = [zero; MAX_POINTS];
                        for column in 0..Inner::POINTS {
                            values[column] = S::load(from);
                            from = from.wrapping_add(width);
                        }
                        let values = Inner::interpolate::<S>(&values);
                        for column in 0..Inner::OUTPUTS {
                            half_done[column][line] = values[column];
                        }
                    }
                    let bias = S::load(bias.as_ptr().add(lane));
                    for column in 0..Inner::OUTPUTS {
                        if column > 0 && column >= columns {
                            break;
                        }
                        let values = Outer::interpolate::<S>(&half_done[column]);
                        let target = plane.add(tile.target as usize + column * BLOCK + lane);
                        let mut total = zero;
                        for line in 0..Outer::OUTPUTS {
                            if line == 0 || line < lines {
                                let value = S::max(S::splat(floor), S::add(values[line], bias));
                                S::store(target.add(line * line_stride), value);
                                total = if line == 0 { value } else { S::add(total, value) };
                            }
                        }
                        totals[part] = S::add(totals[part], total);
                    }
                }
            }
            for part in 0..BLOCK / S::LANES {
                let sum = sums.as_mut_ptr().add(part * S::LANES);
                S::store(sum, S::add(S::load(sum), totals[part]));
            }
        }
    }
}

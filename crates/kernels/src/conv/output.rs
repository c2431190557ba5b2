//! The last step: from the products at each point to outputs, with bias, ReLU and channel sums.
//!
//! Each axis is interpolated as soon as its products are there, while they are still in the cache.

use std::marker::PhantomData;

use super::tiling::Tile;
use super::winograd::Transform;
use crate::simd::{Kernel, Simd};
use crate::volume::{BLOCK, Block};

/// From `[point][len]` values to `[output][len]`, where `len` is a multiple of [`BLOCK`].
pub struct Interpolate<Along> {
    pub from: *const f32,
    pub to: *mut f32,
    pub len: usize,
    pub axis: PhantomData<Along>,
}

impl<Along: Transform> Kernel for Interpolate<Along> {
    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        let Self { from, to, len, .. } = self;
        for at in (0..len).step_by(S::LANES) {
            unsafe {
                let outputs = Along::interpolate::<S>(&Along::load::<S>(from.add(at), len));
                for output in 0..Along::OUTPUTS {
                    S::store(to.add(at + output * len), outputs[output]);
                }
            }
        }
    }
}

/// Interpolates along the outer axis, and writes one plane of output channels for the given tiles,
/// which must have been cut for it.
pub struct Finish<'a, Axes> {
    /// This plane's part of `[outer point][middle output][inner output][tile][width]`.
    pub from: *const f32,
    pub width: usize,
    /// Values for all tiles, in whole groups.
    pub len: usize,
    pub tiles: &'a [Tile],
    pub bias: &'a Block,
    /// No output is less: 0 for a ReLU.
    pub floor: f32,
    pub plane: &'a mut [Block],
    /// The plane's strides along the tile's axes.
    pub strides: [usize; 3],
    pub sums: &'a mut Block,
    pub axes: PhantomData<Axes>,
}

impl<Outer: Transform, Middle: Transform, Inner: Transform> Kernel for Finish<'_, (Outer, Middle, Inner)> {
    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        let Self { from, width, len, tiles, bias, floor, plane, strides, sums, .. } = self;
        let (plane, positions) = (plane.as_mut_ptr().cast::<f32>(), Middle::OUTPUTS * Inner::OUTPUTS);
        unsafe {
            let mut totals = [S::splat(0.0); 2];
            for position in 0..positions {
                let (middle, inner) = (position / Inner::OUTPUTS, position % Inner::OUTPUTS);
                let plane = plane.wrapping_add(middle * strides[1] + inner * strides[2]);
                for (number, tile) in tiles.iter().enumerate() {
                    let outputs = tile.outputs.map(usize::from);
                    if positions > 1 && (middle >= outputs[1] || inner >= outputs[2]) {
                        continue;
                    }
                    for part in 0..BLOCK / S::LANES {
                        let lane = part * S::LANES;
                        let from = from.add(position * len + number * width + lane);
                        let values = Outer::interpolate::<S>(&Outer::load::<S>(from, positions * len));
                        let bias = S::load(bias.as_ptr().add(lane));
                        let mut total = S::splat(0.0);
                        for outer in 0..Outer::OUTPUTS {
                            if outer == 0 || outer < outputs[0] {
                                let value = S::max(S::splat(floor), S::add(values[outer], bias));
                                S::store(plane.add(tile.target + outer * strides[0] + lane), value);
                                total = if outer == 0 { value } else { S::add(total, value) };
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

//! The first step of a convolution: from activations to their values at each point of each tile.

use std::hint::{black_box, select_unpredictable};
use std::marker::PhantomData;

use super::tiling::Tile;
use super::winograd::{MAX_POINTS, Transform};
use crate::simd::{Kernel, Simd};
use crate::volume::{BLOCK, Block, View};

/// Zeros, as floats and as bytes.
static PADDING: Block = [0.0; BLOCK];

/// Scales each channel by its gain and evaluates each tile at its points.
///
/// The tiles must have been cut for `input`, and `staged` must have room for them.
pub struct Evaluate<'a, Axes> {
    pub input: &'a View<'a>,
    /// The input's strides along the tile's axes.
    pub strides: [usize; 3],
    pub gains: &'a [f32],
    pub tiles: &'a [Tile],
    pub staged: Staged,
    pub axes: PhantomData<Axes>,
}

/// The values of a few tiles, as `[plane][tile][point][channel]`.
#[derive(Clone, Copy)]
pub struct Staged {
    pub start: *mut f32,
    pub plane_stride: usize,
    /// Those past this many hold stale floats.
    pub channels: usize,
}

impl<Outer: Transform, Middle: Transform, Inner: Transform> Kernel for Evaluate<'_, (Outer, Middle, Inner)> {
    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        unsafe { if self.input.holds_bytes { self.planes::<S, true>() } else { self.planes::<S, false>() } }
    }
}

impl<Outer: Transform, Middle: Transform, Inner: Transform> Evaluate<'_, (Outer, Middle, Inner)> {
    /// Staged values between neighbouring points along each axis.
    const STRIDES: [usize; 3] = [Middle::POINTS * Inner::POINTS * BLOCK, Inner::POINTS * BLOCK, BLOCK];

    #[inline(always)]
    unsafe fn planes<S: Simd, const BYTES: bool>(self) {
        let Self { input, gains, tiles, staged, .. } = self;
        unsafe {
            for (index, &plane) in input.planes.iter().enumerate() {
                let mut target = staged.start.add(index * staged.plane_stride);
                for tile in tiles {
                    for lane in (0..BLOCK).step_by(S::LANES) {
                        let (channel, target) = (index * BLOCK + lane, target.add(lane));
                        if lane == 0 || channel < staged.channels {
                            self.gather::<S, BYTES>(plane, tile, lane, S::load(gains.as_ptr().add(channel)), target);
                            in_place::<S, Middle>(target, Outer::POINTS, Inner::POINTS);
                            in_place::<S, Inner>(target, Outer::POINTS * Middle::POINTS, 1);
                        }
                    }
                    target = target.add(Outer::POINTS * Self::STRIDES[0]);
                }
            }
        }
    }

    /// Reads one vector of a tile's channels, and evaluates it along the outer axis.
    #[inline(always)]
    unsafe fn gather<S: Simd, const BYTES: bool>(
        &self,
        plane: *const u8,
        tile: &Tile,
        lane: usize,
        gain: S::V,
        target: *mut f32,
    ) {
        let size = if BYTES { 1 } else { size_of::<f32>() };
        let [outer_stride, middle_stride, inner_stride] = self.strides.map(|stride| stride * size);
        let corner = plane.wrapping_add(tile.source.wrapping_add(lane).wrapping_mul(size));
        let is_inside = |points: usize, axis: usize, at: usize| points == 1 || tile.inside[axis] >> at & 1 == 1;
        for middle in 0..Middle::POINTS {
            for inner in 0..Inner::POINTS {
                let first = corner.wrapping_add(middle * middle_stride + inner * inner_stride);
                unsafe {
                    let mut values = [S::splat(0.0); MAX_POINTS];
                    if is_inside(Middle::POINTS, 1, middle) && is_inside(Inner::POINTS, 2, inner) {
                        for outer in 0..Outer::POINTS {
                            let (real, padding) = (first.wrapping_add(outer * outer_stride), PADDING.as_ptr().cast());
                            let from = select_unpredictable(is_inside(Outer::POINTS, 0, outer), real, padding);
                            values[outer] =
                                S::mul(if BYTES { S::load_bytes(from) } else { S::load(from.cast()) }, gain);
                        }
                        values = Outer::evaluate::<S>(&values);
                    }
                    let target = target.add(middle * Self::STRIDES[1] + inner * Self::STRIDES[2]);
                    for outer in 0..Outer::POINTS {
                        S::store(target.add(outer * Self::STRIDES[0]), values[outer]);
                    }
                }
            }
        }
    }
}

/// Evaluates one vector of `[before][axis][after]` blocks along that axis.
#[inline(always)]
unsafe fn in_place<S: Simd, Along: Transform>(blocks: *mut f32, before: usize, after: usize) {
    if Along::POINTS == 1 {
        return;
    }
    // With the counts in sight, the compiler unrolls all of it and runs out of registers for the constants.
    for major in 0..black_box(before) {
        for minor in 0..if after > 1 { black_box(after) } else { 1 } {
            unsafe {
                let (first, stride) = (blocks.add((major * Along::POINTS * after + minor) * BLOCK), after * BLOCK);
                let values = Along::evaluate::<S>(&Along::load::<S>(first, stride));
                for point in 0..Along::POINTS {
                    S::store(first.add(point * stride), values[point]);
                }
            }
        }
    }
}

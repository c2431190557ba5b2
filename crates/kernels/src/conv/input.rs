//! The first step of a convolution: from activations to one row of channels for each tile and point.

use std::marker::PhantomData;
use std::ops::Range;

use super::buffers::{Operands, Rows, TILE_GROUP};
use super::tiling::Tile;
use super::winograd::{MAX_POINTS, Transform};
use crate::simd::{Kernel, Simd};
use crate::volume::{BLOCK, View};

/// The L2 norm that a row of `i16` activations is scaled to. Rounding adds at most half the root
/// of the channel count, which leaves it under 2^15 for [`super::MAX_INPUTS`] channels.
const ROW_NORM: f32 = 32_700.0;

/// Scales each channel by its gain and evaluates each tile at its points.
///
/// The tiles must have been cut for `input`, and `targets` must have room for them.
pub struct Evaluate<'a, Outer, Inner, const BYTES: bool> {
    pub input: &'a View<'a>,
    pub gains: &'a [f32],
    pub tiles: &'a [Tile],
    /// Each tile's first plane at the first point, and the strides from there to the others.
    pub targets: &'a [*mut f32],
    pub plane_stride: usize,
    pub point_stride: usize,
    pub axes: PhantomData<(Outer, Inner)>,
}

impl<Outer: Transform, Inner: Transform, const BYTES: bool> Kernel for Evaluate<'_, Outer, Inner, BYTES> {
    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        let Self { input, gains, tiles, targets, plane_stride, point_stride, .. } = self;
        let column_stride = input.strides[2];
        unsafe {
            let zero = S::splat(0.0);
            let mut half_done = [[zero; MAX_POINTS]; MAX_POINTS];
            for (index, &plane) in input.planes.iter().enumerate() {
                for (tile, target) in tiles.iter().zip(targets) {
                    let [first, end] = tile.columns_inside.map(usize::from);
                    for part in 0..BLOCK / S::LANES {
                        let channel = index * BLOCK + part * S::LANES;
                        let gain = S::load(gains.as_ptr().add(channel));
                        // A gain of zero turns a repeated edge into padding without a branch.
                        let mut line_gains = [gain; MAX_POINTS];
                        for line in 0..Outer::POINTS {
                            if Outer::POINTS > 1 {
                                let inside = [0.0, 1.0][usize::from(tile.lines_inside >> line & 1)];
                                line_gains[line] = S::mul(gain, S::splat(inside));
                            }
                        }
                        for column in 0..Inner::POINTS {
                            let mut values = [zero; MAX_POINTS];
                            if Inner::POINTS == 1 || (first <= column && column < end) {
                                let offset = if Inner::POINTS == 1 { 0 } else { (column - first) * column_stride };
                                for line in 0..Outer::POINTS {
                                    let at = tile.lines[line] as usize + offset + part * S::LANES;
                                    let value = if BYTES {
                                        S::load_bytes(plane.add(at))
                                    } else {
                                        S::load(plane.cast::<f32>().add(at))
                                    };
                                    values[line] = S::mul(value, line_gains[line]);
                                }
                                values = Outer::evaluate::<S>(&values);
                            }
                            for line in 0..Outer::POINTS {
                                half_done[line][column] = values[line];
                            }
                        }
                        let mut target = target.add(index * plane_stride + part * S::LANES);
                        for line in 0..Outer::POINTS {
                            let values = Inner::evaluate::<S>(&half_done[line]);
                            for column in 0..Inner::POINTS {
                                S::store(target, values[column]);
                                target = target.wrapping_add(point_stride);
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Rounds rows of floats to `i16`, each with a scale of its own, so that none exceeds [`ROW_NORM`].
///
/// `floats` holds the rows of `tiles` as `[tile][point][channel]`. The factor that undoes
/// the scaling goes into `steps`, which are rows of one word.
pub struct Quantize<'a> {
    pub floats: *const f32,
    pub tiles: Range<usize>,
    pub points: usize,
    /// Room for a value for each row.
    pub scales: &'a mut [f32],
    pub operands: Operands,
    pub steps: Rows,
}

impl Kernel for Quantize<'_> {
    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        let Self { floats, tiles, points, scales, operands, steps } = self;
        let (scales, planes) = (&mut scales[..tiles.len() * points], operands.planes);
        unsafe {
            let mut from = floats;
            for scale in scales.iter_mut() {
                let mut squares = [S::splat(0.0); 2];
                for _ in 0..planes {
                    for part in 0..BLOCK / S::LANES {
                        let value = S::load(from);
                        squares[part] = S::fma(value, value, squares[part]);
                        from = from.add(S::LANES);
                    }
                }
                *scale = S::sum(if S::LANES == BLOCK { squares[0] } else { S::add(squares[0], squares[1]) });
            }
            for scale in scales.iter_mut() {
                // The addend outweighs every square that underflowed, and spares a row of zeros.
                *scale = ROW_NORM / (*scale + 1e-30).sqrt();
            }
            let (mut from, mut scale) = (floats, scales.as_ptr());
            for tile in tiles {
                for point in 0..points {
                    let to = operands.tile(tile).add(point * operands.point_stride);
                    let factor = S::splat(*scale);
                    for plane in 0..planes {
                        S::quantize(from, factor, to.add(plane * TILE_GROUP * BLOCK / 2).cast());
                        from = from.add(BLOCK);
                    }
                    *steps.row(tile, point) = 1.0 / *scale;
                    scale = scale.add(1);
                }
            }
        }
    }
}

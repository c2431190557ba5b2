//! The second step: from staged values to a row of channels for each point and tile, rounded if need be.

use std::ops::Range;

use super::Arithmetic;
use super::input::Staged;
use crate::simd::{Kernel, Simd};
use crate::tile::ROW_NORM;
use crate::volume::BLOCK;

/// Rows whose norms are found together; the staged rows are read in whole sets.
pub const ROW_SET: usize = 8;

/// A batch's rows, as `[point][tile][word]`. A word is an `f32` or two `i16`.
#[derive(Clone, Copy)]
pub struct Operands {
    pub arithmetic: Arithmetic,
    pub start: *mut f32,
    pub words: usize,
    pub tile_stride: usize,
    /// With room for a plane after the last row.
    pub point_stride: usize,
    /// For integers, what one unit of each row is worth, as `[tile][point]`.
    pub steps: *mut f32,
    pub points: usize,
}

impl Operands {
    #[inline(always)]
    pub fn row(self, tile: usize, point: usize) -> *mut f32 {
        self.start.wrapping_add(point * self.point_stride + tile * self.tile_stride)
    }
}

/// Writes the rows of `tiles`, which must be the staged ones. Give the tiles in rising order: the
/// last plane of a row may run into the next.
pub struct Fill<'a> {
    pub staged: Staged,
    pub tiles: Range<usize>,
    /// Room for a value for each staged row.
    pub scales: &'a mut [[f32; ROW_SET]],
    pub operands: Operands,
}

impl Kernel for Fill<'_> {
    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        match self.operands.arithmetic {
            Arithmetic::F32 => unsafe { self.rows::<S, false>() },
            Arithmetic::I16 => unsafe { self.rows::<S, true>() },
        }
    }
}

impl Fill<'_> {
    #[inline(always)]
    unsafe fn rows<S: Simd, const INTEGERS: bool>(self) {
        let Self { staged, tiles, scales, operands } = self;
        let scales = &mut scales[..(tiles.len() * operands.points).div_ceil(ROW_SET)];
        unsafe {
            if INTEGERS {
                find_scales::<S>(staged, scales, operands.steps.add(tiles.start * operands.points));
            }
            let (mut row, mut scale) = (staged.start, scales.as_flattened().as_ptr());
            for tile in tiles {
                for point in 0..operands.points {
                    let (to, factor) = (operands.row(tile, point), S::splat(*scale));
                    for plane in 0..staged.channels.div_ceil(BLOCK) {
                        let from = row.add(plane * staged.plane_stride);
                        if INTEGERS {
                            S::quantize(from, factor, to.cast::<i16>().add(plane * BLOCK));
                        } else {
                            to.add(plane * BLOCK).copy_from_nonoverlapping(from, BLOCK);
                        }
                    }
                    (row, scale) = (row.add(BLOCK), scale.add(1));
                }
            }
        }
    }
}

/// Finds the factor that takes each staged row to [`ROW_NORM`], and puts its inverse in `steps`.
#[inline(always)]
unsafe fn find_scales<S: Simd>(staged: Staged, scales: &mut [[f32; ROW_SET]], steps: *mut f32) {
    unsafe {
        for (set, scales) in scales.iter_mut().enumerate() {
            let mut squares = [S::splat(0.0); ROW_SET];
            for vector in 0..staged.channels.div_ceil(S::LANES) {
                let (plane, lane) = (vector * S::LANES / BLOCK, vector * S::LANES % BLOCK);
                let first = staged.start.add(plane * staged.plane_stride + set * ROW_SET * BLOCK + lane);
                for row in 0..ROW_SET {
                    let value = S::load(first.add(row * BLOCK));
                    squares[row] = S::fma(value, value, squares[row]);
                }
            }
            *scales = S::sums(squares);
        }
        for (row, scale) in scales.as_flattened_mut().iter_mut().enumerate() {
            // The addend outweighs every square that underflowed, and spares a row of zeros.
            let step = (*scale + 1e-30).sqrt() * (1.0 / ROW_NORM);
            steps.add(row).write(step);
            *scale = 1.0 / step;
        }
    }
}

//! A batch of tiles: its buffers, and its way from the input to all but the last interpolation.

use std::marker::PhantomData;
use std::ops::Range;

use super::input::{Evaluate, Staged};
use super::multiply::{Multiply, TILE_GROUP};
use super::operands::{Fill, Operands, ROW_SET};
use super::output::Interpolate;
use super::prefetch::Upcoming;
use super::tiling::Tile;
use super::winograd::Transform;
use super::{Arithmetic, Conv};
use crate::memory::Memory;
use crate::tile::TURN_WORDS;
use crate::volume::{BLOCK, View};

/// A batch's operands and products; they should stay in the second-level cache.
const BATCH_WORDS: usize = 64_000;
/// Floats that wait to be rounded; they should stay in the first-level cache.
const STAGED_WORDS: usize = 4096;

/// An odd number of cache lines keeps what lies that far apart out of each other's cache sets.
fn odd_lines(words: usize) -> usize {
    (words.div_ceil(BLOCK) | 1) * BLOCK
}

/// The buffers of a batch, carved from the scratch memory.
pub struct Batch<'a, Outer, Middle, Inner> {
    conv: &'a Conv,
    input: &'a View<'a>,
    gains: Vec<f32>,
    /// The most tiles; a multiple of [`TILE_GROUP`].
    pub len: usize,
    staged: Staged,
    staged_len: usize,
    scales: Vec<[f32; ROW_SET]>,
    operands: Operands,
    /// Products that wait to be interpolated along the outer, middle and inner axis.
    products: [*mut f32; 3],
    axes: PhantomData<(Outer, Middle, Inner)>,
}

impl<'a, Outer: Transform, Middle: Transform, Inner: Transform> Batch<'a, Outer, Middle, Inner> {
    const POINTS: usize = Outer::POINTS * Middle::POINTS * Inner::POINTS;
    /// How many products of a tile and channel wait for each axis.
    const WAITING: [usize; 3] =
        [Outer::POINTS * Middle::OUTPUTS * Inner::OUTPUTS, Middle::POINTS * Inner::OUTPUTS, Inner::POINTS];

    /// `floats` is kept apart from `memory`, since stale integers would read as slow floats.
    pub fn new(conv: &'a Conv, input: &'a View, tiles: usize, memory: &'a mut Memory, floats: &'a mut Memory) -> Self {
        let gains: Vec<f32> = input.gains.iter().zip(&conv.weights.input_scales).map(|(a, b)| a * b).collect();
        let (points, channels, panel) = (Self::POINTS, conv.weights.channels, conv.isa.panel_planes() * BLOCK);
        let words = if conv.arithmetic == Arithmetic::I16 { channels / 2 } else { channels };
        // Few enough tiles to stay in the cache, and enough to pay for reading the weights.
        let fitting =
            (BATCH_WORDS / (points * words + Self::WAITING[0] * panel)).clamp(4 * TILE_GROUP, 16 * TILE_GROUP);
        let len = tiles.div_ceil(tiles.div_ceil(fitting)).next_multiple_of(TILE_GROUP);

        let staged_len = ((STAGED_WORDS / gains.len()).next_multiple_of(ROW_SET) / points).max(1);
        let scales = vec![[0.0; ROW_SET]; (staged_len * points).div_ceil(ROW_SET)];
        let plane_stride = odd_lines(scales.len() * ROW_SET * BLOCK);
        let staged =
            Staged { start: floats.reserve(input.planes.len() * plane_stride).as_mut_ptr(), plane_stride, channels };

        let tile_stride = if words.is_multiple_of(256) { odd_lines(words) } else { words };
        let point_stride = odd_lines(len * tile_stride + BLOCK);
        let [outer, middle, inner] = Self::WAITING.map(|count| count * len * panel);
        let sizes = [points * point_stride, odd_lines(points * len + ROW_SET), outer, middle, inner];
        let mut rest = memory.reserve::<f32>(sizes.iter().sum());
        let [start, steps, products @ ..] =
            sizes.map(|size| rest.split_off_mut(..size).expect("reserved").as_mut_ptr());
        let operands = Operands { arithmetic: conv.arithmetic, start, words, tile_stride, point_stride, steps, points };
        Self { conv, input, gains, len, staged, staged_len, scales, operands, products, axes: PhantomData }
    }

    /// Fills the operands from these tiles of the input.
    pub fn load(&mut self, all_tiles: &[Tile]) {
        assert!(all_tiles.len() <= self.len);
        let Self { conv, input, ref gains, staged, staged_len, ref mut scales, operands, axes, .. } = *self;
        let strides = conv.tiling.arrange(input.strides);
        // SAFETY: the tiles were cut for the input, and the buffers have room for whole groups of them.
        unsafe {
            for (first, tiles) in (0..).step_by(staged_len).zip(all_tiles.chunks(staged_len)) {
                conv.isa.run(Evaluate { input, strides, gains, tiles, staged, axes });
                conv.isa.run(Fill { staged, tiles: first..first + tiles.len(), scales, operands });
            }
            // Spare rows of the last group are multiplied too, and stale bits can be slow floats.
            for tile in all_tiles.len()..all_tiles.len().next_multiple_of(TILE_GROUP) {
                (0..Self::POINTS).for_each(|point| operands.row(tile, point).write_bytes(0, operands.words));
                operands.steps.add(tile * Self::POINTS).write_bytes(0, Self::POINTS);
            }
        }
    }

    /// How often [`Self::multiply`] fetches from what is upcoming.
    pub fn turns(&self, tiles: usize) -> usize {
        tiles.div_ceil(TILE_GROUP) * Self::POINTS * self.operands.words / TURN_WORDS
    }

    /// Takes the loaded tiles through a panel of output planes, and interpolates along all but the
    /// outer axis. Returns the results as [`super::output::Finish`] takes them: `from` and `len`.
    pub fn multiply(&mut self, tiles: usize, panel: Range<usize>, upcoming: &mut Upcoming) -> (*const f32, usize) {
        let Self { conv, operands, products: [for_outer, for_middle, for_inner], .. } = *self;
        let (groups, planes, weights) = (tiles.div_ceil(TILE_GROUP), panel.len(), conv.weights.panel(panel.start));
        let point_stride = groups * TILE_GROUP * planes * BLOCK;
        // SAFETY: `load` filled whole groups, the weights were packed in panels of this width, and
        // the buffers have room for what waits.
        unsafe {
            let mut multiply = |points, products| {
                conv.isa.run(Multiply { operands, groups, points, weights, planes, products, point_stride, upcoming })
            };
            if Self::POINTS == Outer::POINTS {
                multiply(0..Self::POINTS, for_outer);
                return (for_outer, point_stride);
            }
            let line_len = Inner::OUTPUTS * point_stride;
            for outer in 0..Outer::POINTS {
                let sheet = for_outer.add(outer * Middle::OUTPUTS * line_len);
                for middle in 0..Middle::POINTS {
                    let first = (outer * Middle::POINTS + middle) * Inner::POINTS;
                    multiply(first..first + Inner::POINTS, for_inner);
                    let to = if Middle::POINTS > 1 { for_middle.add(middle * line_len) } else { sheet };
                    conv.isa.run(Interpolate::<Inner> { from: for_inner, to, len: point_stride, axis: PhantomData });
                }
                if Middle::POINTS > 1 {
                    conv.isa.run(Interpolate::<Middle> {
                        from: for_middle,
                        to: sheet,
                        len: line_len,
                        axis: PhantomData,
                    });
                }
            }
        }
        (for_outer, point_stride)
    }
}

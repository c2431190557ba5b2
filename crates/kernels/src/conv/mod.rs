//! Convolution with bias and ReLU, by Winograd's method.
//!
//! Tiles go through three steps in batches that stay in the cache: [`input`] evaluates them at the
//! tiling's points, [`multiply`] takes them through the weights, and [`output`] interpolates.
//! A 1x1x1 filter is the case of one point.

mod buffers;
mod input;
mod multiply;
mod output;
mod tiling;
mod weights;
mod winograd;

use std::marker::PhantomData;
use std::ops::Range;

use buffers::{Operands, Rows, TILE_GROUP};
use input::{Evaluate, Quantize};
use multiply::Multiply;
use output::Interpolate;
use tiling::{Specialized, Tile, Tiling};
use weights::Weights;
use winograd::Transform;

use crate::memory::Memory;
use crate::simd::Isa;
use crate::volume::{BLOCK, Block, Shape, View, Volume};

/// The most input channels for which rounding cannot make an integer sum overflow.
const MAX_INPUTS: usize = 4096;
/// A batch's operands and products; they should stay in the second-level cache.
const BATCH_WORDS: usize = 64_000;
/// Floats that wait to be rounded; they should stay in the first-level cache.
const STAGED_WORDS: usize = 4096;

/// How products are computed. Activations are `f32` between layers either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    F32,
    /// 16-bit factors and exact 32-bit sums: twice as many products an instruction.
    I16,
}

/// A filter with stride 1 that keeps its input's shape: `(size - 1) / 2` zeros come before each
/// axis and the rest after.
pub struct Filter<'a> {
    /// `[output][input][frame][row][column]`.
    pub weights: &'a [f32],
    pub bias: &'a [f32],
    pub inputs: usize,
    /// One of 1x1x1, 3x1x1, 1x3x3 and 1x4x4.
    pub size: [usize; 3],
}

impl Filter<'_> {
    fn taps(&self) -> usize {
        self.size.iter().product()
    }
}

/// A filter, ready to run.
pub struct Conv {
    isa: Isa,
    arithmetic: Arithmetic,
    tiling: Tiling,
    weights: Weights,
    bias: Vec<Block>,
}

/// Working memory for [`Conv::apply`]; keep one for each thread.
#[derive(Default)]
pub struct Scratch {
    tiles: Vec<Tile>,
    words: Memory,
}

impl Conv {
    /// Prepares `filter` with the tiling that suits inputs of `shape`; it runs on any other too.
    ///
    /// # Panics
    /// If the filter's size has no kernel, or its weights do not match its sizes.
    pub fn new(isa: Isa, arithmetic: Arithmetic, filter: &Filter, shape: Shape) -> Self {
        let (outputs, inputs) = (filter.bias.len(), filter.inputs);
        assert_eq!(filter.weights.len(), outputs * inputs * filter.taps(), "{inputs} to {outputs} channels");
        assert!((1..=MAX_INPUTS).contains(&inputs), "{inputs} input channels");
        let tiling = Tiling::choose(filter.size, shape);
        let tiling = tiling.unwrap_or_else(|| panic!("no kernel for a filter of {:?}", filter.size));
        let mut bias = vec![[0.0; BLOCK]; outputs.div_ceil(BLOCK)];
        bias.as_flattened_mut()[..outputs].copy_from_slice(filter.bias);
        Self { isa, arithmetic, tiling, weights: Weights::pack(isa, arithmetic, tiling, filter), bias }
    }

    /// Output channels, rounded up to whole planes; the extra ones are zero.
    pub fn channels(&self) -> usize {
        self.bias.len() * BLOCK
    }

    /// Strips of a multiple of this many rows waste no work.
    pub fn tile_rows(&self) -> usize {
        self.tiling.rows()
    }

    /// Writes `rows` of the result into `output`, from its row `output_row` on, and adds each
    /// channel's new values to `sums`.
    ///
    /// # Panics
    /// If the channels do not match the filter's, or the rows lie outside either volume.
    pub fn apply(
        &self,
        (input, rows): (&View, Range<usize>),
        (output, output_row): (&mut Volume, usize),
        sums: &mut [f32],
        scratch: &mut Scratch,
    ) {
        let (from, to) = (input.shape, output.shape());
        assert_eq!(input.gains.len(), self.weights.input_scales.len(), "input channels");
        assert_eq!([output.channels(), sums.len()], [self.channels(); 2], "output channels");
        assert!(
            from.with_rows(to.rows) == to && rows.end <= from.rows && output_row + rows.len() <= to.rows,
            "rows {rows:?} of {from:?} do not fit {to:?} at row {output_row}"
        );
        let farthest = from.frames * input.strides[0] + from.rows * input.strides[1] + from.columns * input.strides[2];
        assert!(u32::try_from(farthest.max(to.len() * BLOCK)).is_ok(), "{from:?} is too large");
        self.tiling.cut((from, input.strides), rows, (to.strides(), output_row), &mut scratch.tiles);
        if !scratch.tiles.is_empty() {
            self.tiling.specialize(Job { conv: self, input, output, sums: sums.as_chunks_mut().0, scratch });
        }
    }

    /// Words in a tile's row at one point.
    fn row_len(&self) -> usize {
        let channels = self.weights.input_scales.len();
        if self.arithmetic == Arithmetic::I16 { channels / 2 } else { channels }
    }

    /// Tiles in a batch: few enough for their rows to stay in the second-level cache, and enough
    /// to pay for reading the weights.
    fn batch_len(&self, tiles: usize) -> usize {
        let panel = self.isa.panel_planes() * BLOCK;
        let fitting = BATCH_WORDS / (self.tiling.points() * (self.row_len() + panel));
        let batches = tiles.div_ceil(fitting.clamp(4 * TILE_GROUP, 16 * TILE_GROUP));
        tiles.div_ceil(batches).next_multiple_of(TILE_GROUP)
    }
}

/// One call of [`Conv::apply`], with its tiles cut.
struct Job<'a, 'b> {
    conv: &'a Conv,
    input: &'a View<'a>,
    output: &'a mut Volume<'b>,
    sums: &'a mut [Block],
    scratch: &'a mut Scratch,
}

impl Specialized for Job<'_, '_> {
    fn run<Outer: Transform, Inner: Transform>(self) {
        let Self { conv, input, output, sums, scratch } = self;
        let (isa, points) = (conv.isa, conv.tiling.points());
        let gains: Vec<f32> = input.gains.iter().zip(&conv.weights.input_scales).map(|(a, b)| a * b).collect();
        let line_stride = output.shape().strides()[conv.tiling.outer_axis()];

        let batch_len = conv.batch_len(scratch.tiles.len());
        let staged_len = (STAGED_WORDS / (points * gains.len())).max(1);
        // An odd number of cache lines spreads a tile's points over the cache's sets.
        let point_stride = ((batch_len * conv.row_len()).div_ceil(BLOCK) | 1) * BLOCK;
        let lens = [
            points * point_stride,
            points * batch_len,
            points * batch_len * isa.panel_planes() * BLOCK,
            points * staged_len * gains.len(),
            points * staged_len,
        ]
        .map(|len| len.next_multiple_of(BLOCK));
        let mut words = scratch.words.reserve::<f32>(lens.iter().sum());
        let [operands, steps, products, staged, scales] = lens.map(|len| words.split_off_mut(..len).expect("reserved"));
        // Spare rows of the last group are multiplied too, and stale bits can be slow floats.
        let spare_rows = |tiles: &[Tile]| tiles.len()..tiles.len().next_multiple_of(TILE_GROUP);
        let planes = input.planes.len();
        let operands = Operands { start: operands.as_mut_ptr(), point_stride, planes, words: conv.row_len() / planes };
        let steps = Rows { start: steps.as_mut_ptr(), tile_stride: 1, point_stride: batch_len };
        let staged = Rows { start: staged.as_mut_ptr(), tile_stride: points * gains.len(), point_stride: gains.len() };
        let (targets, plane_stride, point_stride): (Vec<_>, _, _) = match conv.arithmetic {
            Arithmetic::F32 => {
                ((0..batch_len).map(|tile| operands.tile(tile)).collect(), operands.plane_stride(), point_stride)
            }
            Arithmetic::I16 => ((0..staged_len).map(|tile| staged.row(tile, 0)).collect(), BLOCK, staged.point_stride),
        };
        let axes = PhantomData::<(Outer, Inner)>;

        // SAFETY: `apply` checked the volumes and cut the tiles for them, and the buffers above
        // have room for a batch, rounded up to whole groups.
        unsafe {
            let evaluate = |tiles| match input.holds_bytes {
                true => isa.run(Evaluate::<_, _, true> {
                    input,
                    gains: &gains,
                    tiles,
                    targets: &targets,
                    plane_stride,
                    point_stride,
                    axes,
                }),
                false => isa.run(Evaluate::<_, _, false> {
                    input,
                    gains: &gains,
                    tiles,
                    targets: &targets,
                    plane_stride,
                    point_stride,
                    axes,
                }),
            };
            for tiles in scratch.tiles.chunks(batch_len) {
                if conv.arithmetic == Arithmetic::F32 {
                    evaluate(tiles);
                } else {
                    for (number, part) in tiles.chunks(staged_len).enumerate() {
                        evaluate(part);
                        isa.run(Quantize {
                            floats: staged.start,
                            tiles: number * staged_len..number * staged_len + part.len(),
                            points,
                            scales,
                            operands,
                            steps,
                        });
                    }
                }
                for tile in spare_rows(tiles) {
                    for point in 0..points {
                        for plane in 0..planes {
                            operands
                                .tile(tile)
                                .add(point * operands.point_stride + plane * operands.plane_stride())
                                .write_bytes(0, operands.words);
                        }
                        steps.row(tile, point).write(0.0);
                    }
                }
                let groups = tiles.len().div_ceil(TILE_GROUP);
                for first in (0..conv.bias.len()).step_by(isa.panel_planes()) {
                    let planes = isa.panel_planes().min(conv.bias.len() - first);
                    let (weights, width) = (conv.weights.panel(first), planes * BLOCK);
                    let products =
                        Rows { start: products.as_mut_ptr(), tile_stride: points * width, point_stride: width };
                    match conv.arithmetic {
                        Arithmetic::F32 => {
                            isa.run(Multiply::<false> { operands, steps, groups, points, weights, planes, products })
                        }
                        Arithmetic::I16 => {
                            isa.run(Multiply::<true> { operands, steps, groups, points, weights, planes, products })
                        }
                    }
                    for plane in first..first + planes {
                        isa.run(Interpolate {
                            products: products.start.add((plane - first) * BLOCK),
                            width,
                            tiles,
                            bias: &conv.bias[plane],
                            plane: output.planes[plane],
                            line_stride,
                            sums: &mut sums[plane],
                            axes,
                        });
                    }
                }
            }
        }
    }
}

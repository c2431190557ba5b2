//! Takes the tiles of one call through the three steps, a batch at a time.

use std::marker::PhantomData;

use super::buffers::{Operands, Rows, TILE_GROUP};
use super::input::{Evaluate, Quantize};
use super::multiply::{Multiply, Product};
use super::output::Interpolate;
use super::tiling::{Specialized, Tile};
use super::winograd::Transform;
use super::{Arithmetic, Conv, Scratch};
use crate::memory::Memory;
use crate::volume::{BLOCK, Block, View, Volume};

/// A batch's operands and products; they should stay in the second-level cache.
const BATCH_WORDS: usize = 64_000;
/// Floats that wait to be rounded; they should stay in the first-level cache.
const STAGED_WORDS: usize = 4096;

/// One call of [`Conv::apply`], which has checked the volumes and cut the tiles for them.
pub struct Job<'a, 'b> {
    pub conv: &'a Conv,
    pub input: &'a View<'a>,
    pub output: &'a mut Volume<'b>,
    pub sums: &'a mut [Block],
    pub scratch: &'a mut Scratch,
}

impl Specialized for Job<'_, '_> {
    fn run<Outer: Transform, Inner: Transform>(self) {
        let Self { conv, input, output, sums, scratch: Scratch { tiles, words, .. } } = self;
        let mut batch = Batch::<Outer, Inner>::new(conv, input, tiles.len(), words);
        let line_stride = output.shape().strides()[conv.tiling.outer_axis()];
        let (panel_planes, planes) = (conv.isa.panel_planes(), conv.bias.len());
        let inputs_per_panel = input.planes.len().div_ceil(planes.div_ceil(panel_planes));
        let (mut targets, mut sources, mut upcoming) = (Vec::new(), Vec::new(), Vec::new());
        let mut batches = tiles.chunks(batch.len).peekable();
        while let Some(tiles) = batches.next() {
            batch.load(tiles);
            // Multiplying leaves the memory idle, so it fetches where its results go, and the next inputs.
            targets.clear();
            sources.clear();
            for tile in tiles {
                for line in 0..usize::from(tile.outputs[0]) {
                    let start = tile.target as usize + line * line_stride;
                    targets.extend((0..Inner::OUTPUTS).map(|column| start + column * BLOCK));
                }
            }
            for tile in batches.peek().copied().into_iter().flatten().filter(|_| !input.holds_bytes) {
                for &line in &tile.lines[..Outer::POINTS] {
                    sources.extend((0..Inner::OUTPUTS).map(|column| line as usize + column * input.strides[2]));
                }
            }
            let mut input_planes = input.planes.chunks(inputs_per_panel);
            for first in (0..planes).step_by(panel_planes) {
                let panel = first..planes.min(first + panel_planes);
                upcoming.clear();
                for plane in &output.planes[panel.clone()] {
                    upcoming.extend(targets.iter().map(|&at| plane.as_ptr().cast::<f32>().wrapping_add(at)));
                }
                for plane in input_planes.next().unwrap_or_default() {
                    upcoming.extend(sources.iter().map(|&at| plane.cast::<f32>().wrapping_add(at)));
                }
                let products = batch.multiply(tiles.len(), first, panel.len(), &upcoming);
                for plane in panel {
                    let interpolate = Interpolate {
                        products: products.start.wrapping_add((plane - first) * BLOCK),
                        width: products.point_stride,
                        tiles,
                        bias: &conv.bias[plane],
                        floor: conv.floor,
                        plane: output.planes[plane],
                        line_stride,
                        sums: &mut sums[plane],
                        axes: batch.axes,
                    };
                    // SAFETY: the products are those of these tiles, which were cut for this output.
                    unsafe { conv.isa.run(interpolate) }
                }
            }
        }
    }
}

/// The buffers of a batch, carved from the scratch memory.
struct Batch<'a, Outer, Inner> {
    conv: &'a Conv,
    input: &'a View<'a>,
    gains: Vec<f32>,
    /// The most tiles; a multiple of [`TILE_GROUP`].
    len: usize,
    operands: Operands,
    steps: Rows,
    products: *mut f32,
    /// Where the rows of each tile are first written as floats, with the strides of planes and points.
    /// For integers, that is a few tiles at a time.
    evaluated: (Vec<*mut f32>, usize, usize),
    scales: &'a mut [f32],
    axes: PhantomData<(Outer, Inner)>,
}

impl<'a, Outer: Transform, Inner: Transform> Batch<'a, Outer, Inner> {
    const POINTS: usize = Outer::POINTS * Inner::POINTS;

    fn new(conv: &'a Conv, input: &'a View, tiles: usize, memory: &'a mut Memory) -> Self {
        let gains: Vec<f32> = input.gains.iter().zip(&conv.weights.input_scales).map(|(a, b)| a * b).collect();
        let (points, planes, panel) = (Self::POINTS, input.planes.len(), conv.isa.panel_planes() * BLOCK);
        let words = if conv.arithmetic == Arithmetic::I16 { BLOCK / 2 } else { BLOCK };
        // Few enough tiles to stay in the cache, and enough to pay for reading the weights.
        let fitting = (BATCH_WORDS / (points * (planes * words + panel))).clamp(4 * TILE_GROUP, 16 * TILE_GROUP);
        let len = tiles.div_ceil(tiles.div_ceil(fitting)).next_multiple_of(TILE_GROUP);
        let staged_len = (STAGED_WORDS / (points * gains.len())).max(1);
        // An odd number of cache lines spreads a tile's points over the cache's sets.
        let point_stride = ((len * planes * words).div_ceil(BLOCK) | 1) * BLOCK;

        let sizes = [point_stride, len, len * panel, staged_len * gains.len(), staged_len];
        let sizes = sizes.map(|size| (points * size).next_multiple_of(BLOCK));
        let mut rest = memory.reserve::<f32>(sizes.iter().sum());
        let [operands, steps, products, staged, scales] =
            sizes.map(|size| rest.split_off_mut(..size).expect("reserved"));
        let operands = Operands { start: operands.as_mut_ptr(), point_stride, planes, words };
        let staged = staged.as_mut_ptr();
        let evaluated = match conv.arithmetic {
            Arithmetic::F32 => {
                ((0..len).map(|tile| operands.tile(tile)).collect(), operands.plane_stride(), point_stride)
            }
            Arithmetic::I16 => (
                (0..staged_len).map(|tile| staged.wrapping_add(tile * points * gains.len())).collect(),
                BLOCK,
                gains.len(),
            ),
        };
        let steps = Rows { start: steps.as_mut_ptr(), tile_stride: 1, point_stride: len };
        Self {
            conv,
            input,
            gains,
            len,
            operands,
            steps,
            products: products.as_mut_ptr(),
            evaluated,
            scales,
            axes: PhantomData,
        }
    }

    /// Fills the operands from these tiles of the input.
    fn load(&mut self, all_tiles: &[Tile]) {
        assert!(all_tiles.len() <= self.len);
        let Self {
            conv,
            input,
            operands,
            steps,
            axes,
            evaluated: (ref targets, plane_stride, point_stride),
            ref gains,
            ..
        } = *self;
        // SAFETY: the tiles were cut for the input, and the buffers have room for whole groups of them.
        unsafe {
            for (first, tiles) in (0..).step_by(targets.len()).zip(all_tiles.chunks(targets.len())) {
                match input.holds_bytes {
                    true => conv.isa.run(Evaluate::<_, _, true> {
                        input,
                        gains,
                        tiles,
                        targets,
                        plane_stride,
                        point_stride,
                        axes,
                    }),
                    false => conv.isa.run(Evaluate::<_, _, false> {
                        input,
                        gains,
                        tiles,
                        targets,
                        plane_stride,
                        point_stride,
                        axes,
                    }),
                }
                if conv.arithmetic == Arithmetic::I16 {
                    let tiles = first..first + tiles.len();
                    conv.isa.run(Quantize {
                        floats: targets[0],
                        tiles,
                        points: Self::POINTS,
                        scales: self.scales,
                        operands,
                        steps,
                    });
                }
            }
            // Spare rows of the last group are multiplied too, and stale bits can be slow floats.
            for tile in all_tiles.len()..all_tiles.len().next_multiple_of(TILE_GROUP) {
                for point in 0..Self::POINTS {
                    let row = operands.tile(tile).add(point * operands.point_stride);
                    (0..operands.planes)
                        .for_each(|plane| row.add(plane * operands.plane_stride()).write_bytes(0, operands.words));
                    steps.row(tile, point).write(0.0);
                }
            }
        }
    }

    /// The products of the loaded tiles with the panel of `planes` output planes from `first` on.
    fn multiply(&mut self, tiles: usize, first: usize, planes: usize, upcoming: &[*const f32]) -> Rows {
        let Self { conv, operands, steps, .. } = *self;
        let (points, groups, weights) = (Self::POINTS, tiles.div_ceil(TILE_GROUP), conv.weights.panel(first));
        let products =
            Rows { start: self.products, tile_stride: points * planes * BLOCK, point_stride: planes * BLOCK };
        let integers = conv.arithmetic == Arithmetic::I16;
        let multiply = Multiply { operands, steps, groups, points, weights, planes, products, upcoming };
        // SAFETY: `load` filled whole groups, and the weights were packed in panels of this width.
        unsafe {
            if integers { conv.isa.run(Product::<true>(multiply)) } else { conv.isa.run(Product::<false>(multiply)) }
        }
        products
    }
}

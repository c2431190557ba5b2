//! Convolution with bias and ReLU, by Winograd's method.
//!
//! Tiles go through four steps in batches that stay in the cache: [`input`] evaluates them at the
//! tiling's points, [`operands`] rounds them, [`multiply`] takes them through the weights, and
//! [`output`] interpolates. A 1x1x1 filter is the case of one point.

mod batch;
mod input;
mod interleaved;
mod job;
mod multiply;
mod operands;
mod output;
mod prefetch;
mod tiling;
mod weights;
mod winograd;

use std::fmt;
use std::ops::Range;

use job::Job;
use tiling::{Tile, Tiling};
use weights::Weights;

use crate::memory::Memory;
use crate::simd::Isa;
use crate::volume::{BLOCK, Block, Shape, View, Volume};

/// The most input channels for which rounding cannot make an integer sum overflow.
pub const MAX_INPUTS: usize = 4096;

/// How products are computed. Activations are `f32` between layers either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    F32,
    /// 16-bit factors and exact 32-bit sums: twice as many products an instruction.
    I16,
}

impl Arithmetic {
    /// Words of 32 bits that so many values take.
    pub(crate) fn words(self, values: usize) -> usize {
        if self == Self::I16 { values / 2 } else { values }
    }
}

impl fmt::Display for Arithmetic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Self::F32 { "f32" } else { "int16" })
    }
}

/// A filter with stride 1 that keeps its input's shape: `(size - 1) / 2` zeros come before each
/// axis and the rest after.
pub struct Filter<'a> {
    /// `[output][input][frame][row][column]`.
    pub weights: &'a [f32],
    pub bias: &'a [f32],
    pub inputs: usize,
    /// One of 1x1x1, 3x1x1, 1x3x3 and 2x4x4.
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
    floor: f32,
}

/// Working memory for [`Conv::apply`]; keep one for each thread.
#[derive(Default)]
pub struct Scratch {
    tiles: Vec<Tile>,
    words: Memory,
    staged: Memory,
    strip: Option<Memory>,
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
        Self { isa, arithmetic, tiling, weights: Weights::pack(isa, arithmetic, tiling, filter), bias, floor: 0.0 }
    }

    pub fn without_relu(self) -> Self {
        Self { floor: f32::NEG_INFINITY, ..self }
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
        self.tiling.cut((from, input.strides), rows, (to.strides(), output_row), &mut scratch.tiles);
        if !scratch.tiles.is_empty() {
            self.tiling.specialize(Job { conv: self, input, output, sums: sums.as_chunks_mut().0, scratch });
        }
    }
}

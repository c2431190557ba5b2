//! Convolution of activations that lie channels last, as other libraries hold them.

use super::{Conv, Scratch};
use crate::volume::{BLOCK, Shape, View};

/// Tiles in a strip: enough to pay for reading the weights.
const STRIP_TILES: usize = 96;

impl Conv {
    /// Both sides are `[frame][row][column][channel]`, with their channels in whole planes.
    ///
    /// # Panics
    /// If either has another length than `shape` calls for.
    pub fn apply_interleaved(&self, input: &[f32], shape: Shape, output: &mut [f32], scratch: &mut Scratch) {
        let channels = self.channels();
        assert_eq!(output.len(), shape.len() * channels, "{channels} channels of {shape:?}");
        // Without neighbours, positions may be taken in strips of any length.
        let shape = if self.tiling.points() == 1 { Shape { frames: 1, rows: shape.len(), columns: 1 } } else { shape };
        let strips = shape.len().div_ceil(STRIP_TILES * self.tiling.outputs());
        let strip_rows = shape.rows.div_ceil(strips).next_multiple_of(self.tile_rows());

        let (view, mut sums) = (View::interleaved(input, shape), vec![0.0; channels]);
        let mut memory = scratch.strip.take().unwrap_or_default();
        memory.reserve::<f32>((shape.with_rows(strip_rows).len() + 1) * channels);
        for top in (0..shape.rows).step_by(strip_rows) {
            let rows = strip_rows.min(shape.rows - top);
            let mut strip = memory.arena().volume(shape.with_rows(rows), channels);
            self.apply((&view, top..top + rows), (&mut strip, 0), &mut sums, scratch);
            for (number, frame) in output.chunks_exact_mut(shape.rows * shape.columns * channels).enumerate() {
                let positions = frame.chunks_exact_mut(channels).skip(top * shape.columns).take(rows * shape.columns);
                for (at, position) in (number * rows * shape.columns..).zip(positions) {
                    let blocks = position.as_chunks_mut::<BLOCK>().0.iter_mut();
                    blocks.zip(&strip.planes).for_each(|(block, plane)| *block = plane[at]);
                }
            }
        }
        scratch.strip = Some(memory);
    }
}

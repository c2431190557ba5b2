//! Takes the tiles of one call through the steps, a batch at a time.

use std::marker::PhantomData;

use super::batch::Batch;
use super::output::Finish;
use super::prefetch::{Footprint, Upcoming};
use super::tiling::Specialized;
use super::winograd::Transform;
use super::{Conv, Scratch};
use crate::volume::{BLOCK, Block, View, Volume};

/// One call of [`Conv::apply`], which has checked the volumes and cut the tiles for them.
pub struct Job<'a, 'b> {
    pub conv: &'a Conv,
    pub input: &'a View<'a>,
    pub output: &'a mut Volume<'b>,
    pub sums: &'a mut [Block],
    pub scratch: &'a mut Scratch,
}

impl Specialized for Job<'_, '_> {
    fn run<Outer: Transform, Middle: Transform, Inner: Transform>(self) {
        let Self { conv, input, output, sums, scratch: Scratch { tiles, words, staged, .. } } = self;
        let mut batch = Batch::<Outer, Middle, Inner>::new(conv, input, tiles.len(), words, staged);
        let strides = conv.tiling.arrange(output.shape().strides());
        let (panel_planes, planes) = (conv.isa.panel_planes(), conv.bias.len());
        let inputs_per_panel = input.planes.len().div_ceil(planes.div_ceil(panel_planes));
        let output_planes: Vec<*const u8> = output.planes.iter().map(|plane| plane.as_ptr().cast()).collect();
        let mut written = Footprint::new([Outer::OUTPUTS, Middle::OUTPUTS, Inner::OUTPUTS], strides);
        // Bytes are few enough to need no fetching, and a tile's last columns are the next one's first.
        let size = if input.holds_bytes { [0; 3] } else { [Outer::POINTS, Middle::POINTS, Inner::OUTPUTS] };
        let (mut read, mut addresses) = (Footprint::new(size, conv.tiling.arrange(input.strides)), Vec::new());
        let mut batches = tiles.chunks(batch.len).peekable();
        while let Some(tiles) = batches.next() {
            batch.load(tiles);
            written.place(tiles.iter().map(|tile| tile.target));
            read.place(batches.peek().copied().unwrap_or_default().iter().map(|tile| tile.source));
            let turns = batch.turns(tiles.len());
            let mut input_planes = input.planes.chunks(inputs_per_panel);
            for first in (0..planes).step_by(panel_planes) {
                let panel = first..planes.min(first + panel_planes);
                addresses.clear();
                read.list(input_planes.next().unwrap_or_default(), &mut addresses);
                written.list(&output_planes[panel.clone()], &mut addresses);
                let mut upcoming = Upcoming::new(&addresses, turns, panel.len());
                let (products, len) = batch.multiply(tiles.len(), panel.clone(), &mut upcoming);
                for plane in panel.clone() {
                    let finish = Finish {
                        from: products.wrapping_add((plane - first) * BLOCK),
                        width: panel.len() * BLOCK,
                        len,
                        tiles,
                        bias: &conv.bias[plane],
                        floor: conv.floor,
                        plane: output.planes[plane],
                        strides,
                        sums: &mut sums[plane],
                        axes: PhantomData::<(Outer, Middle, Inner)>,
                    };
                    // SAFETY: the products are those of these tiles, which were cut for this output.
                    unsafe { conv.isa.run(finish) }
                }
            }
        }
    }
}

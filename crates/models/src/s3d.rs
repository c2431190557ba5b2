//! S3D-G as trained on HowTo100M: the one place that knows its architecture.

use reelpack_runtime::Result;

use crate::checkpoint::Checkpoint;
use crate::network::{Conv, Layer, Linear, Network, POINT, Pool};

pub const EMBEDDING: usize = 512;
pub const POOLED: usize = 1024;

const BATCH_NORM_EPSILON: f32 = 1e-5;

const HALVE_SPACE: Pool = Pool { size: [1, 3, 3], stride: [1, 2, 2], before: [0; 3] };
const SMOOTH: Pool = Pool { size: [3; 3], stride: [1; 3], before: [1; 3] };

const fn halve(size: usize) -> Pool {
    Pool { size: [size; 3], stride: [2; 3], before: [0; 3] }
}

/// An Inception block, with the widths of its four branches.
struct Block {
    name: &'static str,
    pool_before: Option<Pool>,
    point: usize,
    wide: Bottleneck,
    narrow: Bottleneck,
    smoothed: usize,
}

#[derive(Clone, Copy)]
struct Bottleneck {
    inner: usize,
    outer: usize,
}

const fn through(inner: usize, outer: usize) -> Bottleneck {
    Bottleneck { inner, outer }
}

#[rustfmt::skip]
const BLOCKS: [Block; 9] = [
    Block { name: "3b", point: 64, wide: through(96, 128), narrow: through(16, 32), smoothed: 32,
            pool_before: Some(HALVE_SPACE) },
    Block { name: "3c", point: 128, wide: through(128, 192), narrow: through(32, 96), smoothed: 64, pool_before: None },
    Block { name: "4b", point: 192, wide: through(96, 208), narrow: through(16, 48), smoothed: 64,
            pool_before: Some(halve(3)) },
    Block { name: "4c", point: 160, wide: through(112, 224), narrow: through(24, 64), smoothed: 64, pool_before: None },
    Block { name: "4d", point: 128, wide: through(128, 256), narrow: through(24, 64), smoothed: 64, pool_before: None },
    Block { name: "4e", point: 112, wide: through(144, 288), narrow: through(32, 64), smoothed: 64, pool_before: None },
    Block { name: "4f", point: 256, wide: through(160, 320), narrow: through(32, 128), smoothed: 128, pool_before: None },
    Block { name: "5b", point: 256, wide: through(160, 320), narrow: through(32, 128), smoothed: 128,
            pool_before: Some(halve(2)) },
    Block { name: "5c", point: 384, wide: through(192, 384), narrow: through(48, 128), smoothed: 128, pool_before: None },
];

impl Block {
    fn outputs(&self) -> usize {
        self.point + self.wide.outer + self.narrow.outer + self.smoothed
    }
}

/// The video tower, ending in the embedding or, with `pooled`, in the vector that it is made from.
pub fn video_tower(checkpoint: &Checkpoint, pooled: bool) -> Result<Network> {
    let parts = Parts { checkpoint };
    let mut width = 192;
    let mut layers = vec![
        Layer::Conv(parts.conv("conv1", 1, 24, 64, [2, 4, 4])?),
        Layer::Pool(HALVE_SPACE),
        Layer::Conv(parts.point("conv_2b", 64, 64)?),
    ];
    layers.extend(parts.separable("conv_2c", 64, width, "gating")?);
    for block in &BLOCKS {
        layers.extend(block.pool_before.map(Layer::Pool));
        layers.push(parts.block(block, width)?);
        width = block.outputs();
    }
    let head = if pooled { None } else { Some(head(checkpoint)?) };
    Ok(Network { layers, head })
}

/// The last layer, from the pooled vector to the embedding.
pub fn head(checkpoint: &Checkpoint) -> Result<Linear> {
    Linear::read(checkpoint, "fc", POOLED, EMBEDDING)
}

/// Reads the tower's layers.
struct Parts<'a> {
    checkpoint: &'a Checkpoint,
}

impl Parts<'_> {
    fn block(&self, block: &Block, inputs: usize) -> Result<Layer> {
        let name = |part: &str| format!("mixed_{}.{part}", block.name);
        let bottleneck = |branch: u8, Bottleneck { inner, outer }| -> Result<Vec<Layer>> {
            let first = self.point(&name(&format!("conv_b{branch}_a")), inputs, inner)?;
            let gate = name(&format!("gating_b{branch}"));
            let [space, time] = self.separable(&name(&format!("conv_b{branch}_b")), inner, outer, &gate)?;
            Ok(vec![Layer::Conv(first), space, time])
        };
        let point = self.gated(self.point(&name("conv_b0"), inputs, block.point)?, &name("gating_b0"))?;
        let wide = bottleneck(1, block.wide)?;
        let narrow = bottleneck(2, block.narrow)?;
        let smoothed = self.gated(self.point(&name("conv_b3_b"), inputs, block.smoothed)?, &name("gating_b3"))?;
        Ok(Layer::Join(vec![vec![point], wide, narrow, vec![Layer::Pool(SMOOTH), smoothed]]))
    }

    /// The convolution and the batch norm that have this `number` in a module.
    fn conv(&self, module: &str, number: u8, inputs: usize, outputs: usize, size: [usize; 3]) -> Result<Conv> {
        let conv = format!("{module}.conv{number}");
        let norm = format!("{module}.bn{number}");
        let shape = [&[outputs, inputs], &size[..]].concat();
        let parameters = self.checkpoint.folded(&conv, &norm, &shape, BATCH_NORM_EPSILON)?;
        Ok(Conv { parameters, inputs, size, gate: None })
    }

    fn point(&self, module: &str, inputs: usize, outputs: usize) -> Result<Conv> {
        self.conv(module, 1, inputs, outputs, POINT)
    }

    /// A convolution over space, and a gated one over time.
    fn separable(&self, module: &str, inputs: usize, outputs: usize, gate: &str) -> Result<[Layer; 2]> {
        let space = self.conv(module, 1, inputs, outputs, [1, 3, 3])?;
        let time = self.conv(module, 2, outputs, outputs, [3, 1, 1])?;
        Ok([Layer::Conv(space), self.gated(time, gate)?])
    }

    fn gated(&self, conv: Conv, gate: &str) -> Result<Layer> {
        let gate = Linear::read(self.checkpoint, &format!("{gate}.fc"), conv.outputs(), conv.outputs())?;
        Ok(Layer::Conv(Conv { gate: Some(gate), ..conv }))
    }
}

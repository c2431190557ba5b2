//! S3D-G as trained on HowTo100M: the one place that knows its architecture.

use reelpack_runtime::Result;

use crate::checkpoint::Checkpoint;
use crate::network::{Conv, Layer, Linear, Network, Pool};

pub const EMBEDDING: usize = 512;
pub const POOLED: usize = 1024;

const BATCH_NORM_EPSILON: f32 = 1e-5;
const POINT: [usize; 3] = [1, 1, 1];

const HALVE_SPACE: Pool = Pool { size: [1, 3, 3], stride: [1, 2, 2], before: [0; 3] };
const SMOOTH: Pool = Pool { size: [3; 3], stride: [1; 3], before: [1; 3] };

const fn halve(size: usize) -> Option<Pool> {
    Some(Pool { size: [size; 3], stride: [2; 3], before: [0; 3] })
}

/// Each block's name, the pool before it, and its widths: branch 0, the inner and outer width of
/// branches 1 and 2, and branch 3.
const BLOCKS: [(&str, Option<Pool>, [usize; 6]); 9] = [
    ("3b", Some(HALVE_SPACE), [64, 96, 128, 16, 32, 32]),
    ("3c", None, [128, 128, 192, 32, 96, 64]),
    ("4b", halve(3), [192, 96, 208, 16, 48, 64]),
    ("4c", None, [160, 112, 224, 24, 64, 64]),
    ("4d", None, [128, 128, 256, 24, 64, 64]),
    ("4e", None, [112, 144, 288, 32, 64, 64]),
    ("4f", None, [256, 160, 320, 32, 128, 128]),
    ("5b", halve(2), [256, 160, 320, 32, 128, 128]),
    ("5c", None, [384, 192, 384, 48, 128, 128]),
];

/// The video tower, ending in the embedding or, with `pooled`, in the vector that it is made from.
pub fn video_tower(checkpoint: &Checkpoint, pooled: bool) -> Result<Network> {
    let parts = Parts(checkpoint);
    let mut layers = vec![
        Layer::Conv(parts.conv("conv1", 1, [24, 64], [2, 4, 4])?),
        Layer::Pool(HALVE_SPACE),
        Layer::Conv(parts.conv("conv_2b", 1, [64, 64], POINT)?),
    ];
    layers.extend(parts.separable("conv_2c", [64, 192], "gating")?);
    let mut width = 192;
    for (tag, pool, [w0, inner1, w1, inner2, w2, w3]) in BLOCKS {
        let conv = |branch: &str| format!("mixed_{tag}.conv_b{branch}");
        let gate = |branch: usize| format!("mixed_{tag}.gating_b{branch}");
        let narrowed = |branch: usize, inner: usize, outer: usize| -> Result<Vec<Layer>> {
            let first = parts.conv(&conv(&format!("{branch}_a")), 1, [width, inner], POINT)?;
            let [space, time] = parts.separable(&conv(&format!("{branch}_b")), [inner, outer], &gate(branch))?;
            Ok(vec![Layer::Conv(first), space, time])
        };
        layers.extend(pool.map(Layer::Pool));
        layers.push(Layer::Join(vec![
            vec![parts.gated(parts.conv(&conv("0"), 1, [width, w0], POINT)?, &gate(0))?],
            narrowed(1, inner1, w1)?,
            narrowed(2, inner2, w2)?,
            vec![Layer::Pool(SMOOTH), parts.gated(parts.conv(&conv("3_b"), 1, [width, w3], POINT)?, &gate(3))?],
        ]));
        width = w0 + w1 + w2 + w3;
    }
    let head = (!pooled).then(|| head(checkpoint)).transpose()?;
    Ok(Network { layers, head })
}

/// The last layer, from the pooled vector to the embedding.
pub fn head(checkpoint: &Checkpoint) -> Result<Linear> {
    Linear::read(checkpoint, "fc", [POOLED, EMBEDDING])
}

struct Parts<'a>(&'a Checkpoint);

impl Parts<'_> {
    fn conv(&self, name: &str, number: u8, [inputs, outputs]: [usize; 2], size: [usize; 3]) -> Result<Conv> {
        let (conv, norm) = (format!("{name}.conv{number}"), format!("{name}.bn{number}"));
        let [weights, bias] =
            self.0.folded(&conv, &norm, &[&[outputs, inputs], &size[..]].concat(), BATCH_NORM_EPSILON)?;
        Ok(Conv { weights, bias, inputs, size, gate: None })
    }

    fn separable(&self, name: &str, [inputs, outputs]: [usize; 2], gate: &str) -> Result<[Layer; 2]> {
        let space = self.conv(name, 1, [inputs, outputs], [1, 3, 3])?;
        Ok([Layer::Conv(space), self.gated(self.conv(name, 2, [outputs, outputs], [3, 1, 1])?, gate)?])
    }

    fn gated(&self, conv: Conv, name: &str) -> Result<Layer> {
        let gate = Linear::read(self.0, &format!("{name}.fc"), [conv.bias.len(); 2])?;
        Ok(Layer::Conv(Conv { gate: Some(gate), ..conv }))
    }
}

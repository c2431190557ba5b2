//! ResNet, ResNeXt and R(2+1)D: one network of residual blocks, with three kinds of block.

use reelpack_models::network::Pool;
use reelpack_models::{Checkpoint, PixelScale};
use reelpack_runtime::Result;
use tch::Tensor;

use super::Network;
use crate::layers::{Conv, Scaling, Target, max_pool, means};

/// The width of the stem's result, which each of the four stages after the first doubles.
const BASE: usize = 64;

pub struct Residual {
    scaling: Scaling,
    stem: Vec<Conv>,
    pool: Option<Pool>,
    blocks: Vec<Block>,
    takes_pictures: bool,
}

struct Block {
    path: Vec<Conv>,
    shortcut: Option<Conv>,
}

/// Applies convolutions with a ReLU between each and the next.
pub(super) fn chain(convs: &[Conv], input: &Tensor) -> Tensor {
    convs[1..].iter().fold(convs[0].apply(input), |mut output, conv| conv.apply(&output.relu_()))
}

impl Network for Residual {
    fn embed(&self, clips: &Tensor) -> Tensor {
        let pixels = self.scaling.apply(clips).movedim(-1, 1);
        let mut volume = chain(&self.stem, &if self.takes_pictures { pixels.squeeze_dim(2) } else { pixels });
        if let Some(pool) = &self.pool {
            volume = max_pool(volume, pool);
        }
        means(&self.blocks.iter().fold(volume.relu_(), |input, Block { path, shortcut }| {
            let mut output = chain(path, &input);
            output += shortcut.as_ref().map(|conv| conv.apply(&input)).unwrap_or(input);
            output.relu_()
        }))
    }
}

/// As torchvision has it, of any depth.
pub fn resnet(checkpoint: &Checkpoint, pixels: PixelScale, target: Target) -> Result<Residual> {
    let parts = Parts { checkpoint, target, epsilon: 1e-5, axes: 2 };
    let stem = vec![parts.conv(["conv1", "bn1"], [3, BASE], (&[7, 7], &[2, 2]), 1)?];
    let blocks = match checkpoint.has("layer1.0.conv3.weight") {
        true => parts.blocks(4, |place| parts.bottleneck(place, place.outputs / 4, 1))?,
        false => parts.blocks(1, |place @ &Place { inputs, outputs, stride, .. }| {
            let first = parts.cubic(place.numbered(1), [inputs, outputs], (3, stride), 1)?;
            Ok(vec![first, parts.cubic(place.numbered(2), [outputs; 2], (3, 1), 1)?])
        })?,
    };
    let scaling = Scaling::new(target, pixels);
    let pool = Some(Pool { size: [1, 3, 3], stride: [1, 2, 2], before: [0, 1, 1] });
    Ok(Residual { scaling, stem, pool, blocks, takes_pictures: true })
}

pub fn resnext(checkpoint: &Checkpoint, pixels: PixelScale, target: Target) -> Result<Residual> {
    let parts = Parts { checkpoint, target, epsilon: 1e-5, axes: 3 };
    let stem = vec![parts.conv(["conv1", "bn1"], [3, BASE], (&[7; 3], &[1, 2, 2]), 1)?];
    let blocks = parts.blocks(4, |place| parts.bottleneck(place, place.outputs / 2, 32))?;
    let scaling = Scaling::new(target, pixels);
    let pool = Some(Pool { size: [3; 3], stride: [2; 3], before: [1; 3] });
    Ok(Residual { scaling, stem, pool, blocks, takes_pictures: false })
}

/// As IG-65M has it, whose middle widths are not all torchvision's.
pub fn r2plus1d(checkpoint: &Checkpoint, pixels: PixelScale, target: Target) -> Result<Residual> {
    let parts = Parts { checkpoint, target, epsilon: 1e-3, axes: 3 };
    let stem = vec![
        parts.conv(["stem.0", "stem.1"], [3, 45], (&[1, 7, 7], &[1, 2, 2]), 1)?,
        parts.conv(["stem.3", "stem.4"], [45, BASE], (&[3, 1, 1], &[1; 3]), 1)?,
    ];
    let blocks = parts.blocks(1, |&Place { ref name, inputs, outputs, stride }| {
        let mut path = Vec::new();
        for (number, inputs, stride) in [(1, inputs, stride), (2, outputs, 1)] {
            let middle = 27 * inputs * outputs / (9 * inputs + 3 * outputs);
            let names = |parts: [&str; 2]| parts.map(|part| format!("{name}.conv{number}.{part}"));
            path.push(parts.conv(names(["0.0", "0.1"]), [inputs, middle], (&[1, 3, 3], &[1, stride, stride]), 1)?);
            path.push(parts.conv(names(["0.3", "1"]), [middle, outputs], (&[3, 1, 1], &[stride, 1, 1]), 1)?);
        }
        Ok(path)
    })?;
    let scaling = Scaling::new(target, pixels);
    Ok(Residual { scaling, stem, pool: None, blocks, takes_pictures: false })
}

/// Where a block stands.
struct Place {
    name: String,
    inputs: usize,
    outputs: usize,
    stride: i64,
}

impl Place {
    fn numbered(&self, number: u8) -> [String; 2] {
        ["conv", "bn"].map(|part| format!("{}.{part}{number}", self.name))
    }
}

struct Parts<'a> {
    checkpoint: &'a Checkpoint,
    target: Target,
    /// Of the batch norms.
    epsilon: f32,
    axes: usize,
}

impl Parts<'_> {
    /// The names are those of a convolution and of the batch norm after it.
    fn conv(
        &self,
        names: [impl AsRef<str>; 2],
        [inputs, outputs]: [usize; 2],
        (size, stride): (&[usize], &[i64]),
        groups: usize,
    ) -> Result<Conv> {
        let shape = [&[outputs, inputs / groups], size].concat();
        let [weights, bias] = self.checkpoint.folded(names[0].as_ref(), names[1].as_ref(), &shape, self.epsilon)?;
        Ok(Conv::strided(self.target, [&weights, &bias], &shape, stride, groups))
    }

    /// With the same size and stride along every axis.
    fn cubic(
        &self,
        names: [String; 2],
        widths: [usize; 2],
        (size, stride): (usize, i64),
        groups: usize,
    ) -> Result<Conv> {
        self.conv(names, widths, (&vec![size; self.axes], &vec![stride; self.axes]), groups)
    }

    fn bottleneck(&self, place: &Place, inner: usize, groups: usize) -> Result<Vec<Conv>> {
        Ok(vec![
            self.cubic(place.numbered(1), [place.inputs, inner], (1, 1), 1)?,
            self.cubic(place.numbered(2), [inner; 2], (3, place.stride), groups)?,
            self.cubic(place.numbered(3), [inner, place.outputs], (1, 1), 1)?,
        ])
    }

    /// The four stages, each with as many blocks as the weights have.
    fn blocks(&self, widening: usize, path: impl Fn(&Place) -> Result<Vec<Conv>> + Sync) -> Result<Vec<Block>> {
        let (mut places, mut inputs) = (Vec::new(), BASE);
        for stage in 0..4 {
            let (name, outputs) = (|number| format!("layer{}.{number}", stage + 1), (widening * BASE) << stage);
            for number in 0..self.checkpoint.count(name) {
                places.push(Place {
                    name: name(number),
                    inputs,
                    outputs,
                    stride: if stage > 0 && number == 0 { 2 } else { 1 },
                });
                inputs = outputs;
            }
        }
        let blocks = self.target.load_each(places.len(), |number| {
            let place @ &Place { ref name, inputs, outputs, stride } = &places[number];
            let (path, names) = (path(place)?, [0, 1].map(|part| format!("{name}.downsample.{part}")));
            let shortcut = (inputs != outputs).then(|| self.cubic(names, [inputs, outputs], (1, stride), 1));
            Ok(Block { path, shortcut: shortcut.transpose()? })
        })?;
        self.checkpoint.must_be_used_up("layer").map(|()| blocks)
    }
}

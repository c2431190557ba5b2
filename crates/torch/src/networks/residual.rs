//! ResNet, ResNeXt and R(2+1)D: one network of residual blocks, with three kinds of block.

use reelpack_models::network::Pool;
use reelpack_models::{Checkpoint, PixelScale};
use reelpack_runtime::Result;
use tch::Tensor;

use super::network::Network;
use crate::layers::{Conv, Geometry, Scaling, Target, chain, max_pool, means};

/// The width of the stem's result, which each stage after the first doubles.
const BASE: usize = 64;
const STAGES: usize = 4;
/// A stage of bottleneck blocks is this many times as wide as one of plain blocks.
const BOTTLENECK_WIDENING: usize = 4;
const RESNEXT_GROUPS: usize = 32;
/// The width between the two halves of R(2+1)D's stem.
const STEM_MIDDLE: usize = 45;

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

impl Block {
    fn apply(&self, input: Tensor) -> Tensor {
        let mut output = chain(&self.path, &input);
        output += match &self.shortcut {
            Some(conv) => conv.apply(&input),
            None => input,
        };
        output.relu_()
    }
}

impl Network for Residual {
    fn embed(&self, clips: &Tensor) -> Tensor {
        let mut volume = self.scaling.apply(clips).movedim(-1, 1);
        if self.takes_pictures {
            volume = volume.squeeze_dim(2);
        }
        volume = chain(&self.stem, &volume);
        if let Some(pool) = &self.pool {
            volume = max_pool(volume, pool);
        }
        // The order of a ReLU and a pool makes no difference, and this way it has less to do.
        volume = volume.relu_();
        for block in &self.blocks {
            volume = block.apply(volume);
        }
        means(&volume)
    }
}

/// As torchvision has it, of any depth.
pub fn resnet(checkpoint: &Checkpoint, pixels: PixelScale, target: Target) -> Result<Residual> {
    let parts = Parts { checkpoint, target, epsilon: 1e-5, axes: 2 };
    let stem = vec![parts.conv("conv1", "bn1", Geometry::new(3, BASE, &[7, 7]).with_stride(&[2, 2]))?];
    let blocks = if checkpoint.has("layer1.0.conv3.weight") {
        parts.blocks(BOTTLENECK_WIDENING, |place| parts.bottleneck_path(place, place.outputs / 4, 1))?
    } else {
        parts.blocks(1, |place| parts.plain_path(place))?
    };
    let pool = Some(Pool { size: [1, 3, 3], stride: [1, 2, 2], before: [0, 1, 1] });
    Ok(Residual { scaling: Scaling::new(target, pixels), stem, pool, blocks, takes_pictures: true })
}

pub fn resnext(checkpoint: &Checkpoint, pixels: PixelScale, target: Target) -> Result<Residual> {
    let parts = Parts { checkpoint, target, epsilon: 1e-5, axes: 3 };
    let stem = vec![parts.conv("conv1", "bn1", Geometry::new(3, BASE, &[7; 3]).with_stride(&[1, 2, 2]))?];
    let path = |place: &Place| parts.bottleneck_path(place, place.outputs / 2, RESNEXT_GROUPS);
    let blocks = parts.blocks(BOTTLENECK_WIDENING, path)?;
    let pool = Some(Pool { size: [3; 3], stride: [2; 3], before: [1; 3] });
    Ok(Residual { scaling: Scaling::new(target, pixels), stem, pool, blocks, takes_pictures: false })
}

/// As IG-65M has it, whose middle widths are not all torchvision's.
pub fn r2plus1d(checkpoint: &Checkpoint, pixels: PixelScale, target: Target) -> Result<Residual> {
    let parts = Parts { checkpoint, target, epsilon: 1e-3, axes: 3 };
    let stem = vec![
        parts.conv("stem.0", "stem.1", Geometry::new(3, STEM_MIDDLE, &[1, 7, 7]).with_stride(&[1, 2, 2]))?,
        parts.conv("stem.3", "stem.4", Geometry::new(STEM_MIDDLE, BASE, &[3, 1, 1]))?,
    ];
    let blocks = parts.blocks(1, |place| parts.factored_path(place))?;
    Ok(Residual { scaling: Scaling::new(target, pixels), stem, pool: None, blocks, takes_pictures: false })
}

/// Where a block stands.
struct Place {
    name: String,
    inputs: usize,
    outputs: usize,
    stride: i64,
}

/// Reads the layers of one network.
struct Parts<'a> {
    checkpoint: &'a Checkpoint,
    target: Target,
    /// Of the batch norms.
    epsilon: f32,
    /// 2 for pictures, and 3 for clips.
    axes: usize,
}

impl Parts<'_> {
    /// The convolution named `conv`, with the batch norm named `norm` folded in.
    fn conv(&self, conv: &str, norm: &str, geometry: Geometry) -> Result<Conv> {
        let parameters = self.checkpoint.folded(conv, norm, &geometry.shape(), self.epsilon)?;
        Ok(Conv::new(self.target, &parameters, geometry))
    }

    /// The convolution and the batch norm that have this number in a block.
    fn numbered(&self, place: &Place, number: u8, geometry: Geometry) -> Result<Conv> {
        let block = &place.name;
        self.conv(&format!("{block}.conv{number}"), &format!("{block}.bn{number}"), geometry)
    }

    /// A filter of the same size and stride along every axis.
    fn cube(&self, inputs: usize, outputs: usize, size: usize, stride: i64) -> Geometry {
        Geometry::new(inputs, outputs, &vec![size; self.axes]).with_stride(&vec![stride; self.axes])
    }

    fn plain_path(&self, place: &Place) -> Result<Vec<Conv>> {
        Ok(vec![
            self.numbered(place, 1, self.cube(place.inputs, place.outputs, 3, place.stride))?,
            self.numbered(place, 2, self.cube(place.outputs, place.outputs, 3, 1))?,
        ])
    }

    fn bottleneck_path(&self, place: &Place, inner: usize, groups: usize) -> Result<Vec<Conv>> {
        Ok(vec![
            self.numbered(place, 1, self.cube(place.inputs, inner, 1, 1))?,
            self.numbered(place, 2, Geometry { groups, ..self.cube(inner, inner, 3, place.stride) })?,
            self.numbered(place, 3, self.cube(inner, place.outputs, 1, 1))?,
        ])
    }

    fn factored_path(&self, place: &Place) -> Result<Vec<Conv>> {
        let block = &place.name;
        let mut path = self.factored(&format!("{block}.conv1"), place.inputs, place.outputs, place.stride)?;
        path.extend(self.factored(&format!("{block}.conv2"), place.outputs, place.outputs, 1)?);
        Ok(path)
    }

    /// A convolution over space and one over time, with as many weights together as one of 3x3x3.
    fn factored(&self, name: &str, inputs: usize, outputs: usize, stride: i64) -> Result<Vec<Conv>> {
        let middle = 27 * inputs * outputs / (9 * inputs + 3 * outputs);
        let space = Geometry::new(inputs, middle, &[1, 3, 3]).with_stride(&[1, stride, stride]);
        let time = Geometry::new(middle, outputs, &[3, 1, 1]).with_stride(&[stride, 1, 1]);
        Ok(vec![
            self.conv(&format!("{name}.0.0"), &format!("{name}.0.1"), space)?,
            self.conv(&format!("{name}.0.3"), &format!("{name}.1"), time)?,
        ])
    }

    fn shortcut(&self, place: &Place) -> Result<Option<Conv>> {
        if place.inputs == place.outputs {
            return Ok(None);
        }
        let block = &place.name;
        let geometry = self.cube(place.inputs, place.outputs, 1, place.stride);
        self.conv(&format!("{block}.downsample.0"), &format!("{block}.downsample.1"), geometry).map(Some)
    }

    fn blocks(&self, widening: usize, path: impl Fn(&Place) -> Result<Vec<Conv>> + Sync) -> Result<Vec<Block>> {
        let places = self.places(widening);
        let blocks = self.target.load_each(places.len(), |number| {
            let place = &places[number];
            Ok(Block { path: path(place)?, shortcut: self.shortcut(place)? })
        })?;
        self.checkpoint.must_be_used_up("layer")?;
        Ok(blocks)
    }

    /// Each stage has as many blocks as the weights have.
    fn places(&self, widening: usize) -> Vec<Place> {
        let mut places = Vec::new();
        let mut inputs = BASE;
        for stage in 0..STAGES {
            let name = |number| format!("layer{}.{number}", stage + 1);
            let outputs = (widening * BASE) << stage;
            for number in 0..self.checkpoint.count(name) {
                let stride = if stage > 0 && number == 0 { 2 } else { 1 };
                places.push(Place { name: name(number), inputs, outputs, stride });
                inputs = outputs;
            }
        }
        places
    }
}

//! The layers that all networks are made of. Activations lie channels last.

mod conv;
mod kernel;
mod target;

use reelpack_models::PixelScale;
use reelpack_models::network::Pool;
use tch::{Kind, Tensor};

pub use conv::{Conv, Geometry, Linear, chain};
pub use target::{Arithmetic, Target};

use crate::ffi::Constant;

/// Turns bytes whose last axis is RGB into `(pixel - mean) / deviation`.
pub struct Scaling {
    factor: Constant,
    offset: Constant,
}

impl Scaling {
    pub fn new(target: Target, pixels: PixelScale) -> Self {
        Self { factor: target.upload(&pixels.factors(), &[3]), offset: target.upload(&pixels.offsets(), &[3]) }
    }

    pub fn apply(&self, bytes: &Tensor) -> Tensor {
        let shape = bytes.size();
        let columns = shape[shape.len() - 2];
        // Whole rows at a time: an innermost axis of 3 would not be vectorised.
        let mut rows = bytes.reshape([-1, 3 * columns]).to_kind(self.factor.kind());
        rows *= self.factor.repeat([columns]);
        rows += self.offset.repeat([columns]);
        rows.view(&shape[..])
    }
}

/// Each channel's mean over time and space, in `f32`.
pub fn means(volume: &Tensor) -> Tensor {
    let axes: Vec<i64> = (2..volume.dim() as i64).collect();
    volume.mean_dim(&axes[..], /* keepdim */ false, Kind::Float)
}

/// Pools one axis at a time, as maxima of shifted slices. Unlike `max_pool3d`, that tracks no
/// indices, and it is several times faster. Pictures have no axis of time.
pub fn max_pool(mut volume: Tensor, pool: &Pool) -> Tensor {
    for axis in 0..3 {
        if pool.size[axis] > 1 || pool.stride[axis] > 1 {
            volume = pool_axis(&volume, pool, axis);
        }
    }
    volume
}

fn pool_axis(input: &Tensor, pool: &Pool, axis: usize) -> Tensor {
    let size = pool.size[axis] as i64;
    let stride = pool.stride[axis] as i64;
    let before = pool.before[axis] as i64;
    let dim = (axis + input.dim() - 3) as i64;
    let len_of = |tensor: &Tensor| tensor.size()[dim as usize];

    let centres = input.slice(dim, 0, None, stride);
    let mut output = centres.empty_like();
    output.copy_(&centres);
    for offset in (-before..size - before).filter(|&offset| offset != 0) {
        // The first window that has this neighbour inside the input.
        let first = if offset < 0 { (stride - 1 - offset) / stride } else { 0 };
        let neighbours = input.slice(dim, first * stride + offset, None, stride);
        let len = len_of(&neighbours).min(len_of(&output) - first);
        if len > 0 {
            let _ = output.narrow(dim, first, len).clamp_min_tensor_(&neighbours.narrow(dim, 0, len));
        }
    }
    output
}

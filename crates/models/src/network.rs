//! A network as data. Both executors, ours and libtorch, run this one description.

use ndarray::{Array2, ArrayView2, aview1};
pub use reelpack_kernels::Pool;
use reelpack_runtime::Result;

use crate::checkpoint::Checkpoint;

/// The input is pixels from 0 to 1, with each 2x2x2 block of frame, row and column folded into 24
/// channels. The result of `layers` is averaged over time and space, then goes through `head`.
pub struct Network {
    pub layers: Vec<Layer>,
    pub head: Option<Linear>,
}

pub enum Layer {
    Conv(Conv),
    /// Its input is never negative, so padding it with zeros is the same as cutting the windows.
    Pool(Pool),
    /// Branches that take the same input, and whose channels are put side by side.
    Join(Vec<Vec<Layer>>),
}

/// A convolution with batch norm folded in, then ReLU. It keeps its input's shape:
/// `(size - 1) / 2` zeros come before each axis and `size / 2` after.
pub struct Conv {
    /// `[output][input][frame][row][column]`.
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
    pub inputs: usize,
    pub size: [usize; 3],
    /// Multiplies each output channel by the sigmoid of this function of all channels' means.
    pub gate: Option<Linear>,
}

#[derive(Clone)]
pub struct Linear {
    /// `[output][input]`.
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Linear {
    pub fn read(checkpoint: &Checkpoint, name: &str, [inputs, outputs]: [usize; 2]) -> Result<Self> {
        let weights = checkpoint.floats(&format!("{name}.weight"), &[outputs, inputs])?;
        Ok(Self { weights, bias: checkpoint.floats(&format!("{name}.bias"), &[outputs])? })
    }

    /// Takes many inputs, one after another.
    pub fn apply_to_rows(&self, inputs: &[f32]) -> Array2<f32> {
        let matrix = |values| ArrayView2::from_shape((<[f32]>::len(values) / self.inputs(), self.inputs()), values);
        matrix(inputs).expect("whole rows").dot(&matrix(&self.weights).expect("whole rows").t()) + aview1(&self.bias)
    }

    pub fn inputs(&self) -> usize {
        self.weights.len() / self.bias.len()
    }

    pub fn apply(&self, input: &[f32]) -> Vec<f32> {
        let input = aview1(&input[..self.inputs()]);
        let rows = self.weights.chunks(self.inputs());
        rows.zip(&self.bias).map(|(row, bias)| aview1(row).dot(&input) + bias).collect()
    }
}

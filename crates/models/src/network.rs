//! A network as data. Both executors, ours and libtorch, run this one description.

use ndarray::{Array2, ArrayView2, aview1};
pub use reelpack_kernels::Pool;
use reelpack_runtime::Result;

use crate::checkpoint::{Checkpoint, Parameters};

/// The size of a filter that looks at one position.
pub const POINT: [usize; 3] = [1, 1, 1];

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
    /// The weights are `[output][input][frame][row][column]`.
    pub parameters: Parameters,
    pub inputs: usize,
    /// Frames, rows and columns.
    pub size: [usize; 3],
    /// Multiplies each output channel by the sigmoid of this function of all channels' means.
    pub gate: Option<Linear>,
}

impl Conv {
    pub fn outputs(&self) -> usize {
        self.parameters.bias.len()
    }

    pub fn reads_one_row(&self) -> bool {
        let [_, rows, _] = self.size;
        rows == 1
    }
}

#[derive(Clone)]
pub struct Linear {
    /// The weights are `[output][input]`.
    pub parameters: Parameters,
}

impl Linear {
    pub fn read(checkpoint: &Checkpoint, name: &str, inputs: usize, outputs: usize) -> Result<Self> {
        let weights = checkpoint.floats(&format!("{name}.weight"), &[outputs, inputs])?;
        let bias = checkpoint.floats(&format!("{name}.bias"), &[outputs])?;
        Ok(Self { parameters: Parameters { weights, bias } })
    }

    pub fn inputs(&self) -> usize {
        self.parameters.weights.len() / self.parameters.bias.len()
    }

    /// Reads as many values from the start of `input` as it needs.
    pub fn apply(&self, input: &[f32]) -> Vec<f32> {
        let input = aview1(&input[..self.inputs()]);
        let rows = self.parameters.weights.chunks(self.inputs());
        rows.zip(&self.parameters.bias).map(|(row, bias)| aview1(row).dot(&input) + bias).collect()
    }

    /// Takes many inputs, one after another.
    pub fn apply_to_rows(&self, inputs: &[f32]) -> Array2<f32> {
        let inputs = matrix(inputs, self.inputs());
        let weights = matrix(&self.parameters.weights, self.inputs());
        inputs.dot(&weights.t()) + aview1(&self.parameters.bias)
    }
}

fn matrix(values: &[f32], columns: usize) -> ArrayView2<'_, f32> {
    ArrayView2::from_shape((values.len() / columns, columns), values).expect("whole rows")
}

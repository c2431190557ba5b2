//! Runs a convolution between libtorch's tensors on our own int16 kernels.

use std::cell::RefCell;

use reelpack_kernels::{Arithmetic, BLOCK, Conv, Filter, Isa, MAX_INPUTS, Scratch, Shape};
use reelpack_models::Parameters;
use tch::Tensor;

use crate::ffi;

/// What the tiles are chosen for; they serve any shape.
const USUAL_SHAPE: Shape = Shape { frames: 10, rows: 28, columns: 28 };

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

pub struct Kernel(Box<Conv>);

impl Kernel {
    /// For a stride of 1 and one group; `None` if there is no kernel for a filter of this `size`.
    pub fn new(isa: Isa, parameters: &Parameters, inputs: usize, size: &[usize]) -> Option<Self> {
        let size = match *size {
            [rows, columns] => [1, rows, columns],
            _ => size.try_into().ok()?,
        };
        let Parameters { weights, bias } = parameters;
        let fits = matches!(size, [1 | 3, 1, 1] | [1, 3, 3])
            && inputs <= MAX_INPUTS
            && inputs.is_multiple_of(BLOCK)
            && bias.len().is_multiple_of(BLOCK);
        let filter = Filter { weights, bias, inputs, size };
        fits.then(|| Self(Conv::new(isa, Arithmetic::I16, &filter, USUAL_SHAPE).without_relu().into()))
    }

    pub fn apply(&self, input: &Tensor) -> Tensor {
        let channels_last = input.movedim(1, -1).contiguous();
        let output = SCRATCH.with_borrow_mut(|scratch| ffi::convolve(&self.0, &channels_last, scratch));
        output.movedim(-1, 1)
    }
}

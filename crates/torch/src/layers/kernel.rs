//! Runs a convolution between libtorch's tensors on our own int16 kernels.

use std::cell::RefCell;

use reelpack_kernels::{Arithmetic, BLOCK, Conv, Filter, Isa, MAX_INPUTS, Scratch, Shape};
use tch::Tensor;

use crate::ffi;

/// What the tiles are chosen for; they serve any shape.
const USUAL_SHAPE: Shape = Shape { frames: 10, rows: 28, columns: 28 };

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

pub struct Kernel(Box<Conv>);

impl Kernel {
    /// For a stride of 1 and one group; `None` if there is no kernel for this shape of filter.
    pub fn new(isa: Isa, weights: &[f32], bias: &[f32], shape: &[usize]) -> Option<Self> {
        let (outputs, inputs, size) = match *shape {
            [outputs, inputs, rows, columns] => (outputs, inputs, [1, rows, columns]),
            _ => (shape[0], shape[1], shape[2..].try_into().ok()?),
        };
        let fits = matches!(size, [1 | 3, 1, 1] | [1, 3, 3])
            && inputs <= MAX_INPUTS
            && (inputs | outputs).is_multiple_of(BLOCK);
        let filter = Filter { weights, bias, inputs, size };
        fits.then(|| Self(Conv::new(isa, Arithmetic::I16, &filter, USUAL_SHAPE).without_relu().into()))
    }

    pub fn apply(&self, input: &Tensor) -> Tensor {
        let input = input.movedim(1, -1).contiguous();
        let mut size = input.size();
        *size.last_mut().expect("an axis of channels") = self.0.channels() as i64;
        let mut output = Tensor::empty(&size, (input.kind(), input.device()));
        // Pictures go through together, as the frames of one clip.
        let [frames, rows, columns, _] = size.last_chunk().expect("four axes or five").map(|len| len as usize);
        let (shape, clips) = (Shape { frames, rows, columns }, if size.len() == 5 { size[0] as usize } else { 1 });
        let (from, to) = (ffi::values(&input), ffi::values_mut(&mut output));
        for (from, to) in from.chunks(from.len() / clips).zip(to.chunks_mut(to.len() / clips)) {
            SCRATCH.with_borrow_mut(|scratch| self.0.apply_interleaved(from, shape, to, scratch));
        }
        output.movedim(-1, 1)
    }
}

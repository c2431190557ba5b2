//! An activation by itself, for the rare one that no linear layer follows.

use super::{Activation, Matrix};
use crate::simd::{Isa, Kernel, Simd};

impl Activation {
    pub fn apply(self, isa: Isa, matrix: &mut Matrix) {
        // SAFETY: padded rows are whole blocks. Each activation leaves their zeros as they are.
        unsafe { isa.run(Activate { activation: self, matrix }) }
    }
}

struct Activate<'a> {
    activation: Activation,
    matrix: &'a mut Matrix,
}

impl Kernel for Activate<'_> {
    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        let curve = self.activation.curve();
        for row in 0..self.matrix.rows() {
            for values in self.matrix.padded_row_mut(row).chunks_exact_mut(S::LANES) {
                unsafe { S::store(values.as_mut_ptr(), curve.at::<S>(S::load(values.as_ptr()))) };
            }
        }
    }
}

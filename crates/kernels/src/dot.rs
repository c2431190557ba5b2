//! Dot products of many stored rows with one query, at the speed of memory.

use crate::simd::{Isa, Kernel, Simd};

/// Independent sums, which hide the latency of each addition.
const SUMS: usize = 4;

/// Rows, one after another.
#[derive(Clone, Copy)]
pub enum Values<'a> {
    /// The bits of half-precision floats.
    F16(&'a [u16]),
    F32(&'a [f32]),
}

/// Writes each row's dot product with `query` into `scores`. Equal rows get equal scores.
///
/// # Panics
/// If there are not as many rows of the query's length as scores.
pub fn dot_rows(isa: Isa, rows: Values, query: &[f32], scores: &mut [f32]) {
    let len = match rows {
        Values::F16(values) => values.len(),
        Values::F32(values) => values.len(),
    };
    assert_eq!(Some(len), scores.len().checked_mul(query.len()), "rows of {}", query.len());
    // SAFETY: the lengths fit.
    unsafe { isa.run(DotRows { rows, query, scores }) }
}

struct DotRows<'a> {
    rows: Values<'a>,
    query: &'a [f32],
    scores: &'a mut [f32],
}

impl Kernel for DotRows<'_> {
    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        let Self { rows, query, scores } = self;
        let in_vectors = query.len() - query.len() % (SUMS * S::LANES);
        for (row, score) in scores.iter_mut().enumerate() {
            let start = row * query.len();
            // SAFETY: every vector lies within this row and the query.
            unsafe {
                let mut sums = [S::splat(0.0); SUMS];
                for group in 0..in_vectors / (SUMS * S::LANES) {
                    for sum in 0..SUMS {
                        let at = (group * SUMS + sum) * S::LANES;
                        let values = match rows {
                            Values::F16(values) => S::load_halves(values.as_ptr().add(start + at)),
                            Values::F32(values) => S::load(values.as_ptr().add(start + at)),
                        };
                        sums[sum] = S::fma(values, S::load(query.as_ptr().add(at)), sums[sum]);
                    }
                }
                *score = S::sum(S::add(S::add(sums[0], sums[1]), S::add(sums[2], sums[3])));
            }
            for at in in_vectors..query.len() {
                *score += query[at]
                    * match rows {
                        Values::F16(values) => half::f16::from_bits(values[start + at]).to_f32(),
                        Values::F32(values) => values[start + at],
                    };
            }
        }
    }
}

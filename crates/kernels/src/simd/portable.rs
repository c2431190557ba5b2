//! The vector operations as plain loops, in the geometry of AVX-512.
//!
//! This lets any machine test that geometry, and it panics where an integer sum would wrap.

use std::array::from_fn;

use bytemuck::cast;

use super::{Kernel, Simd, operations};
use crate::volume::Block;

pub struct Portable;

impl Simd for Portable {
    const NAME: &str = "portable";
    const LANES: usize = 16;
    const PANEL_PLANES: usize = 4;
    type V = Block;

    #[inline(never)]
    unsafe fn run(kernel: impl Kernel) {
        unsafe { kernel.run::<Self>() }
    }

    operations! {
        fn splat(value: f32) -> Block { [value; 16] }
        fn load(from: *const f32) -> Block { from.cast::<Block>().read() }
        fn load_bytes(from: *const u8) -> Block { from.cast::<[u8; 16]>().read().map(f32::from) }
        fn load_halves(from: *const u16) -> Block {
            from.cast::<[u16; 16]>().read().map(|bits| half::f16::from_bits(bits).to_f32())
        }
        fn store(to: *mut f32, value: Block) { to.cast::<Block>().write(value) }
        fn add(a: Block, b: Block) -> Block { from_fn(|i| a[i] + b[i]) }
        fn sub(a: Block, b: Block) -> Block { from_fn(|i| a[i] - b[i]) }
        fn mul(a: Block, b: Block) -> Block { from_fn(|i| a[i] * b[i]) }
        fn fma(a: Block, b: Block, c: Block) -> Block { from_fn(|i| a[i] * b[i] + c[i]) }
        fn max(a: Block, b: Block) -> Block { from_fn(|i| if a[i] > b[i] { a[i] } else { b[i] }) }
        fn min(a: Block, b: Block) -> Block { from_fn(|i| if a[i] < b[i] { a[i] } else { b[i] }) }
        fn div(a: Block, b: Block) -> Block { from_fn(|i| a[i] / b[i]) }
        fn shift_to_exponent(value: Block) -> Block { value.map(|x| f32::from_bits(x.to_bits() << 23)) }
        fn largest(value: Block) -> f32 { value.into_iter().fold(f32::NEG_INFINITY, f32::max) }
        fn transpose_square(from: *const f32, from_stride: usize, to: *mut f32, to_stride: usize) {
            (0..64).for_each(|i| to.add(i / 8 * to_stride + i % 8).copy_from(from.add(i % 8 * from_stride + i / 8), 1))
        }
        fn sum(value: Block) -> f32 { value.iter().sum() }
        fn sums(values: [Block; 8]) -> [f32; 8] { values.map(|value| Self::sum(value)) }
        fn quantize(from: *const f32, scale: Block, to: *mut i16) {
            let rounded = Self::mul(Self::load(from), scale).map(|x| x.round_ties_even() as i16);
            to.cast::<[i16; 16]>().write(rounded)
        }
        fn dot_pairs(a: Block, b: Block, sum: Block) -> Block { checked_dot_pairs(a, b, sum) }
        fn integers_to_floats(value: Block) -> Block { value.map(|x| x.to_bits() as i32 as f32) }
        fn filter_bytes(bytes: *const u8, starts: &[usize; 8], weights: &[[[i16; 8]; 8]]) -> [i32; 8] {
            let byte = |at: usize| i32::from(*bytes.add(at));
            let term = |i: usize, tap: usize| byte(starts[i] + tap) * i32::from(weights[tap / 8][i][tap % 8]);
            from_fn(|i| (0..8 * weights.len()).map(|tap| term(i, tap)).sum())
        }
        fn prefetch(_address: *const f32) {}
        fn prefetch_far(_address: *const f32) {}
    }
}

#[inline(never)]
fn checked_dot_pairs(a: Block, b: Block, sum: Block) -> Block {
    let (a, b, sum): ([i16; 32], [i16; 32], [i32; 16]) = (cast(a), cast(b), cast(sum));
    let product = |i: usize| i64::from(a[i]) * i64::from(b[i]);
    let total = |i: usize| i64::from(sum[i]) + product(2 * i) + product(2 * i + 1);
    cast::<[i32; 16], _>(from_fn(|i| i32::try_from(total(i)).expect("an integer sum overflowed")))
}

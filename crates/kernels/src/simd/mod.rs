//! The few vector operations that the kernels are written in, and the choice among their versions.

mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

/// An instruction set that this processor is known to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    Portable,
}

/// Evaluates `$body` with `$simd` naming the implementation for a [`Level`].
macro_rules! with_simd {
    ($level:expr, $simd:ident => $body:expr) => {
        match $level {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => {
                type $simd = x86::Avx512;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => {
                type $simd = x86::Avx2;
                $body
            }
            Level::Portable => {
                type $simd = portable::Portable;
                $body
            }
        }
    };
}

impl Isa {
    /// Plain Rust with the vector width and tile sizes of AVX-512. It runs anywhere, slowly.
    pub const PORTABLE: Self = Self(Level::Portable);

    /// Every instruction set that can run here, fastest first; the last is [`Self::PORTABLE`].
    pub fn available() -> Vec<Self> {
        let levels = [
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, x86::Avx512::detected()),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, x86::Avx2::detected()),
            (Level::Portable, true),
        ];
        levels.into_iter().filter_map(|(level, found)| found.then_some(Self(level))).collect()
    }

    pub fn name(self) -> &'static str {
        with_simd!(self.0, S => S::NAME)
    }

    pub(crate) fn panel_planes(self) -> usize {
        with_simd!(self.0, S => S::PANEL_PLANES)
    }

    /// # Safety
    /// The kernel's own conditions must hold.
    pub(crate) unsafe fn run(self, kernel: impl Kernel) {
        // SAFETY: an `Isa` exists only for a level that was detected.
        unsafe { with_simd!(self.0, S => S::run(kernel)) }
    }
}

/// A loop that is compiled once for each instruction set. Mark `run` `#[inline(always)]`.
pub(crate) trait Kernel {
    unsafe fn run<S: Simd>(self);
}

/// Vector operations. All need their instruction set, and pointers valid for a whole vector.
pub(crate) trait Simd {
    const NAME: &str;
    const LANES: usize;
    /// Planes of output channels that one tile of the matrix product keeps in registers.
    const PANEL_PLANES: usize;
    /// `LANES` words of 32 bits: floats, integers or pairs of `i16`, as each operation says.
    type V: Copy;

    /// Runs the kernel with this instruction set switched on.
    unsafe fn run(kernel: impl Kernel);

    unsafe fn splat(value: f32) -> Self::V;
    unsafe fn load(from: *const f32) -> Self::V;
    /// Converts `LANES` bytes to floats.
    unsafe fn load_bytes(from: *const u8) -> Self::V;
    /// Converts `LANES` half-precision floats, given as bits.
    unsafe fn load_halves(from: *const u16) -> Self::V;
    unsafe fn store(to: *mut f32, value: Self::V);
    unsafe fn add(a: Self::V, b: Self::V) -> Self::V;
    unsafe fn sub(a: Self::V, b: Self::V) -> Self::V;
    unsafe fn mul(a: Self::V, b: Self::V) -> Self::V;
    /// `a * b + c`.
    unsafe fn fma(a: Self::V, b: Self::V, c: Self::V) -> Self::V;
    /// Gives `b` if either is NaN.
    unsafe fn max(a: Self::V, b: Self::V) -> Self::V;
    /// The same.
    unsafe fn min(a: Self::V, b: Self::V) -> Self::V;
    unsafe fn div(a: Self::V, b: Self::V) -> Self::V;
    /// Moves the lowest bits of each word to where a float has its exponent.
    unsafe fn shift_to_exponent(value: Self::V) -> Self::V;
    unsafe fn largest(value: Self::V) -> f32;
    /// Copies eight rows of eight words, as columns.
    unsafe fn transpose_square(from: *const f32, from_stride: usize, to: *mut f32, to_stride: usize);
    unsafe fn sum(value: Self::V) -> f32;
    /// The sum of each of eight vectors.
    unsafe fn sums(values: [Self::V; 8]) -> [f32; 8];
    /// Scales 16 floats and rounds them to the nearest `i16`.
    unsafe fn quantize(from: *const f32, scale: Self::V, to: *mut i16);
    /// Adds to each integer of `sum` the dot product of a pair of `i16` from `a` and from `b`.
    unsafe fn dot_pairs(a: Self::V, b: Self::V, sum: Self::V) -> Self::V;
    /// The same with two vectors `b`.
    #[inline(always)]
    unsafe fn dot_pairs_twice(a: Self::V, b: [Self::V; 2], sums: [Self::V; 2]) -> [Self::V; 2] {
        unsafe { [Self::dot_pairs(a, b[0], sums[0]), Self::dot_pairs(a, b[1], sums[1])] }
    }
    unsafe fn integers_to_floats(value: Self::V) -> Self::V;
    /// Eight dot products of `i16` weights, `[step][output][tap]`, with the bytes from each start on.
    unsafe fn filter_bytes(bytes: *const u8, starts: &[usize; 8], weights: &[[[i16; 8]; 8]]) -> [i32; 8];
    /// Asks for a cache line; the address need not be valid.
    unsafe fn prefetch(address: *const f32);
    /// The same for one that is not needed soon, and should stay out of the first-level cache.
    unsafe fn prefetch_far(address: *const f32);
}

/// Writes the methods of a [`Simd`] implementation, each forced inline and `unsafe` throughout.
macro_rules! operations {
    ($(fn $name:ident($($arg:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe)]
        unsafe fn $name($($arg: $type),*) $(-> $result)? {
            unsafe { $body }
        }
    )*};
}
use operations;

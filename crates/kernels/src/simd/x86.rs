//! AVX2 with FMA, and AVX-512 with VNNI.

use std::arch::asm;
use std::arch::x86_64::*;

use super::{Kernel, Simd, operations};

pub struct Avx2;

impl Avx2 {
    pub fn detected() -> bool {
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c")
    }
}

impl Simd for Avx2 {
    const NAME: &str = "avx2";
    const LANES: usize = 8;
    const PANEL_PLANES: usize = 1;
    type V = __m256;

    #[inline(never)]
    #[target_feature(enable = "avx2,fma,f16c")]
    unsafe fn run(kernel: impl Kernel) {
        unsafe { kernel.run::<Self>() }
    }

    operations! {
        fn splat(value: f32) -> __m256 { _mm256_set1_ps(value) }
        fn load(from: *const f32) -> __m256 { _mm256_loadu_ps(from) }
        fn load_bytes(from: *const u8) -> __m256 {
            _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64(from.cast())))
        }
        fn load_halves(from: *const u16) -> __m256 { _mm256_cvtph_ps(_mm_loadu_si128(from.cast())) }
        fn store(to: *mut f32, value: __m256) { _mm256_storeu_ps(to, value) }
        fn add(a: __m256, b: __m256) -> __m256 { _mm256_add_ps(a, b) }
        fn sub(a: __m256, b: __m256) -> __m256 { _mm256_sub_ps(a, b) }
        fn mul(a: __m256, b: __m256) -> __m256 { _mm256_mul_ps(a, b) }
        fn fma(a: __m256, b: __m256, c: __m256) -> __m256 { _mm256_fmadd_ps(a, b, c) }
        fn max(a: __m256, b: __m256) -> __m256 { _mm256_max_ps(a, b) }
        fn min(a: __m256, b: __m256) -> __m256 { _mm256_min_ps(a, b) }
        fn div(a: __m256, b: __m256) -> __m256 { _mm256_div_ps(a, b) }
        fn shift_to_exponent(value: __m256) -> __m256 {
            _mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(value)))
        }
        fn largest(value: __m256) -> f32 {
            let four = _mm_max_ps(_mm256_castps256_ps128(value), _mm256_extractf128_ps::<1>(value));
            let two = _mm_max_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)))
        }
        fn transpose_square(from: *const f32, from_stride: usize, to: *mut f32, to_stride: usize) {
            for half in [0, 4] {
                // Each vector has four words of one row, and the same four of the row four further down.
                let mut rows = [_mm256_setzero_ps(); 4];
                for row in 0..4 {
                    let upper = from.add(row * from_stride + half);
                    rows[row] = _mm256_loadu2_m128(upper.add(4 * from_stride), upper);
                }
                let low = [_mm256_unpacklo_ps(rows[0], rows[1]), _mm256_unpacklo_ps(rows[2], rows[3])];
                let high = [_mm256_unpackhi_ps(rows[0], rows[1]), _mm256_unpackhi_ps(rows[2], rows[3])];
                Self::store(to.add(half * to_stride), _mm256_shuffle_ps::<0x44>(low[0], low[1]));
                Self::store(to.add((half + 1) * to_stride), _mm256_shuffle_ps::<0xee>(low[0], low[1]));
                Self::store(to.add((half + 2) * to_stride), _mm256_shuffle_ps::<0x44>(high[0], high[1]));
                Self::store(to.add((half + 3) * to_stride), _mm256_shuffle_ps::<0xee>(high[0], high[1]));
            }
        }
        fn sum(value: __m256) -> f32 {
            let four = _mm_add_ps(_mm256_castps256_ps128(value), _mm256_extractf128_ps::<1>(value));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        }
        fn sums(values: [__m256; 8]) -> [f32; 8] {
            let mut fours = [_mm256_setzero_ps(); 2];
            for half in 0..2 {
                let [a, b, c, d] = [values[4 * half], values[4 * half + 1], values[4 * half + 2], values[4 * half + 3]];
                let first = Self::add(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                let second = Self::add(_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
                fours[half] = Self::add(_mm256_shuffle_ps::<0x44>(first, second), _mm256_shuffle_ps::<0xee>(first, second));
            }
            let [low, high] = fours;
            bytemuck::cast(Self::add(_mm256_blend_ps::<0xf0>(low, high), _mm256_permute2f128_ps::<0x21>(low, high)))
        }
        fn quantize(from: *const f32, scale: __m256, to: *mut i16) {
            let low = _mm256_cvtps_epi32(Self::mul(Self::load(from), scale));
            let high = _mm256_cvtps_epi32(Self::mul(Self::load(from.add(8)), scale));
            // Packing works within 128-bit halves, which leaves the middle quarters swapped.
            let packed = _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packs_epi32(low, high));
            _mm256_storeu_si256(to.cast(), packed)
        }
        fn dot_pairs(a: __m256, b: __m256, sum: __m256) -> __m256 {
            let products = _mm256_madd_epi16(_mm256_castps_si256(a), _mm256_castps_si256(b));
            _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(sum), products))
        }
        fn dot_pairs_twice(a: __m256, b: [__m256; 2], sums: [__m256; 2]) -> [__m256; 2] {
            multiply_twice_then_add(a, b, sums)
        }
        fn integers_to_floats(value: __m256) -> __m256 {
            _mm256_cvtepi32_ps(_mm256_castps_si256(value))
        }
        fn filter_bytes(bytes: *const u8, starts: &[usize; 8], weights: &[[[i16; 8]; 8]]) -> [i32; 8] {
            let mut sums = [_mm256_setzero_si256(); 4];
            for (step, weights) in weights.iter().enumerate() {
                for pair in 0..4 {
                    let low = _mm_loadl_epi64(bytes.add(starts[2 * pair] + 8 * step).cast());
                    let high = _mm_loadl_epi64(bytes.add(starts[2 * pair + 1] + 8 * step).cast());
                    let inputs = _mm256_cvtepu8_epi16(_mm_unpacklo_epi64(low, high));
                    let products = _mm256_madd_epi16(inputs, _mm256_loadu_si256(weights.as_ptr().add(2 * pair).cast()));
                    sums[pair] = _mm256_add_epi32(sums[pair], products);
                }
            }
            // The even outputs end up in the low half, and the odd ones in the high half.
            let totals = _mm256_hadd_epi32(_mm256_hadd_epi32(sums[0], sums[1]), _mm256_hadd_epi32(sums[2], sums[3]));
            bytemuck::cast(_mm256_permutevar8x32_epi32(totals, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)))
        }
        fn prefetch(address: *const f32) { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
        fn prefetch_far(address: *const f32) { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
    }
}

/// In assembly, since the compiler would regroup the additions and spill the sums. Two
/// multiplications in a row also spread better over the processor's pipes.
#[inline]
#[target_feature(enable = "avx2")]
fn multiply_twice_then_add(a: __m256, b: [__m256; 2], mut sums: [__m256; 2]) -> [__m256; 2] {
    // SAFETY: AVX2 instructions, on registers only.
    unsafe {
        asm!(
            "vpmaddwd {product}, {a}, {b0}",
            "vpmaddwd {a}, {a}, {b1}",
            "vpaddd {sum0}, {sum0}, {product}",
            "vpaddd {sum1}, {sum1}, {a}",
            a = inout(ymm_reg) a => _,
            b0 = in(ymm_reg) b[0],
            b1 = in(ymm_reg) b[1],
            product = out(ymm_reg) _,
            sum0 = inout(ymm_reg) sums[0],
            sum1 = inout(ymm_reg) sums[1],
            options(nomem, nostack, preserves_flags),
        );
    }
    sums
}

pub struct Avx512;

impl Avx512 {
    pub fn detected() -> bool {
        is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vnni")
    }
}

impl Simd for Avx512 {
    const NAME: &str = "avx512";
    const LANES: usize = 16;
    const PANEL_PLANES: usize = 4;
    type V = __m512;

    #[inline(never)]
    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
    unsafe fn run(kernel: impl Kernel) {
        unsafe { kernel.run::<Self>() }
    }

    operations! {
        fn splat(value: f32) -> __m512 { _mm512_set1_ps(value) }
        fn load(from: *const f32) -> __m512 { _mm512_loadu_ps(from) }
        fn load_bytes(from: *const u8) -> __m512 {
            _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128(from.cast())))
        }
        fn load_halves(from: *const u16) -> __m512 { _mm512_cvtph_ps(_mm256_loadu_si256(from.cast())) }
        fn store(to: *mut f32, value: __m512) { _mm512_storeu_ps(to, value) }
        fn add(a: __m512, b: __m512) -> __m512 { _mm512_add_ps(a, b) }
        fn sub(a: __m512, b: __m512) -> __m512 { _mm512_sub_ps(a, b) }
        fn mul(a: __m512, b: __m512) -> __m512 { _mm512_mul_ps(a, b) }
        fn fma(a: __m512, b: __m512, c: __m512) -> __m512 { _mm512_fmadd_ps(a, b, c) }
        fn max(a: __m512, b: __m512) -> __m512 { _mm512_max_ps(a, b) }
        fn min(a: __m512, b: __m512) -> __m512 { _mm512_min_ps(a, b) }
        fn div(a: __m512, b: __m512) -> __m512 { _mm512_div_ps(a, b) }
        fn shift_to_exponent(value: __m512) -> __m512 {
            _mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(value)))
        }
        fn largest(value: __m512) -> f32 { _mm512_reduce_max_ps(value) }
        fn transpose_square(from: *const f32, from_stride: usize, to: *mut f32, to_stride: usize) {
            Avx2::transpose_square(from, from_stride, to, to_stride)
        }
        fn sum(value: __m512) -> f32 { _mm512_reduce_add_ps(value) }
        fn sums(values: [__m512; 8]) -> [f32; 8] {
            let mut halves = [_mm256_setzero_ps(); 8];
            for i in 0..8 {
                halves[i] = Avx2::add(_mm512_castps512_ps256(values[i]), _mm512_extractf32x8_ps::<1>(values[i]));
            }
            Avx2::sums(halves)
        }
        fn quantize(from: *const f32, scale: __m512, to: *mut i16) {
            let rounded = _mm512_cvtps_epi32(Self::mul(Self::load(from), scale));
            _mm256_storeu_si256(to.cast(), _mm512_cvtsepi32_epi16(rounded))
        }
        fn dot_pairs(a: __m512, b: __m512, sum: __m512) -> __m512 {
            multiply_and_add(a, b, sum)
        }
        fn integers_to_floats(value: __m512) -> __m512 {
            _mm512_cvtepi32_ps(_mm512_castps_si512(value))
        }
        fn filter_bytes(bytes: *const u8, starts: &[usize; 8], weights: &[[[i16; 8]; 8]]) -> [i32; 8] {
            Avx2::filter_bytes(bytes, starts, weights)
        }
        fn prefetch(address: *const f32) { Avx2::prefetch(address) }
        fn prefetch_far(address: *const f32) { Avx2::prefetch_far(address) }
    }
}

/// In assembly, since the compiler splits this instruction in two to shorten chains that we do not wait for.
#[inline]
#[target_feature(enable = "avx512f,avx512vnni")]
fn multiply_and_add(a: __m512, b: __m512, mut sum: __m512) -> __m512 {
    // SAFETY: one VNNI instruction, on registers only.
    unsafe {
        asm!(
            "vpdpwssd {}, {}, {}",
            inout(zmm_reg) sum,
            in(zmm_reg) a,
            in(zmm_reg) b,
            options(pure, nomem, nostack, preserves_flags),
        )
    };
    sum
}

//! The sum of absolute differences of bytes, which a compiler does not reliably turn into its one instruction.

/// Over pairs of runs of 16 bytes.
#[inline(always)]
pub fn sum_of_differences<'a>(pairs: impl IntoIterator<Item = (&'a [u8; 16], &'a [u8; 16])>) -> u32 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE2.
    unsafe {
        use std::arch::x86_64::{_mm_add_epi64, _mm_sad_epu8, _mm_setzero_si128};
        let mut sums = _mm_setzero_si128();
        for (a, b) in pairs {
            sums = _mm_add_epi64(sums, _mm_sad_epu8(bytemuck::cast(*a), bytemuck::cast(*b)));
        }
        let [low, high]: [u64; 2] = bytemuck::cast(sums);
        (low + high) as u32
    }
    #[cfg(not(target_arch = "x86_64"))]
    pairs.into_iter().map(|(a, b)| a.iter().zip(b).map(|(a, b)| u32::from(a.abs_diff(*b))).sum::<u32>()).sum()
}

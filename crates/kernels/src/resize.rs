//! Resizes a plane of bytes in fixed point, across and then down, with any given filters.

use crate::simd::{Isa, Kernel, Simd};

/// Outputs that are made together, and the taps that are taken at a time for each.
const SPAN: usize = 8;
/// Outputs of the second pass that are summed in registers together.
const STRIP: usize = 32;

/// For each output along one axis: its first input, and the weights from there on.
pub type Taps = [(usize, Vec<i16>)];

/// Computes `sum(down * (sum(across * input) >> 7))` for each output, the inner value saturating at 16 bits.
pub struct Resizer {
    isa: Isa,
    input_width: usize,
    starts: Vec<[usize; SPAN]>,
    /// `[group of outputs][step][output][tap]`.
    weights: Vec<[[i16; SPAN]; SPAN]>,
    down: Vec<(usize, Vec<i16>)>,
    /// The latest rows of the first pass, by input row modulo their count.
    ring: Vec<i32>,
}

impl Resizer {
    /// `None` if the input is narrower than the filters are once padded.
    pub fn new(isa: Isa, input_width: usize, across: &Taps, down: &Taps) -> Option<Self> {
        let longest = |taps: &Taps| taps.iter().map(|(_, weights)| weights.len()).max().unwrap_or(0).max(1);
        let len = longest(across).next_multiple_of(SPAN);
        let last_start = input_width.checked_sub(len)?;
        let (mut starts, mut weights) = (Vec::new(), Vec::new());
        for group in across.chunks(SPAN) {
            // Padding goes before a filter where it would reach past the row.
            let start = |output: usize| group.get(output).map_or(0, |&(first, _)| first.min(last_start));
            let weight = |output: usize, tap: usize| {
                let (first, weights) = group.get(output)?;
                weights.get((start(output) + tap).checked_sub(*first)?).copied()
            };
            starts.push(std::array::from_fn(start));
            let step =
                |step| std::array::from_fn(|output| std::array::from_fn(|tap| weight(output, step + tap).unwrap_or(0)));
            weights.extend((0..len).step_by(SPAN).map(step));
        }
        // Twice the longest filter, since one may start a little before the one above it.
        let ring = vec![0; (2 * longest(down)).next_power_of_two() * (starts.len() * SPAN).next_multiple_of(STRIP)];
        (!starts.is_empty()).then(|| Self { isa, input_width, starts, weights, down: down.to_vec(), ring })
    }

    /// Values in a row of the output: the outputs across, rounded up.
    pub fn stride(&self) -> usize {
        (self.starts.len() * SPAN).next_multiple_of(STRIP)
    }

    /// # Panics
    /// If `plane` lacks a row that the filters need.
    pub fn resize(&mut self, plane: &[u8], plane_stride: usize, output: &mut Vec<i32>) {
        output.resize(self.down.len() * self.stride(), 0);
        // SAFETY: the kernel slices each input row, and `new` kept every filter inside a row.
        unsafe { self.isa.run(Resize { resizer: self, plane, plane_stride, output }) }
    }
}

struct Resize<'a> {
    resizer: &'a mut Resizer,
    plane: &'a [u8],
    plane_stride: usize,
    output: &'a mut [i32],
}

impl Kernel for Resize<'_> {
    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        let stride = self.resizer.stride();
        let Resizer { input_width, starts, weights, down, ring, .. } = self.resizer;
        let (slots, steps) = (ring.len() / stride, weights.len() / starts.len());
        let (mut held, mut rows) = (vec![usize::MAX; slots], Vec::new());
        let slot = |row: usize| (row & (slots - 1)) * stride;
        for ((first, taps), output) in down.iter().zip(self.output.chunks_exact_mut(stride)) {
            for row in *first..first + taps.len() {
                if std::mem::replace(&mut held[row & (slots - 1)], row) != row {
                    let input = self.plane[row * self.plane_stride..][..*input_width].as_ptr();
                    let targets = ring[slot(row)..][..stride].as_chunks_mut::<SPAN>().0;
                    for ((starts, weights), target) in starts.iter().zip(weights.chunks_exact(steps)).zip(targets) {
                        *target = unsafe { S::filter_bytes(input, starts, weights) };
                        for value in target {
                            *value = (*value >> 7).clamp(i16::MIN.into(), i16::MAX.into());
                        }
                    }
                }
            }
            rows.clear();
            // Rows hold 16 bits in each word, so a pair's dot product with (weight, 0) multiplies them.
            let weighted = |(row, &weight): (usize, &i16)| {
                (ring[slot(row)..].as_ptr().cast::<f32>(), f32::from_bits(u32::from(weight as u16)))
            };
            rows.extend((*first..).zip(taps).map(weighted));
            for x in (0..stride).step_by(STRIP) {
                unsafe {
                    let mut sums = [S::splat(0.0); STRIP / SPAN];
                    for &(row, weight) in &rows {
                        for v in 0..STRIP / S::LANES {
                            sums[v] = S::dot_pairs(S::load(row.add(x + v * S::LANES)), S::splat(weight), sums[v]);
                        }
                    }
                    for v in 0..STRIP / S::LANES {
                        S::store(output.as_mut_ptr().add(x + v * S::LANES).cast(), sums[v]);
                    }
                }
            }
        }
    }
}

/// Runs plain Rust that the compiler can vectorise, compiled for this instruction set.
/// Mark the closure `#[inline(always)]`.
pub fn vectorized(isa: Isa, work: impl FnOnce()) {
    struct Plain<F>(F);
    impl<F: FnOnce()> Kernel for Plain<F> {
        #[inline(always)]
        unsafe fn run<S: Simd>(self) {
            self.0()
        }
    }
    // SAFETY: the kernel is safe code.
    unsafe { isa.run(Plain(work)) }
}

//! Prepares a filter once: transformed to the tiling's points, and laid out in the order of use.

use super::multiply::CHANNEL_STEP;
use super::tiling::Tiling;
use super::winograd::Rule;
use super::{Arithmetic, Filter};
use crate::memory::Memory;
use crate::simd::{Isa, Kernel, Simd};
use crate::tile::COLUMN_NORM;
use crate::volume::{BLOCK, Block};

pub struct Weights {
    /// Panel after panel, each as [`super::multiply::Multiply`] reads it.
    words: Memory,
    /// Words that one plane of output channels takes.
    plane_len: usize,
    /// Input channels that have weights, of which the last few may be zeros.
    pub channels: usize,
    /// What each input channel must be multiplied by; the weights were divided by it.
    pub input_scales: Vec<f32>,
}

impl Weights {
    pub fn pack(isa: Isa, arithmetic: Arithmetic, tiling: Tiling, filter: &Filter) -> Self {
        let channels = filter.inputs.next_multiple_of(CHANNEL_STEP);
        let (lines, mut input_scales) = match arithmetic {
            Arithmetic::F32 => (channels, vec![1.0; filter.inputs]),
            Arithmetic::I16 => (channels / 2 + 1, balance(filter)),
        };
        let plane_len = tiling.points() * lines * BLOCK;
        let mut words = Memory::new(filter.bias.len().div_ceil(BLOCK) * plane_len * size_of::<f32>());
        let target = words.as_mut_slice();
        // SAFETY: this kernel is safe code; it is run as one to be vectorised.
        unsafe {
            isa.run(Pack { arithmetic, tiling, filter, input_scales: &input_scales, inputs: channels, lines, target })
        };
        input_scales.resize(channels.next_multiple_of(BLOCK), 0.0);
        Self { words, plane_len, channels, input_scales }
    }

    /// The panel that starts at this plane of output channels.
    pub fn panel(&self, first_plane: usize) -> *const f32 {
        self.words.as_slice()[first_plane * self.plane_len..].as_ptr()
    }
}

/// How strongly the filter weighs each input channel, whatever the scale of each output channel.
///
/// Integers share one scale across a row. Moving this factor from the weights to the activations
/// gives each channel the share of the 16 bits that its effect on the result calls for.
fn balance(filter: &Filter) -> Vec<f32> {
    let energy = |taps: &[f32]| taps.iter().map(|&w| f64::from(w).powi(2)).sum();
    let energies: Vec<f64> = filter.weights.chunks(filter.taps()).map(energy).collect();
    let inverse = |x: f64| if x > 0.0 { 1.0 / x } else { 0.0 };
    let mut columns = vec![1.0; filter.inputs];
    // Sinkhorn's iteration: normalise rows and columns in turn.
    for _ in 0..3 {
        let divisors: Vec<f64> = columns.iter().copied().map(inverse).collect();
        columns.fill(0.0);
        for row in energies.chunks(filter.inputs) {
            let share = inverse(row.iter().zip(&divisors).map(|(e, d)| e * d).sum());
            columns.iter_mut().zip(row).for_each(|(column, e)| *column += e * share);
        }
    }
    columns.into_iter().map(|column| column.sqrt() as f32).collect()
}

struct Pack<'a> {
    arithmetic: Arithmetic,
    tiling: Tiling,
    filter: &'a Filter<'a>,
    input_scales: &'a [f32],
    /// Input channels, with the zeros that fill a row.
    inputs: usize,
    /// Blocks that one plane takes at one point.
    lines: usize,
    target: &'a mut [Block],
}

impl Kernel for Pack<'_> {
    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        let Self { arithmetic, tiling, filter, input_scales, inputs, lines, target } = self;
        let [outer, middle, inner] = tiling.rules.map(Rule::filter_transform);
        let mut taps = vec![[0.0; BLOCK]; filter.taps() * inputs];
        let mut sheet = vec![[0.0; BLOCK]; taps.len() / tiling.rules[0].taps];
        let mut line = vec![[0.0; BLOCK]; tiling.rules[2].taps * inputs];
        let mut values = vec![[0.0; BLOCK]; inputs];
        let plane_len = tiling.points() * lines;
        for (number, panel) in target.chunks_mut(S::PANEL_PLANES * plane_len).enumerate() {
            let planes = panel.len() / plane_len;
            for plane in 0..planes {
                gather(filter, number * S::PANEL_PLANES + plane, input_scales, &mut taps);
                let mut points = panel.chunks_mut(planes * lines);
                for outer_row in &outer {
                    combine(outer_row, &taps, &mut sheet);
                    for middle_row in &middle {
                        combine(middle_row, &sheet, &mut line);
                        for (inner_row, point) in inner.iter().zip(&mut points) {
                            combine(inner_row, &line, &mut values);
                            let slots = point[plane..].iter_mut().step_by(planes);
                            match arithmetic {
                                Arithmetic::F32 => slots.zip(&values).for_each(|(slot, value)| *slot = *value),
                                Arithmetic::I16 => quantize(&values, slots),
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Copies the weights of one plane of output channels into `[tap][input]` blocks.
#[inline(always)]
fn gather(filter: &Filter, plane: usize, input_scales: &[f32], taps: &mut [Block]) {
    let inputs = taps.len() / filter.taps();
    taps.fill([0.0; BLOCK]);
    let outputs = filter.weights.chunks(filter.inputs * filter.taps()).skip(plane * BLOCK);
    for (lane, weights) in outputs.take(BLOCK).enumerate() {
        for (input, (weights, &scale)) in weights.chunks(filter.taps()).zip(input_scales).enumerate() {
            let factor = if scale.is_normal() { 1.0 / scale } else { 0.0 };
            for (tap, weight) in weights.iter().enumerate() {
                // Weight decay leaves dead channels near zero, where products turn subnormal and slow.
                taps[tap * inputs + input][lane] = if weight.abs() < 1e-25 { 0.0 } else { weight * factor };
            }
        }
    }
}

/// Sets `sum` to the slices of `parts`, each times its factor, added up.
#[inline(always)]
fn combine(factors: &[f64], parts: &[Block], sum: &mut [Block]) {
    let sum = sum.as_flattened_mut();
    sum.fill(0.0);
    for (&factor, part) in factors.iter().zip(parts.as_flattened().chunks(sum.len())) {
        for (total, value) in sum.iter_mut().zip(part) {
            *total += factor as f32 * value;
        }
    }
}

/// Writes pairs of inputs as `i16`, then the factor that undoes each output channel's scaling.
#[inline(always)]
fn quantize<'a>(values: &[Block], mut slots: impl Iterator<Item = &'a mut Block>) {
    let mut largest: Block = [1e-30; BLOCK];
    for value in values {
        for lane in 0..BLOCK {
            largest[lane] = if value[lane].abs() > largest[lane] { value[lane].abs() } else { largest[lane] };
        }
    }
    // Relative to the largest, so that no square overflows.
    let (mut scales, mut squares) = (largest.map(f32::recip), [0.0; BLOCK]);
    for value in values {
        for lane in 0..BLOCK {
            squares[lane] += (value[lane] * scales[lane]).powi(2);
        }
    }
    for lane in 0..BLOCK {
        scales[lane] *= f32::from(i16::MAX).min(COLUMN_NORM / squares[lane].sqrt());
    }
    for (pair, slot) in values.as_chunks::<2>().0.iter().zip(&mut slots) {
        for lane in 0..BLOCK {
            let (low, high) = (round(pair[0][lane] * scales[lane]), round(pair[1][lane] * scales[lane]));
            slot[lane] = f32::from_bits(low | high << 16);
        }
    }
    *slots.next().expect("a line for the scales") = scales.map(f32::recip);
}

/// The nearest `i16`, as its bits. Adding 1.5 * 2^23 leaves it at the bottom of the mantissa;
/// unlike a saturating cast, that vectorises.
#[inline(always)]
fn round(value: f32) -> u32 {
    (value + 12_582_912.0).to_bits() & 0xffff
}

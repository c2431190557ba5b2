//! A linear layer, with the norm or activation that comes before it.

use std::ops::Range;

use super::Matrix;
use super::elementwise::{Activation, Norm, padded};
use super::operands::{Operands, norm_of, round};
use super::product::{Columns, Product, Rows, place, transpose};
use crate::conv::{Arithmetic, MAX_INPUTS};
use crate::memory::Memory;
use crate::simd::{Isa, Kernel, Simd};
use crate::tile::COLUMN_NORM;
use crate::volume::BLOCK;

/// Inputs that are multiplied at a time, so that they and their weights stay in the second-level cache.
/// Each such part of a row is rounded on a scale of its own.
const PART: usize = 1024;
const _: () = assert!(PART <= MAX_INPUTS);

/// What is done to each row before it meets the weights.
#[derive(Clone)]
pub enum Before {
    Nothing,
    Norm(Norm),
    Activation(Activation),
    /// The row is twice as long, and the activation of its first half multiplies its second.
    Gate(Activation),
}

pub struct Dense {
    isa: Isa,
    arithmetic: Arithmetic,
    before: Before,
    inputs: usize,
    outputs: usize,
    /// What each input is multiplied by; the weights were divided by it. Padded, as are all that follow.
    input_scales: Vec<f32>,
    bias: Vec<f32>,
    parts: Vec<Part>,
    words: Memory,
}

/// The weights of some of the inputs.
struct Part {
    inputs: Range<usize>,
    /// Where they start among all words.
    start: usize,
    /// For integers, what one unit of each output's weights is worth.
    scales: Vec<f32>,
}

impl Dense {
    /// `weights` are `[output][input]`, with a `bias` for each output.
    ///
    /// # Panics
    /// If they are not, or if the norm is for another number of inputs.
    pub fn new(isa: Isa, arithmetic: Arithmetic, before: &Before, weights: &[f32], bias: &[f32]) -> Self {
        let outputs = bias.len();
        let inputs = weights.len() / outputs;
        assert!(inputs > 0 && inputs * outputs == weights.len(), "weights for {outputs} outputs");
        let before = match before {
            Before::Norm(norm) => {
                assert!(norm.scale.len() == inputs && norm.shift.len() == inputs, "a norm for {inputs} inputs");
                Before::Norm(norm.padded())
            }
            other => other.clone(),
        };
        let padded_inputs = inputs.next_multiple_of(BLOCK);
        let padded_outputs = outputs.next_multiple_of(BLOCK);
        let part_len = padded_inputs.div_ceil(padded_inputs.div_ceil(PART)).next_multiple_of(BLOCK);
        let part = |first: usize| Part {
            inputs: first..padded_inputs.min(first + part_len),
            start: arithmetic.words(first) * padded_outputs,
            scales: vec![0.0; padded_outputs],
        };
        let mut dense = Self {
            isa,
            arithmetic,
            before,
            inputs,
            outputs,
            input_scales: padded(&vec![1.0; inputs]),
            bias: padded(bias),
            parts: (0..padded_inputs).step_by(part_len).map(part).collect(),
            words: Memory::new(arithmetic.words(padded_inputs) * padded_outputs * size_of::<f32>()),
        };
        // SAFETY: the layer's buffers have just been sized for these weights.
        unsafe { isa.run(Pack { dense: &mut dense, weights }) };
        dense
    }

    /// # Panics
    /// If the input has another width.
    pub fn apply(&self, input: &Matrix) -> Matrix {
        let mut output = Matrix::unspecified(input.rows(), self.outputs);
        self.run(input, &mut output, false);
        output
    }

    /// Adds the result to `sums`.
    ///
    /// # Panics
    /// If either has another shape.
    pub fn add_to(&self, input: &Matrix, sums: &mut Matrix) {
        self.run(input, sums, true);
    }

    fn run(&self, input: &Matrix, output: &mut Matrix, adds: bool) {
        let halves = if matches!(self.before, Before::Gate(_)) { 2 } else { 1 };
        assert_eq!(input.columns(), halves * self.inputs, "the layer is for rows of another width");
        assert_eq!([output.rows(), output.columns()], [input.rows(), self.outputs], "the result has another shape");
        for (number, part) in self.parts.iter().enumerate() {
            let mut operands = Operands::new(self.arithmetic, input.rows(), part.inputs.len());
            let right = Columns {
                words: &self.words.as_slice()[part.start..],
                scales: &part.scales,
                bias: (number == 0).then_some(&self.bias),
            };
            // SAFETY: the shapes have been checked, and the output has whole tiles of rows.
            unsafe {
                self.isa.run(Prepare { dense: self, part, input, operands: &mut operands });
                let adds = adds || number > 0;
                self.isa.run(Multiply(Product { left: &operands, rows: input.rows(), right, adds, output }));
            }
        }
    }
}

struct Multiply<'a>(Product<'a>);

impl Kernel for Multiply<'_> {
    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        unsafe { self.0.run::<S, true>() }
    }
}

/// Applies what comes before the layer to a part of each row, and rounds that if need be.
struct Prepare<'a> {
    dense: &'a Dense,
    part: &'a Part,
    input: &'a Matrix,
    operands: &'a mut Operands,
}

impl Kernel for Prepare<'_> {
    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        let Self { dense, part, input, operands } = self;
        let wanted = part.inputs.clone();
        let scales = &dense.input_scales[wanted.clone()];
        let mut whole_row = vec![0.0; dense.input_scales.len()];
        let mut scaled = vec![0.0; wanted.len()];
        for number in 0..input.rows() {
            let row = input.padded_row(number);
            unsafe {
                match &dense.before {
                    Before::Nothing => multiply::<S>(&row[wanted.clone()], scales, &mut scaled),
                    Before::Norm(norm) => {
                        norm.write::<S>(row, dense.inputs, &mut whole_row);
                        multiply::<S>(&whole_row[wanted.clone()], scales, &mut scaled);
                    }
                    Before::Activation(activation) => {
                        activate::<S>(*activation, &row[wanted.clone()], scales, &mut scaled)
                    }
                    Before::Gate(activation) => {
                        whole_row[..dense.inputs].copy_from_slice(&row[dense.inputs..2 * dense.inputs]);
                        let factors = &mut whole_row[wanted.clone()];
                        factors.iter_mut().zip(scales).for_each(|(factor, scale)| *factor *= scale);
                        activate::<S>(*activation, &row[wanted.clone()], factors, &mut scaled);
                    }
                }
                operands.set::<S>(number, &scaled);
            }
        }
    }
}

/// All three have one length, of whole blocks.
#[inline(always)]
unsafe fn multiply<S: Simd>(values: &[f32], factors: &[f32], results: &mut [f32]) {
    for at in (0..results.len()).step_by(S::LANES) {
        unsafe {
            let product = S::mul(S::load(values.as_ptr().add(at)), S::load(factors.as_ptr().add(at)));
            S::store(results.as_mut_ptr().add(at), product);
        }
    }
}

/// The same with the activation of each value.
#[inline(always)]
unsafe fn activate<S: Simd>(activation: Activation, values: &[f32], factors: &[f32], results: &mut [f32]) {
    let curve = activation.curve();
    for at in (0..results.len()).step_by(S::LANES) {
        unsafe {
            let activated = curve.at::<S>(S::load(values.as_ptr().add(at)));
            S::store(results.as_mut_ptr().add(at), S::mul(activated, S::load(factors.as_ptr().add(at))));
        }
    }
}

/// Lays the weights out in the order of use, as integers if need be.
struct Pack<'a> {
    dense: &'a mut Dense,
    weights: &'a [f32],
}

impl Kernel for Pack<'_> {
    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        let Dense { arithmetic, inputs, outputs, input_scales, parts, words, .. } = self.dense;
        if *arithmetic == Arithmetic::I16 {
            unsafe { balance::<S>(self.weights, *inputs, input_scales) };
        }
        let factors: Vec<f32> =
            input_scales.iter().map(|scale| if scale.is_normal() { 1.0 / scale } else { 0.0 }).collect();
        let planes = outputs.div_ceil(BLOCK);
        let target: &mut [f32] = words.as_mut_slice();
        let mut row = vec![0.0; factors.len()];
        let mut plane_words = Matrix::from_fn(BLOCK, arithmetic.words(factors.len()), |_, words| words.fill(0.0));
        for (plane, weights) in self.weights.chunks(BLOCK * *inputs).enumerate() {
            for lane in 0..BLOCK {
                let words = plane_words.row_mut(lane);
                let Some(weights) = weights.get(lane * *inputs..(lane + 1) * *inputs) else {
                    words.fill(0.0);
                    continue;
                };
                for ((value, weight), factor) in row.iter_mut().zip(weights).zip(&factors) {
                    // Weight decay leaves dead channels near zero, where products turn subnormal and slow.
                    *value = if weight.abs() < 1e-25 { 0.0 } else { weight * factor };
                }
                if *arithmetic == Arithmetic::F32 {
                    words.copy_from_slice(&row);
                    continue;
                }
                for part in parts.iter_mut() {
                    let values = &row[part.inputs.clone()];
                    let step =
                        unsafe { (norm_of::<S>(values) / COLUMN_NORM).max(largest_size(values) / f32::from(i16::MAX)) };
                    part.scales[plane * BLOCK + lane] = step;
                    unsafe { round::<S>(values, step, &mut words[part.inputs.start / 2..]) };
                }
            }
            for part in parts.iter() {
                let first = arithmetic.words(part.inputs.start);
                let count = arithmetic.words(part.inputs.len());
                let start = part.start + place(S::PANEL_PLANES, count, planes, 0, plane);
                let stride = place(S::PANEL_PLANES, count, planes, 1, plane) + part.start - start;
                unsafe {
                    let from = Rows { start: plane_words.values().as_ptr().add(first), stride: plane_words.stride() };
                    transpose::<S>(from, count, Rows { start: target.as_mut_ptr().add(start), stride });
                }
            }
        }
    }
}

/// How strongly the weights read each input, whatever the scale of each output.
///
/// Integers share one scale across a row. A trained transformer has a few inputs that are huge and weakly read.
/// Moving this factor from the weights to the activations keeps those from using up the 16 bits.
#[inline(always)]
unsafe fn balance<S: Simd>(weights: &[f32], inputs: usize, scales: &mut [f32]) {
    scales.fill(0.0);
    let mut row = scales.to_vec();
    for weights in weights.chunks(inputs) {
        row[..inputs].copy_from_slice(weights);
        let factor = unsafe { norm_of::<S>(&row) }.recip();
        scales.iter_mut().zip(&row).for_each(|(energy, weight)| *energy += (weight * factor).powi(2));
    }
    scales.iter_mut().for_each(|energy| *energy = energy.sqrt());
}

#[inline(always)]
fn largest_size(values: &[f32]) -> f32 {
    // As integers, the sizes of floats have the same order, and their maximum is vectorised.
    f32::from_bits(values.iter().map(|value| value.abs().to_bits()).fold(0, u32::max))
}

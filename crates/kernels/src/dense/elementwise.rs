//! Norms and activations, a row at a time.

use std::f32::consts::{LN_2, LOG2_E};

use super::Matrix;
use crate::simd::{Isa, Kernel, Simd};
use crate::volume::BLOCK;

/// Powers of two are held within this, which keeps products of them far from both infinity and subnormals.
const MAX_EXPONENT: f32 = 60.0;

/// Layer normalisation.
#[derive(Clone)]
pub struct Norm {
    pub scale: Vec<f32>,
    pub shift: Vec<f32>,
    pub epsilon: f32,
}

impl Norm {
    /// # Panics
    /// If the matrix has another width.
    pub fn apply(&self, isa: Isa, matrix: &mut Matrix) {
        struct Apply<'a>(&'a Norm, &'a mut Matrix);
        impl Kernel for Apply<'_> {
            #[inline(always)]
            unsafe fn run<S: Simd>(self) {
                let Self(norm, matrix) = self;
                let columns = matrix.columns();
                let mut normed = matrix.padded_row(0).to_vec();
                for row in 0..matrix.rows() {
                    unsafe { norm.write::<S>(matrix.padded_row(row), columns, &mut normed) };
                    matrix.padded_row_mut(row).copy_from_slice(&normed);
                }
            }
        }
        assert_eq!(self.scale.len(), matrix.columns(), "the norm is for rows of another width");
        // SAFETY: the padded norm is as long as the padded rows.
        unsafe { isa.run(Apply(&self.padded(), matrix)) }
    }

    /// With zeros up to a whole block.
    pub(super) fn padded(&self) -> Self {
        Self { scale: padded(&self.scale), shift: padded(&self.shift), epsilon: self.epsilon }
    }

    /// The norm, the row and the result must be padded, and of one length.
    #[inline(always)]
    pub(super) unsafe fn write<S: Simd>(&self, row: &[f32], columns: usize, normed: &mut [f32]) {
        unsafe {
            let mean = total::<S>(row, 0.0, Power::First) / columns as f32;
            // The zeros after the row must not count, and taking them out again would cancel digits.
            let (blocks, rest) = row[..columns].split_at(columns - columns % BLOCK);
            let squares =
                total::<S>(blocks, mean, Power::Second) + rest.iter().map(|x| (x - mean).powi(2)).sum::<f32>();
            let factor = S::splat((squares / columns as f32 + self.epsilon).sqrt().recip());
            for at in (0..row.len()).step_by(S::LANES) {
                let standard = S::mul(S::sub(S::load(row.as_ptr().add(at)), S::splat(mean)), factor);
                let value =
                    S::fma(standard, S::load(self.scale.as_ptr().add(at)), S::load(self.shift.as_ptr().add(at)));
                S::store(normed.as_mut_ptr().add(at), value);
            }
        }
    }
}

pub fn padded(values: &[f32]) -> Vec<f32> {
    let mut padded = values.to_vec();
    padded.resize(values.len().next_multiple_of(BLOCK), 0.0);
    padded
}

#[derive(Clone, Copy, PartialEq)]
pub enum Power {
    First,
    Second,
}

/// The sum of a power of each value's difference from `centre`, over whole blocks.
#[inline(always)]
pub unsafe fn total<S: Simd>(values: &[f32], centre: f32, power: Power) -> f32 {
    // Several sums, so that no addition waits for the one before.
    const SUMS: usize = 4;
    unsafe {
        let mut sums = [S::splat(0.0); SUMS];
        macro_rules! add {
            ($sum:expr, $at:expr) => {{
                let value = S::sub(S::load(values.as_ptr().add($at)), S::splat(centre));
                $sum = if power == Power::Second { S::fma(value, value, $sum) } else { S::add(value, $sum) };
            }};
        }
        let whole = values.len() - values.len() % (SUMS * S::LANES);
        for at in (0..whole).step_by(SUMS * S::LANES) {
            for sum in 0..SUMS {
                add!(sums[sum], at + sum * S::LANES);
            }
        }
        for at in (whole..values.len()).step_by(S::LANES) {
            add!(sums[0], at);
        }
        S::sum(S::add(S::add(sums[0], sums[1]), S::add(sums[2], sums[3])))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    /// By the error function.
    Gelu,
    /// Its approximation by `tanh`.
    TanhGelu,
    Silu,
}

/// An activation as `x / (1 + 2^(x * p(x^2)))`: the coefficients of `p`, lowest first.
#[derive(Clone, Copy)]
pub struct Curve([f32; 7]);

impl Activation {
    pub(super) fn curve(self) -> Curve {
        let of_sigmoid = match self {
            // A minimax fit of the normal distribution's logit, within 2e-7 of the activation everywhere.
            Self::Gelu => {
                [1.595_766_2, 7.267_778e-2, -7.470_356e-5, -1.075_250_4e-4, 7.478_339e-6, -2.351_717_6e-7, 2.829_658e-9]
            }
            Self::TanhGelu => [1.595_769_2, 1.595_769_2 * 0.044_715, 0.0, 0.0, 0.0, 0.0, 0.0],
            Self::Silu => [1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
        };
        Curve(of_sigmoid.map(|coefficient: f32| -LOG2_E * coefficient))
    }
}

impl Curve {
    #[inline(always)]
    pub unsafe fn at<S: Simd>(&self, x: S::V) -> S::V {
        // Further out, both curves of GELU are straight to the last digit.
        const MAX_SQUARE: f32 = 36.0;
        unsafe {
            let square = S::min(S::splat(MAX_SQUARE), S::mul(x, x));
            let exponent = S::mul(x, polynomial::<S, 7>(self.0, square));
            let power = exp2::<S>(S::min(S::splat(MAX_EXPONENT), exponent));
            S::div(x, S::add(S::splat(1.0), power))
        }
    }
}

/// `2^x`, for `x` up to [`MAX_EXPONENT`], within 2e-7 of its size.
#[inline(always)]
pub unsafe fn exp2<S: Simd>(x: S::V) -> S::V {
    /// Adding this rounds to a whole number, and leaves its biased exponent in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    const TAYLOR: [f32; 7] = {
        let mut terms = [1.0; 7];
        let mut n = 1;
        while n < terms.len() {
            terms[n] = terms[n - 1] * LN_2 / n as f32;
            n += 1;
        }
        terms
    };
    unsafe {
        let x = S::max(S::splat(-MAX_EXPONENT), x);
        let rounded = S::add(x, S::splat(ROUNDER));
        let fraction = S::sub(x, S::sub(rounded, S::splat(ROUNDER)));
        S::mul(polynomial::<S, 7>(TAYLOR, fraction), S::shift_to_exponent(rounded))
    }
}

#[inline(always)]
unsafe fn polynomial<S: Simd, const TERMS: usize>(coefficients: [f32; TERMS], x: S::V) -> S::V {
    unsafe {
        let mut value = S::splat(coefficients[TERMS - 1]);
        for term in (0..TERMS - 1).rev() {
            value = S::fma(value, x, S::splat(coefficients[term]));
        }
        value
    }
}

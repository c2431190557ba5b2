//! Winograd's minimal filtering along one axis: F(m, r) gives m outputs of an r-tap filter with
//! m + r - 1 multiplications, by evaluating at that many points and interpolating.
//!
//! The points are 0, then pairs ±p, then infinity if their count is even. The two rows of a pair
//! share their sums, which halves the work of each transform.

use crate::simd::Simd;

pub const MAX_POINTS: usize = 7;
const MAX_PAIRS: usize = (MAX_POINTS - 1) / 2;

/// F(`outputs`, `taps`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    pub outputs: usize,
    pub taps: usize,
}

impl Rule {
    pub const fn points(self) -> usize {
        self.outputs + self.taps - 1
    }

    /// The positive points, found by searching for the least amplification of rounding noise.
    const fn pairs(self) -> &'static [f64] {
        match self.points() {
            1 => &[],
            6 => &[0.6875, 1.4375],
            7 => &[0.5625, 1.15625, 3.5],
            _ => panic!("no points are chosen for this rule"),
        }
    }

    /// The matrix that takes a filter to its value at each point, `[point][tap]`, with the
    /// interpolation's divisors folded in.
    pub fn filter_transform(self) -> Vec<Vec<f64>> {
        let signed = self.pairs().iter().flat_map(|&p| [p, -p]);
        let finite: Vec<f64> = [0.0].into_iter().chain(signed).collect();
        let row = |&x: &f64| {
            let divisor: f64 = finite.iter().filter(|&&y| y != x).map(|y| x - y).product();
            (0..self.taps).map(|tap| x.powi(tap as i32) / divisor).collect()
        };
        let mut rows: Vec<Vec<f64>> = finite.iter().map(row).collect();
        if rows.len() < self.points() {
            rows.push((1..=self.taps).map(|tap| f64::from(tap == self.taps)).collect());
        }
        rows
    }

    /// Coefficients, by rising powers of x², of the product of x² - p² over all pairs but `skip`.
    const fn vanishing(self, skip: usize) -> [f32; MAX_PAIRS + 1] {
        let mut product = [0.0; MAX_PAIRS + 1];
        product[0] = 1.0;
        let mut pair = 0;
        while pair < self.pairs().len() {
            let mut power = MAX_PAIRS + 1;
            while pair != skip && power > 0 {
                power -= 1;
                let lower = if power > 0 { product[power - 1] } else { 0.0 };
                product[power] = lower - product[power] * self.pairs()[pair] * self.pairs()[pair];
            }
            pair += 1;
        }
        let mut rounded = [0.0; MAX_PAIRS + 1];
        let mut power = 0;
        while power <= MAX_PAIRS {
            rounded[power] = product[power] as f32;
            power += 1;
        }
        rounded
    }

    const fn tables(self) -> Tables {
        let mut tables = Tables {
            all: self.vanishing(usize::MAX),
            others: [[0.0; MAX_PAIRS + 1]; MAX_PAIRS],
            powers: [[0.0; MAX_POINTS]; MAX_PAIRS],
        };
        let mut pair = 0;
        while pair < self.pairs().len() {
            tables.others[pair] = self.vanishing(pair);
            let (mut exponent, mut power) = (0, 1.0);
            while exponent < MAX_POINTS {
                tables.powers[pair][exponent] = power as f32;
                power *= self.pairs()[pair];
                exponent += 1;
            }
            pair += 1;
        }
        tables
    }
}

struct Tables {
    /// The polynomial that vanishes on every pair.
    all: [f32; MAX_PAIRS + 1],
    /// For each pair, the one that vanishes on the others.
    others: [[f32; MAX_PAIRS + 1]; MAX_PAIRS],
    powers: [[f32; MAX_POINTS]; MAX_PAIRS],
}

/// A rule known at compile time, so that its transforms unroll into straight vector code.
pub struct Axis<const OUTPUTS: usize, const TAPS: usize>;

pub trait Transform {
    const RULE: Rule;
    const POINTS: usize = Self::RULE.points();
    const OUTPUTS: usize = Self::RULE.outputs;

    /// From `POINTS` consecutive inputs to their value at each point.
    unsafe fn evaluate<S: Simd>(inputs: &[S::V; MAX_POINTS]) -> [S::V; MAX_POINTS];
    /// From the product at each point to `OUTPUTS` outputs.
    unsafe fn interpolate<S: Simd>(products: &[S::V; MAX_POINTS]) -> [S::V; MAX_POINTS];
}

impl<const OUTPUTS: usize, const TAPS: usize> Axis<OUTPUTS, TAPS> {
    const PAIRS: usize = Self::RULE.pairs().len();
    const HAS_INFINITY: bool = Self::POINTS.is_multiple_of(2);
    const TABLES: Tables = Self::RULE.tables();
}

impl<const OUTPUTS: usize, const TAPS: usize> Transform for Axis<OUTPUTS, TAPS> {
    const RULE: Rule = Rule { outputs: OUTPUTS, taps: TAPS };

    #[inline(always)]
    unsafe fn evaluate<S: Simd>(inputs: &[S::V; MAX_POINTS]) -> [S::V; MAX_POINTS] {
        let Tables { all, others, powers } = &Self::TABLES;
        let mut values = *inputs;
        unsafe {
            values[0] = every_other::<S>(all, Self::PAIRS, inputs, 0);
            for pair in 0..Self::PAIRS {
                let odd = every_other::<S>(&others[pair], Self::PAIRS - 1, inputs, 1);
                let even = every_other::<S>(&others[pair], Self::PAIRS - 1, inputs, 2);
                values[2 * pair + 1] = add_multiple::<S>(even, powers[pair][1], odd);
                values[2 * pair + 2] = add_multiple::<S>(even, -powers[pair][1], odd);
            }
            if Self::HAS_INFINITY {
                values[Self::POINTS - 1] = every_other::<S>(all, Self::PAIRS, inputs, 1);
            }
        }
        values
    }

    #[inline(always)]
    unsafe fn interpolate<S: Simd>(products: &[S::V; MAX_POINTS]) -> [S::V; MAX_POINTS] {
        let powers = &Self::TABLES.powers;
        let mut outputs = *products;
        unsafe {
            for pair in 0..Self::PAIRS {
                let (plus, minus) = (products[2 * pair + 1], products[2 * pair + 2]);
                let by_parity = [S::add(plus, minus), S::sub(plus, minus)];
                for k in 0..OUTPUTS {
                    outputs[k] = if pair == 0 && k > 0 {
                        S::mul(by_parity[k % 2], S::splat(powers[pair][k]))
                    } else {
                        add_multiple::<S>(outputs[k], powers[pair][k], by_parity[k % 2])
                    };
                }
            }
            if Self::HAS_INFINITY {
                outputs[OUTPUTS - 1] = S::add(outputs[OUTPUTS - 1], products[Self::POINTS - 1]);
            }
        }
        outputs
    }
}

/// Weighs `inputs[first]`, `inputs[first + 2]`, ... by a polynomial whose top coefficient is 1.
#[inline(always)]
unsafe fn every_other<S: Simd>(polynomial: &[f32], degree: usize, inputs: &[S::V], first: usize) -> S::V {
    let mut sum = inputs[first + 2 * degree];
    for power in 0..degree {
        sum = unsafe { add_multiple::<S>(sum, polynomial[power], inputs[first + 2 * power]) };
    }
    sum
}

/// `sum + factor * value`, for a factor known at compile time.
#[inline(always)]
unsafe fn add_multiple<S: Simd>(sum: S::V, factor: f32, value: S::V) -> S::V {
    unsafe {
        match factor {
            1.0 => S::add(sum, value),
            -1.0 => S::sub(sum, value),
            _ => S::fma(S::splat(factor), value, sum),
        }
    }
}

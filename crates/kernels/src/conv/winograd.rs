//! Winograd's minimal filtering along one axis: F(m, r) gives m outputs of an r-tap filter with
//! m + r - 1 multiplications, by evaluating at that many points and interpolating.
//!
//! The points are 0, then pairs ±p, then infinity if their count is even. The two rows of a pair
//! share their sums, which halves the work of each transform.

use crate::simd::Simd;

pub const MAX_POINTS: usize = 7;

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

    /// The positive points, found by searching for little amplification of rounding noise. A first
    /// point of 1 saves multiplications, but among six points it adds half as much noise again.
    const fn pairs(self) -> &'static [f64] {
        match self.points() {
            1 => &[],
            4 => &[1.0],
            6 => &[0.6875, 1.4375],
            7 => &[1.0, 0.53, 3.6],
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
}

/// A rule known at compile time, so that its transforms unroll into straight vector code.
pub struct Axis<const OUTPUTS: usize, const TAPS: usize>;

pub trait Transform {
    const RULE: Rule;
    const POINTS: usize = Self::RULE.points();
    const OUTPUTS: usize = Self::RULE.outputs;

    /// Reads `POINTS` vectors that lie `stride` values apart.
    #[inline(always)]
    unsafe fn load<S: Simd>(from: *const f32, stride: usize) -> [S::V; MAX_POINTS] {
        unsafe {
            let mut values = [S::splat(0.0); MAX_POINTS];
            for point in 0..Self::POINTS {
                values[point] = S::load(from.add(point * stride));
            }
            values
        }
    }

    /// From `POINTS` consecutive inputs to their value at each point.
    unsafe fn evaluate<S: Simd>(inputs: &[S::V; MAX_POINTS]) -> [S::V; MAX_POINTS];
    /// From the product at each point to `OUTPUTS` outputs.
    unsafe fn interpolate<S: Simd>(products: &[S::V; MAX_POINTS]) -> [S::V; MAX_POINTS];
}

impl<const OUTPUTS: usize, const TAPS: usize> Axis<OUTPUTS, TAPS> {
    const PAIRS: &[f64] = Self::RULE.pairs();
    const HAS_INFINITY: bool = Self::POINTS.is_multiple_of(2);
}

impl<const OUTPUTS: usize, const TAPS: usize> Transform for Axis<OUTPUTS, TAPS> {
    const RULE: Rule = Rule { outputs: OUTPUTS, taps: TAPS };

    #[inline(always)]
    unsafe fn evaluate<S: Simd>(inputs: &[S::V; MAX_POINTS]) -> [S::V; MAX_POINTS] {
        let mut values = *inputs;
        // A point's value vanishes on every other point. This holds the inputs without the pairs so far.
        let mut so_far = *inputs;
        unsafe {
            for pair in 0..Self::PAIRS.len() {
                let mut others = so_far;
                for later in pair + 1..Self::PAIRS.len() {
                    others = without::<S>(Self::PAIRS[later], &others);
                }
                values[2 * pair + 1] = add_multiple::<S>(others[2], Self::PAIRS[pair], others[1]);
                values[2 * pair + 2] = add_multiple::<S>(others[2], -Self::PAIRS[pair], others[1]);
                so_far = without::<S>(Self::PAIRS[pair], &so_far);
            }
        }
        values[0] = so_far[0];
        if Self::HAS_INFINITY {
            values[Self::POINTS - 1] = so_far[1];
        }
        values
    }

    #[inline(always)]
    unsafe fn interpolate<S: Simd>(products: &[S::V; MAX_POINTS]) -> [S::V; MAX_POINTS] {
        let mut outputs = *products;
        unsafe {
            for pair in 0..Self::PAIRS.len() {
                let (plus, minus) = (products[2 * pair + 1], products[2 * pair + 2]);
                let (by_parity, mut power) = ([S::add(plus, minus), S::sub(plus, minus)], 1.0);
                for k in 0..OUTPUTS {
                    outputs[k] = if pair == 0 && k > 0 {
                        S::mul(by_parity[k % 2], S::splat(power as f32))
                    } else {
                        add_multiple::<S>(outputs[k], power, by_parity[k % 2])
                    };
                    power *= Self::PAIRS[pair];
                }
            }
            if Self::HAS_INFINITY {
                outputs[OUTPUTS - 1] = S::add(outputs[OUTPUTS - 1], products[Self::POINTS - 1]);
            }
        }
        outputs
    }
}

/// Filters `values` by x² - p², which vanishes on the pair ±p. The compiler drops what goes unused.
#[inline(always)]
unsafe fn without<S: Simd>(p: f64, values: &[S::V; MAX_POINTS]) -> [S::V; MAX_POINTS] {
    let mut filtered = *values;
    for at in 0..MAX_POINTS - 2 {
        filtered[at] = unsafe { add_multiple::<S>(values[at + 2], -p * p, values[at]) };
    }
    filtered
}

/// `sum + factor * value`, for a factor known at compile time.
#[inline(always)]
unsafe fn add_multiple<S: Simd>(sum: S::V, factor: f64, value: S::V) -> S::V {
    unsafe {
        match factor {
            1.0 => S::add(sum, value),
            -1.0 => S::sub(sum, value),
            _ => S::fma(S::splat(factor as f32), value, sum),
        }
    }
}

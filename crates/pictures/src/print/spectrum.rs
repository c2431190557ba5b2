//! The lowest frequencies of the part of a picture that lies inside its bars.

use std::f32::consts::PI;
use std::sync::LazyLock;

use reelpack_kernels::{Isa, vectorized};

use super::bars::Margins;
use crate::miniature::{CELLS, SIDE};

/// Along each axis.
const FREQUENCIES: usize = 8;
const COEFFICIENTS: usize = FREQUENCIES * FREQUENCIES;

/// `[cell][frequency]`.
type Basis = [[f32; FREQUENCIES]; SIDE];

/// The places of the coefficients, the lowest frequencies first and the mean last.
static ORDER: LazyLock<[usize; COEFFICIENTS]> = LazyLock::new(|| {
    let mut places = std::array::from_fn(|place| place);
    places.sort_by_key(|place| (place / FREQUENCIES).pow(2) + (place % FREQUENCIES).pow(2));
    places.rotate_left(1);
    places
});

pub struct Spectrum {
    isa: Isa,
    margins: Margins,
    across: Basis,
    down: Basis,
}

pub struct Coefficients([[f32; FREQUENCIES]; FREQUENCIES]);

impl Default for Spectrum {
    fn default() -> Self {
        Self { isa: Isa::available()[0], margins: Margins::default(), across: basis(0), down: basis(0) }
    }
}

impl Spectrum {
    pub fn fit(&mut self, margins: Margins) {
        if margins.across != self.margins.across {
            self.across = basis(margins.across);
        }
        if margins.down != self.margins.down {
            self.down = basis(margins.down);
        }
        self.margins = margins;
    }

    pub fn of(&self, picture: &[i16; CELLS]) -> Coefficients {
        let mut coefficients = [[0.0; FREQUENCIES]; FREQUENCIES];
        vectorized(
            self.isa,
            #[inline(always)]
            || {
                let mut bands = [[0.0_f32; SIDE]; FREQUENCIES];
                for (row, weights) in picture.as_chunks::<SIDE>().0.iter().zip(&self.down) {
                    for (band, weight) in bands.iter_mut().zip(weights) {
                        band.iter_mut().zip(row).for_each(|(sum, &level)| *sum += weight * f32::from(level));
                    }
                }
                for (sums, band) in coefficients.iter_mut().zip(&bands) {
                    for (level, weights) in band.iter().zip(&self.across) {
                        sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += weight * level);
                    }
                }
            },
        );
        Coefficients(coefficients)
    }
}

impl Coefficients {
    /// The lowest bits are those of the lowest frequencies.
    pub fn signs(&self) -> u64 {
        let values = self.0.as_flattened();
        ORDER.iter().enumerate().map(|(bit, &place)| u64::from(values[place] > 0.0) << bit).sum()
    }

    /// The root of the mean square of the picture that they stand for, less its mean.
    pub fn size(&self) -> f32 {
        self.0.as_flattened()[1..].iter().map(|value| value * value).sum::<f32>().sqrt()
    }
}

/// Cosines over the cells that lie wholly inside a margin of so many quarters of a cell.
fn basis(margin: usize) -> Basis {
    let edge = margin as f32 / 4.0;
    let cells = margin.div_ceil(4)..SIDE - margin.div_ceil(4);
    let count = cells.len() as f32;
    let mut basis = [[0.0; FREQUENCIES]; SIDE];
    let wave = |frequency: usize, cell: usize| {
        (PI * frequency as f32 * (cell as f32 + 0.5 - edge) / (SIDE as f32 - 2.0 * edge)).cos()
    };
    // They are taken off, or the picture's brightness would leak in.
    let means: [f32; FREQUENCIES] =
        std::array::from_fn(|frequency| cells.clone().map(|cell| wave(frequency, cell)).sum::<f32>() / count);
    for cell in cells {
        basis[cell] = std::array::from_fn(|frequency| match frequency {
            0 => 1.0 / count,
            _ => (wave(frequency, cell) - means[frequency]) * 2_f32.sqrt() / count,
        });
    }
    basis
}

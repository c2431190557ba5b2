//! Whisper's input: the logarithm of 30 seconds of sound's power in bands of the mel scale.

use std::f64::consts::TAU;
use std::sync::Arc;

use realfft::{RealFftPlanner, RealToComplex};
use reelpack_models::speech::POSITIONS;

use crate::SAMPLE_RATE;

/// Samples in a row, and from one row to the next.
const SPAN: usize = 400;
const HOP: usize = 160;
const ROWS: usize = 2 * POSITIONS;
/// In powers of ten: the least power, and how far below the loudest a value may lie.
const FLOOR: f32 = -10.0;
const RANGE: f32 = 8.0;

pub struct Spectrogram {
    transform: Arc<dyn RealToComplex<f32>>,
    hann: Vec<f32>,
    bands: Vec<Band>,
}

/// A triangle over some of the transform's bins.
struct Band {
    first_bin: usize,
    weights: Vec<f32>,
}

impl Spectrogram {
    pub fn new(bands: usize) -> Self {
        let hann = (0..SPAN).map(|at| (0.5 - 0.5 * (TAU * at as f64 / SPAN as f64).cos()) as f32).collect();
        let edge = |number: usize| hertz(TOP_MEL * number as f64 / (bands + 1) as f64);
        let bands = (0..bands).map(|band| Band::new(edge(band), edge(band + 1), edge(band + 2))).collect();
        Self { transform: RealFftPlanner::new().plan_fft_forward(SPAN), hann, bands }
    }

    /// `[row][band]`. Silence makes up the 30 seconds.
    pub fn of(&self, samples: &[f32]) -> Vec<f32> {
        let last = ROWS * HOP - 1;
        // The sound is mirrored at both ends.
        let sample = |shifted: usize| samples.get(last - last.abs_diff(shifted.abs_diff(SPAN / 2))).unwrap_or(&0.0);
        let mut piece = self.transform.make_input_vec();
        let mut bins = self.transform.make_output_vec();
        let mut scratch = self.transform.make_scratch_vec();
        let mut values = vec![FLOOR; ROWS * self.bands.len()];
        for (row, values) in values.chunks_mut(self.bands.len()).enumerate().take((samples.len() + SPAN) / HOP) {
            for (at, value) in piece.iter_mut().enumerate() {
                *value = self.hann[at] * sample(row * HOP + at);
            }
            self.transform.process_with_scratch(&mut piece, &mut bins, &mut scratch).expect("it made the buffers");
            for (value, band) in values.iter_mut().zip(&self.bands) {
                let terms =
                    band.weights.iter().zip(&bins[band.first_bin..]).map(|(weight, bin)| weight * bin.norm_sqr());
                *value = terms.sum::<f32>().log10().max(FLOOR);
            }
        }
        let lowest = values.iter().copied().fold(FLOOR, f32::max) - RANGE;
        values.iter_mut().for_each(|value| *value = value.max(lowest) / 4.0 + 1.0);
        values
    }
}

impl Band {
    /// All bands have the same area.
    fn new(low: f64, centre: f64, high: f64) -> Self {
        let bin_width = SAMPLE_RATE as f64 / SPAN as f64;
        let weight = |bin: usize| {
            let frequency = bin as f64 * bin_width;
            let height = ((frequency - low) / (centre - low)).min((high - frequency) / (high - centre));
            (height.max(0.0) * 2.0 / (high - low)) as f32
        };
        let first_bin = (low / bin_width) as usize;
        Self { first_bin, weights: (first_bin..=(high / bin_width) as usize).map(weight).collect() }
    }
}

/// Of 8 kHz.
const TOP_MEL: f64 = 45.245_640_471_924_965;

/// Slaney's scale is linear up to 1 kHz, which is 15 mel, and then gains 27 mel for each factor of 6.4.
fn hertz(mel: f64) -> f64 {
    if mel < 15.0 { mel * 1000.0 / 15.0 } else { 1000.0 * 6.4_f64.powf((mel - 15.0) / 27.0) }
}

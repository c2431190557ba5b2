//! Tells which frames of sound may hold a voice. It errs towards a voice, and takes much music for one.

use std::collections::VecDeque;

use crate::window::{FRAME, MAX_GAIN, frames_in};

/// Faint sound is raised towards this peak first, since the detector is deaf to it.
const USUAL_PEAK: f32 = 0.5;
/// What is left of the loudest peak after each frame: it falls by 1 dB a second.
const PEAK_MEMORY: f32 = 0.998;
/// Frames over which energy is summed, and among which its lowest and highest are compared.
const SMOOTHING: usize = 4;
const RECENT: usize = frames_in(1.0);
/// Speech swells and fades by more than this factor, even in loud noise. Hiss and hum do not.
const MIN_SWELL: f32 = 2.0;

#[derive(Default)]
pub struct Detector {
    network: Box<earshot::Detector>,
    peak: f32,
    whole: Swell,
    /// Of the differences between samples, in which a rumble hides nothing.
    treble: Swell,
}

impl Detector {
    /// Frames must come in order.
    pub fn hears_voice(&mut self, samples: &[f32; FRAME]) -> bool {
        let peak = samples.iter().fold(0.0, |peak: f32, sample| peak.max(sample.abs()));
        self.peak = peak.max(self.peak * PEAK_MEMORY).max(USUAL_PEAK / MAX_GAIN);
        let whole = self.whole.after(samples.iter().map(|sample| sample.powi(2)).sum());
        let treble = self.treble.after(samples.array_windows().map(|[a, b]| (a - b).powi(2)).sum());
        let gain = USUAL_PEAK / self.peak;
        peak > 0.0
            && self.network.predict_f32(&samples.map(|sample| sample * gain)) >= 0.5
            && whole.max(treble) > MIN_SWELL
    }
}

#[derive(Default)]
struct Swell {
    latest: [f32; SMOOTHING],
    sums: VecDeque<f32>,
}

impl Swell {
    /// The ratio of the highest recent energy to the lowest, after a frame of this `energy`.
    fn after(&mut self, energy: f32) -> f32 {
        if self.sums.is_empty() {
            self.latest.fill(energy);
        }
        self.latest.rotate_right(1);
        self.latest[0] = energy;
        self.sums.push_front(self.latest.iter().sum());
        self.sums.truncate(RECENT);
        let lowest = self.sums.iter().copied().fold(f32::MAX, f32::min);
        self.sums.iter().copied().fold(0.0, f32::max) / lowest.max(f32::MIN_POSITIVE)
    }
}

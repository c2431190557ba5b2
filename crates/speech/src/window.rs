//! Up to 30 seconds of a video's sound, which need not be adjacent there: each frame knows its own time.

use std::ops::Range;

use crate::SAMPLE_RATE;
use crate::vocabulary::Language;

/// Samples in a frame.
pub const FRAME: usize = 256;
pub const FRAME_SECONDS: f64 = FRAME as f64 / SAMPLE_RATE as f64;
/// The root of the mean square of a good recording, and the most that a faint one is multiplied by.
const USUAL_LEVEL: f32 = 0.1;
pub const MAX_GAIN: f32 = 100.0;

pub const fn frames_in(seconds: f64) -> usize {
    (seconds / FRAME_SECONDS) as usize
}

#[derive(Clone)]
pub struct Frame {
    pub samples: [f32; FRAME],
    /// When it starts in its video, in seconds.
    pub time: f64,
    pub has_voice: bool,
}

impl Frame {
    /// Whether nothing was dropped between the two.
    pub fn leads_to(&self, next: &Self) -> bool {
        (next.time - self.time).abs() < 0.15
    }

    fn energy(&self) -> f32 {
        self.samples.iter().map(|sample| sample.powi(2)).sum()
    }
}

#[derive(Clone, Default)]
pub struct Window {
    pub(crate) frames: Vec<Frame>,
    /// `None` to have it detected.
    pub(crate) language: Option<Language>,
    /// How many times its sound has been tried before.
    pub(crate) tries: u8,
}

impl Window {
    /// Faint ones are raised to the level that Whisper hears best.
    pub(crate) fn samples(&self) -> Vec<f32> {
        let mut samples: Vec<f32> = self.frames.iter().flat_map(|frame| frame.samples).collect();
        let level = (samples.iter().map(|sample| sample.powi(2)).sum::<f32>() / samples.len() as f32).sqrt();
        let gain = (USUAL_LEVEL / level).clamp(1.0, MAX_GAIN);
        samples.iter_mut().for_each(|sample| *sample *= gain);
        samples
    }

    pub(crate) fn seconds(&self) -> f64 {
        self.frames.len() as f64 * FRAME_SECONDS
    }

    /// In its video, of frames that follow one another there.
    pub(crate) fn times(&self, frames: &Range<usize>) -> Range<f64> {
        let start = self.frames[frames.start].time.max(0.0);
        start..start + frames.len() as f64 * FRAME_SECONDS
    }

    /// Among these frames.
    pub(crate) fn voiced(&self, frames: Range<usize>) -> usize {
        self.frames.get(frames).unwrap_or_default().iter().filter(|frame| frame.has_voice).count()
    }

    /// These frames, for another try.
    pub(crate) fn part(&self, frames: Range<usize>, language: Option<Language>) -> Self {
        Self { frames: self.frames[frames].to_vec(), language, tries: self.tries + 1 }
    }

    /// The frame among these before which a cut is least likely to go through a word. Of two pauses that are
    /// about as clear it takes the later, so that windows are full.
    pub(crate) fn best_cut(&self, among: Range<usize>) -> usize {
        const PAUSE_REACH: usize = frames_in(0.25);
        const HUSH_REACH: usize = frames_in(0.06);
        let energies: Vec<f32> = self.frames.iter().map(Frame::energy).collect();
        let mean = |energies: &[f32]| energies.iter().sum::<f32>() / energies.len() as f32;
        let usual = mean(&energies).max(f32::MIN_POSITIVE);
        let cost = |at: usize| {
            let around = |reach: usize| at.saturating_sub(reach)..(at + reach).min(self.frames.len());
            let voice = self.voiced(around(PAUSE_REACH)) as f32 / around(PAUSE_REACH).len() as f32;
            let loudness = (mean(&energies[around(HUSH_REACH)]) / usual).sqrt();
            voice + loudness + 0.3 * (among.end - at) as f32 / among.len() as f32
        };
        among.clone().min_by(|&a, &b| cost(a).total_cmp(&cost(b))).unwrap_or(among.start)
    }
}

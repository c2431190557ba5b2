//! A video's fingerprint: for each tick, a hash of how the picture changes, and a shorter one of how it looks.
//!
//! Both are the signs of the lowest frequencies inside any bars, which outlast a codec, a size and a colour grade.
//! The change is what tells videos apart: a logo does not show in it, and two lectures in one room differ in it.

mod anchors;
mod bars;
mod spectrum;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

pub use anchors::Anchor;
use bars::Bars;
use spectrum::Spectrum;

use crate::miniature::{CELLS, Luma};

/// What each slice around a moment adds to its change, and to its look, in quarters. They reach over a second and
/// a half, so that a copy whose ticks fall between the original's has much the same.
const CHANGE: [i16; SLICES] = [-1, -2, -1, 1, 2, 1];
const LOOK: [i16; SLICES] = [0, 1, 1, 1, 1, 0];
const SLICES: usize = 6;
/// A longer video keeps only every other moment.
const MAX_DENSE_TICKS: usize = 480;
/// A picture with less contrast, in levels, has no look.
const MIN_CONTRAST: f32 = 2.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moment {
    pub change: u64,
    /// 0 for a blank picture.
    pub look: u32,
    /// Of the change, in steps of a 16th of an octave.
    pub strength: u8,
}

impl Moment {
    /// A change of less than this is the codec's: a fifth of a level.
    pub(crate) const ACTIVE: u8 = 60;
    /// One of this much outlasts any codec: a level.
    pub(crate) const STRONG: u8 = 96;

    fn strength_of(levels: f32) -> u8 {
        (16.0 * (1.0 + 64.0 * levels).log2()) as u8
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Print {
    /// The moments by which it is looked up.
    pub anchors: Vec<Anchor>,
    /// Ticks from one of the `moments` to the next.
    pub step: usize,
    pub moments: Vec<Moment>,
}

impl Print {
    /// Of a moment for each tick.
    pub fn new(mut moments: Vec<Moment>) -> Self {
        let anchors = anchors::choose(&moments);
        let step = if moments.len() > MAX_DENSE_TICKS { 2 } else { 1 };
        if step > 1 {
            moments = moments.into_iter().step_by(step).collect();
        }
        Self { anchors, step, moments }
    }

    pub(crate) fn ticks(&self) -> usize {
        self.moments.len() * self.step
    }
}

#[derive(Default)]
pub struct Printer {
    /// The first and the last slice stand in for those beyond the video's ends.
    slices: VecDeque<Luma>,
    /// How many of the latest are equal.
    repeats: usize,
    bars: Bars,
    spectrum: Spectrum,
    moments: Vec<Moment>,
    /// For each moment that has a look.
    picture_shares: Vec<f32>,
}

impl Printer {
    pub fn add(&mut self, slice: &Luma) {
        self.repeats = if self.slices.back() == Some(slice) { self.repeats + 1 } else { 0 };
        if self.slices.is_empty() {
            self.slices.extend([*slice; SLICES / 2 - 1]);
        }
        self.slices.push_back(*slice);
        if self.slices.len() == SLICES {
            let unchanged = self.moments.last().copied().filter(|_| self.repeats >= SLICES);
            let moment = unchanged.unwrap_or_else(|| self.moment());
            self.moments.push(moment);
            self.slices.pop_front();
        }
    }

    /// Also returns the share of the frame that mostly lies inside any bars.
    pub fn finish(mut self) -> (Print, f32) {
        if let Some(&last) = self.slices.back() {
            (0..SLICES / 2).for_each(|_| self.add(&last));
        }
        self.picture_shares.sort_by(f32::total_cmp);
        let median = self.picture_shares.get(self.picture_shares.len() / 2).copied();
        (Print::new(self.moments), median.unwrap_or(1.0))
    }

    fn moment(&mut self) -> Moment {
        let look = self.weighted(LOOK);
        let change = self.weighted(CHANGE);
        let margins = self.bars.update(&look);
        self.spectrum.fit(margins);
        let look = self.spectrum.of(&look);
        let change = self.spectrum.of(&change);
        let has_look = look.size() / 4.0 >= MIN_CONTRAST;
        self.picture_shares.extend(has_look.then(|| margins.share_inside()));
        Moment {
            change: change.signs(),
            look: if has_look { look.signs() as u32 } else { 0 },
            strength: Moment::strength_of(change.size() / 4.0),
        }
    }

    fn weighted(&self, weights: [i16; SLICES]) -> [i16; CELLS] {
        let mut sums = [0; CELLS];
        for (slice, weight) in self.slices.iter().zip(weights).filter(|(_, weight)| *weight != 0) {
            sums.iter_mut().zip(slice).for_each(|(sum, &level)| *sum += weight * i16::from(level));
        }
        sums
    }
}

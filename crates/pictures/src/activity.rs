//! How much of a video is black, how much stands still, and how much it moves.
//!
//! Time is cut into ticks, and the mean picture of each is its slice. So the frame rate does not show.

use crate::miniature::{CELLS, Luma, count, mean_difference};

pub const TICKS_A_SECOND: f64 = 4.0;
/// A tick is shared out among its pictures in these parts.
const PARTS: u16 = 256;

/// A picture is black if this share of it is darker than that level, as for FFmpeg's `blackdetect`.
const BLACK_SHARE: f64 = 0.98;
const BLACK_LEVEL: u8 = 26;
/// A stretch is still if it lasts these ticks, and no more than those cells leave their first level by more than noise.
const MIN_STILL_TICKS: usize = 4;
const MAX_RESTLESS_CELLS: usize = CELLS / 400;
const NOISE: u8 = 7;

pub struct Slicer {
    sums: Box<[u16; CELLS]>,
    /// Of the tick that is under way.
    parts: u16,
    /// Shown so far, and the parts that have been handed out for that.
    ticks: f64,
    all_parts: u64,
}

impl Default for Slicer {
    fn default() -> Self {
        Self { sums: Box::new([0; CELLS]), parts: 0, ticks: 0.0, all_parts: 0 }
    }
}

impl Slicer {
    /// Gives `take` the slice of each tick that ends while this picture is on screen.
    pub fn show(&mut self, picture: &Luma, ticks: f64, mut take: impl FnMut(&Luma)) {
        self.ticks += ticks;
        let due = (self.ticks * f64::from(PARTS)).round() as u64;
        while self.all_parts < due {
            let parts = (due - self.all_parts).min((PARTS - self.parts).into()) as u16;
            self.all_parts += u64::from(parts);
            if parts == PARTS {
                take(picture);
                continue;
            }
            self.sums.iter_mut().zip(picture).for_each(|(sum, &level)| *sum += parts * u16::from(level));
            self.parts += parts;
            if self.parts == PARTS {
                take(&self.sums.map(|sum| ((sum + PARTS / 2) / PARTS) as u8));
                self.sums.fill(0);
                self.parts = 0;
            }
        }
    }

    /// The slice of a last tick that is not whole.
    pub fn rest(&self) -> Option<Luma> {
        (self.parts > 0).then(|| self.sums.map(|sum| ((sum + self.parts / 2) / self.parts) as u8))
    }
}

#[derive(Default)]
pub struct Activity {
    ticks: f64,
    black_ticks: f64,
    /// From the slice before to each slice.
    changes: Vec<f32>,
    latest: Option<Box<Luma>>,
    stretch: Option<Stretch>,
    /// In the stretches before that one.
    still_ticks: usize,
}

/// Slices that are all like the first.
struct Stretch {
    first: Box<Luma>,
    ticks: usize,
}

impl Activity {
    pub fn show(&mut self, picture: &Luma, ticks: f64) {
        self.ticks += ticks;
        if count(picture, picture, |level, _| level < BLACK_LEVEL) as f64 >= BLACK_SHARE * CELLS as f64 {
            self.black_ticks += ticks;
        }
    }

    pub fn add(&mut self, slice: &Luma) {
        let latest = self.latest.get_or_insert_with(|| Box::new(*slice));
        self.changes.push(mean_difference(&**latest, slice));
        **latest = *slice;
        match &mut self.stretch {
            Some(Stretch { first, ticks })
                if count(first, slice, |a, b| a.abs_diff(b) > NOISE) <= MAX_RESTLESS_CELLS =>
            {
                *ticks += 1;
            }
            _ => {
                self.still_ticks += self.ticks_of_stretch(MIN_STILL_TICKS);
                self.stretch = Some(Stretch { first: Box::new(*slice), ticks: 1 });
            }
        }
    }

    pub fn black_share(&self) -> f64 {
        if self.ticks > 0.0 { self.black_ticks / self.ticks } else { 0.0 }
    }

    /// A video that is too short for a still stretch has one if it never changes.
    pub fn still_share(&self) -> f64 {
        let last = self.ticks_of_stretch(self.changes.len().clamp(2, MIN_STILL_TICKS));
        (self.still_ticks + last) as f64 / self.changes.len().max(1) as f64
    }

    /// Over the pairs of slices that lie within one of these spans of ticks.
    pub fn motion_within(&self, spans: impl IntoIterator<Item = [f64; 2]>) -> f64 {
        let within = |[from, to]: [f64; 2]| {
            let is_last = to + 1e-6 >= self.ticks;
            let end = if is_last { self.changes.len() } else { (to + 1e-6) as usize };
            self.changes.get((from - 1e-6).ceil() as usize + 1..end).unwrap_or_default()
        };
        let changes: Vec<f64> = spans.into_iter().flat_map(within).map(|&change| f64::from(change) / 255.0).collect();
        changes.iter().fold(0.0, |sum, change| sum + change) / changes.len().max(1) as f64
    }

    fn ticks_of_stretch(&self, least: usize) -> usize {
        self.stretch.as_ref().map(|stretch| stretch.ticks).filter(|&ticks| ticks >= least).unwrap_or(0)
    }
}

//! Dissolves: a picture is the mean of two that show different things, and is on its way from one to the other.

use super::Transition;
use super::window::{Frame, Window};
use crate::miniature::{CELLS, Luma};

/// Seconds from the picture in the middle to the other two.
const HALF_LENGTHS: [f64; 6] = [0.15, 0.25, 0.4, 0.6, 0.95, 1.5];
/// Added to times, so that no usual frame rate has a picture just there.
const NUDGE: f64 = 0.019;
/// The pictures so many seconds to each side show where it is going.
const MOMENT: f64 = 0.05;

/// The mean of two unrelated pictures has half their sharpness. A picture that only moves keeps it.
const MAX_SHARPNESS: f32 = 0.68;
/// It is far sharper than one of them only if that is blank.
const MAX_OVER_BLURRIER: f32 = 6.0;
/// In levels.
const MIN_DISTANCE: f32 = 6.0;
const MIN_EXTENT: f32 = 0.68;
const MIN_MISMATCH: f32 = 0.54;
/// As shares of the way between the two: how far it may be from their mean in all, and along that way.
const MAX_RESIDUE: f32 = 0.47;
const MAX_OFF_CENTRE: f32 = 0.17;
/// That way, as a share of all steps on it.
const MIN_STRAIGHTNESS: f32 = 0.2;
/// The correlation of that way with its own change.
const MIN_HEADING: f32 = 0.3;

#[derive(Default)]
pub struct Dissolves {
    /// One dissolve gives many.
    candidates: Vec<Candidate>,
}

struct Candidate {
    transition: Transition,
    /// The less, the more like a dissolve.
    flaw: f32,
}

impl Dissolves {
    pub fn look_at(&mut self, window: &Window) {
        for half in HALF_LENGTHS {
            let [Some(old), Some(new)] = [-half, half].map(|seconds| window.shown_after(seconds + NUDGE)) else {
                continue;
            };
            let Some(flaw) = flaw(window, old, new) else { continue };
            let transition = Transition { from: old.seconds, at: window.now().seconds, to: new.seconds };
            let mut within = self.candidates.iter().rev().take_while(|other| other.transition.at >= old.seconds);
            let is_outdone = within.any(|other| other.flaw <= flaw && transition.holds(other.transition));
            if !is_outdone && old.mismatch(new) >= MIN_MISMATCH {
                self.candidates.push(Candidate { transition, flaw });
            }
        }
    }

    /// The best of each dissolve's candidates, of those that `is_free` accepts.
    pub(super) fn finish(mut self, is_free: impl Fn(Transition) -> bool) -> Vec<Transition> {
        self.candidates.retain(|candidate| is_free(candidate.transition));
        self.candidates.sort_by(|a, b| a.flaw.total_cmp(&b.flaw));
        let mut found: Vec<Transition> = Vec::new();
        for Candidate { transition, .. } in self.candidates {
            let place = found.partition_point(|other| other.at < transition.at);
            let neighbours = &found[place.saturating_sub(1)..found.len().min(place + 1)];
            if !neighbours.iter().any(|other| other.holds_any(&[transition.at]) || transition.holds_any(&[other.at])) {
                found.insert(place, transition);
            }
        }
        found
    }
}

/// `None` unless the picture that is being judged may be the mean of these two. The cheap tests come first.
fn flaw(window: &Window, old: &Frame, new: &Frame) -> Option<f32> {
    let now = window.now();
    let sharpness = now.sharpness / old.sharpness.midpoint(new.sharpness);
    let blurrier = old.sharpness.min(new.sharpness);
    if sharpness > MAX_SHARPNESS || now.sharpness >= MAX_OVER_BLURRIER * blurrier {
        return None;
    }
    let distance = old.picture.distance(&new.picture);
    let path = (new.path - old.path) as f32;
    if distance < MIN_DISTANCE || distance < MIN_STRAIGHTNESS * path || old.extent_of_change(new) < MIN_EXTENT {
        return None;
    }
    let way = Change::between(&old.picture.luma, &new.picture.luma);
    let so_far = Change::between(&old.picture.luma, &now.picture.luma);
    let length = way.dot(&way);
    let progress = so_far.dot(&way) / length;
    let residue = (so_far.dot(&so_far) / length - progress + 0.25).max(0.0).sqrt();
    if (progress - 0.5).abs() > MAX_OFF_CENTRE || residue > MAX_RESIDUE {
        return None;
    }
    let [before, after] = [-1, 1].map(|direction| window.side(direction, MOMENT, 1).last());
    let heading = Change::between(&before?.1.picture.luma, &after?.1.picture.luma).correlation(&way);
    (heading >= MIN_HEADING).then_some(sharpness + residue)
}

/// From one picture to another.
struct Change([i16; CELLS]);

impl Change {
    fn between(from: &Luma, to: &Luma) -> Self {
        let mut change = [0; CELLS];
        change.iter_mut().zip(from).zip(to).for_each(|((it, &from), &to)| *it = i16::from(to) - i16::from(from));
        Self(change)
    }

    fn dot(&self, other: &Self) -> f32 {
        self.0.iter().zip(&other.0).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum::<i32>() as f32
    }

    /// A change of brightness does not count.
    fn correlation(&self, other: &Self) -> f32 {
        let sum = |change: &Self| change.0.iter().map(|&value| i32::from(value)).sum::<i32>() as f32;
        let covariance = |a: &Self, b: &Self| a.dot(b) - sum(a) * sum(b) / CELLS as f32;
        covariance(self, other) / (covariance(self, self) * covariance(other, other)).sqrt()
    }
}

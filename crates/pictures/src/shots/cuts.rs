//! Hard cuts: much of the picture changes at once, for good, and not by moving.

use super::window::{Frame, Window};

/// No smaller step is looked into, in levels.
const MIN_STEP: f32 = 3.0;
/// A step is set against the others within so many seconds.
const NEIGHBOURHOOD: f64 = 0.3;
/// Pictures that are so many seconds apart are slides, of which each may be a shot.
const SLIDE: f64 = 0.9;
/// The longest flash, in seconds. After one, the picture is back within that share of the step.
const FLASH: f64 = 0.15;
const RETURNED: f32 = 0.6;

/// What it takes for a cut. The less a step stands out, the more must have changed.
struct Standard {
    /// Of the step to the usual one.
    ratio: f32,
    extent: f32,
    mismatch: f32,
    /// Over the mismatch at the usual step.
    rise: f32,
}

const STANDARDS: [Standard; 3] = [
    Standard { ratio: 8.0, extent: 0.3, mismatch: 0.36, rise: 0.2 },
    Standard { ratio: 2.5, extent: 0.35, mismatch: 0.45, rise: 0.15 },
    Standard { ratio: 1.35, extent: 0.65, mismatch: 0.54, rise: 0.28 },
];
const OF_SLIDES: Standard = Standard { ratio: 0.0, extent: 0.8, mismatch: 0.64, rise: -1.0 };

/// Whether the picture that is being judged begins a shot.
pub fn is_cut(window: &Window) -> bool {
    let now = window.now();
    let Some(before) = window.at(-1).filter(|_| now.step >= MIN_STEP) else { return false };
    let usual = usual_step(window);
    let usual_size = usual.map_or(0.0, |[_, after]| after.step);
    let extent = before.extent_of_change(now);
    let standards = STANDARDS.iter().chain((now.seconds - before.seconds >= SLIDE).then_some(&OF_SLIDES));
    let standards: Vec<_> = standards.filter(|it| now.step >= it.ratio * usual_size && extent >= it.extent).collect();
    if standards.is_empty() || is_flash(window, before) {
        return false;
    }
    let mismatch = before.mismatch(now);
    // A cut between two blanks has no mismatch to rise from.
    let usual_mismatch = || usual.filter(|_| usual_size >= 1.0).map_or(0.0, |[a, b]| a.mismatch(b));
    standards.iter().any(|it| mismatch >= it.mismatch && mismatch - usual_mismatch() >= it.rise)
}

/// The two pictures of the second largest step nearby. The largest may be another cut, and the smaller ones are often
/// those of repeated pictures.
fn usual_step(window: &Window) -> Option<[&Frame; 2]> {
    let mut nearby: Vec<_> = window.side(-1, NEIGHBOURHOOD, 2).chain(window.side(1, NEIGHBOURHOOD, 2)).collect();
    nearby.sort_by(|(_, a), (_, b)| b.step.total_cmp(&a.step));
    let &(offset, after) = nearby.get(1)?;
    Some([window.at(offset - 1)?, after])
}

/// Whether a picture a little later is like the one before the step, or one a little earlier like the one after it.
fn is_flash(window: &Window, before: &Frame) -> bool {
    let now = window.now();
    let later = window.side(1, FLASH, 0).map(|(_, later)| before.picture.distance(&later.picture));
    let earlier = window.side(-1, FLASH + now.seconds - before.seconds, 1);
    let earlier = earlier.map(|(_, earlier)| earlier.picture.distance(&now.picture));
    later.chain(earlier).any(|distance| distance < RETURNED * now.step)
}

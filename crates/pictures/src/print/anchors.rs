//! The few moments of a video by which it is looked up. A copy has much the same, wherever it begins and ends.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::Moment;

/// A video has so many, and one more for each of those ticks. So all moments of a short one are anchors, and it
/// shares some with any long video that it is cut from.
const FEWEST: usize = 48;
const TICKS_FOR_ANOTHER: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    pub change: u64,
    pub look: u32,
    pub tick: u32,
}

/// The moments that are the strongest for the longest way around.
pub fn choose(moments: &[Moment]) -> Vec<Anchor> {
    let mut reaches = vec![usize::MAX; moments.len()];
    // Each is weaker than the one before it, or as strong.
    let mut unbeaten: Vec<usize> = Vec::new();
    for (tick, moment) in moments.iter().enumerate() {
        while let Some(beaten) = unbeaten.pop_if(|earlier| moments[*earlier].strength < moment.strength) {
            reaches[beaten] = reaches[beaten].min(tick - beaten);
        }
        reaches[tick] = unbeaten.last().map_or(usize::MAX, |stronger| tick - stronger);
        unbeaten.push(tick);
    }
    let mut ticks: Vec<usize> = (0..moments.len()).filter(|&tick| moments[tick].strength >= Moment::ACTIVE).collect();
    let count = FEWEST + moments.len() / TICKS_FOR_ANOTHER;
    if ticks.len() > count {
        ticks.select_nth_unstable_by_key(count, |&tick| Reverse((reaches[tick], moments[tick].strength, tick)));
        ticks.truncate(count);
        ticks.sort_unstable();
    }
    let anchor = |tick: usize| Anchor { change: moments[tick].change, look: moments[tick].look, tick: tick as u32 };
    ticks.into_iter().map(anchor).collect()
}

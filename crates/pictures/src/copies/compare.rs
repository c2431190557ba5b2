//! Lays two prints side by side, and decides whether they are of one video.
//!
//! Only a change that both have speaks for it, so black frames and test cards count for nothing. Whatever differs
//! speaks against it, so a shared intro is outweighed by what follows.

use std::cmp::Reverse;

use reelpack_kernels::{Isa, vectorized};

use crate::print::{Moment, Print};

/// Bits in which two hashes of one thing may differ: of 96, 64 and 32.
const ANCHOR_BITS: u32 = 24;
const CHANGE_BITS: u32 = 21;
const LOOK_BITS: u32 = 11;
/// Two strengths of one change may be two octaves apart.
const STRENGTH_STEPS: u8 = 32;
/// The likeliest shifts in time that are tried.
const SHIFTS: usize = 3;
/// In ticks: as long as an intro may be, and so long that nothing shared is one.
const BRIEF: usize = 40;
const AMPLE: usize = 120;
/// By so many ticks, two whole copies may differ in length.
const ROUNDING: usize = 2;
/// Fewer ticks than this may be like some part of a longer video by chance.
const MIN_EXCERPT: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    Different,
    Copies,
    /// It is brief, and lies within the other, which is longer.
    FirstIsExcerpt,
    SecondIsExcerpt,
}

pub fn compare(first: &Print, second: &Print) -> Likeness {
    let is_first_shorter = first.ticks() <= second.ticks();
    let [short, long] = if is_first_shorter { [first, second] } else { [second, first] };
    let is_excerpt = short.ticks() <= BRIEF && long.ticks() > short.ticks() + ROUNDING;
    if is_excerpt && short.ticks() < MIN_EXCERPT {
        return Likeness::Different;
    }
    let mut is_copy = false;
    vectorized(
        Isa::available()[0],
        #[inline(always)]
        || {
            for shift in likely_shifts(short, long) {
                is_copy = is_copy || Tally::of(short, long, shift).shows_a_copy(short.ticks());
            }
        },
    );
    match is_copy {
        false => Likeness::Different,
        true if !is_excerpt => Likeness::Copies,
        true if is_first_shorter => Likeness::FirstIsExcerpt,
        true => Likeness::SecondIsExcerpt,
    }
}

/// The ticks of `long` at which `short` may begin.
#[inline(always)]
fn likely_shifts(short: &Print, long: &Print) -> Vec<isize> {
    struct Vote {
        shift: isize,
        weight: u32,
    }
    let mut votes = Vec::new();
    for ours in &short.anchors {
        let mut best = Vote { shift: 0, weight: 0 };
        for theirs in &long.anchors {
            let distance = (ours.change ^ theirs.change).count_ones() + (ours.look ^ theirs.look).count_ones();
            let weight = (ANCHOR_BITS + 1).saturating_sub(distance);
            if weight > best.weight {
                best = Vote { shift: theirs.tick as isize - ours.tick as isize, weight };
            }
        }
        votes.extend((best.weight > 0).then_some(best));
    }
    votes.sort_by_key(|vote| vote.shift);
    let total = |same: &[Vote]| Vote { shift: same[0].shift, weight: same.iter().map(|vote| vote.weight).sum() };
    let mut totals: Vec<Vote> = votes.chunk_by(|a, b| a.shift == b.shift).map(total).collect();
    totals.sort_by_key(|vote| Reverse(vote.weight));
    // An anchor may fall a tick off its counterpart.
    let mut shifts: Vec<isize> = totals.iter().take(SHIFTS).flat_map(|vote| vote.shift - 1..=vote.shift + 1).collect();
    shifts.sort_unstable();
    shifts.dedup();
    shifts
}

/// The ticks of the shorter video, by how they stand to the longer one's.
#[derive(Debug, Default)]
struct Tally {
    /// Both change alike.
    agreeing: usize,
    /// In all of those together.
    differing_bits: usize,
    /// From the first of them to the last.
    span: usize,
    /// A strong change is not in both, or they stand still and look different.
    contradicting: usize,
    /// A weak change is not in both, which a poor copy may have lost.
    doubtful: usize,
    /// It changes, but the other has not begun or has ended.
    uncovered: usize,
}

impl Tally {
    #[inline(always)]
    fn of(short: &Print, long: &Print, shift: isize) -> Self {
        let mut tally = Self::default();
        let mut first_agreeing = None;
        let step = long.step;
        for tick in (shift.rem_euclid(step as isize) as usize..short.ticks()).step_by(step) {
            let ours = short.moments[tick / short.step];
            let Some(theirs) = tick.checked_add_signed(shift).and_then(|tick| long.moments.get(tick / step)) else {
                tally.uncovered += step * usize::from(ours.strength >= Moment::ACTIVE);
                continue;
            };
            let strength = ours.strength.max(theirs.strength);
            let bits = (ours.change ^ theirs.change).count_ones();
            let have_looks = ours.look != 0 && theirs.look != 0;
            let is_active = strength >= Moment::ACTIVE;
            if is_active && bits <= CHANGE_BITS && ours.strength.abs_diff(theirs.strength) <= STRENGTH_STEPS {
                tally.agreeing += step;
                tally.differing_bits += step * bits as usize;
                tally.span = tick + step - *first_agreeing.get_or_insert(tick);
            } else if strength >= Moment::STRONG || (have_looks && (ours.look ^ theirs.look).count_ones() > LOOK_BITS) {
                tally.contradicting += step;
            } else if is_active {
                tally.doubtful += step;
            }
        }
        tally
    }

    fn shows_a_copy(&self, ticks: usize) -> bool {
        let Self { agreeing, differing_bits, span, contradicting, doubtful, uncovered } = *self;
        // The fewer the ticks, the closer they must be: a hand that goes the same way twice is alike for a second.
        let allowed_bits = CHANGE_BITS as f32 - 20.0 / (agreeing as f32).sqrt();
        let is_close = agreeing >= 2 && differing_bits as f32 <= allowed_bits * agreeing as f32;
        let is_most = agreeing >= contradicting + doubtful + uncovered;
        let is_enough = match span {
            ..=BRIEF => 3 * span >= ticks && agreeing >= 6 * (contradicting + uncovered),
            _ => agreeing >= AMPLE || agreeing >= 4 * contradicting,
        };
        is_close && is_most && is_enough
    }
}

//! Groups the simulated prints of many ten-minute videos, and says how many planted copies were found.
//!
//!     cargo run --release -p reelpack-pictures --example million [VIDEOS]
//!
//! A print is made from its number whenever it is asked for, which stands in for reading it from a disk.

use std::time::Instant;

use reelpack_pictures::copies::{self, Prints};
use reelpack_pictures::{Anchor, Moment, Print};
use reelpack_runtime::Result;

const TICKS: usize = 2400;
/// Of each hundred videos, so many are copies of the one before, and the next is a 20-second excerpt.
const COPIES: usize = 5;
const EXCERPT_TICKS: usize = 80;
/// Every fifth begins with the five-second intro of one of so many channels.
const CHANNELS: u64 = 200;
const INTRO_TICKS: usize = 20;

struct Corpus(usize);

/// The video that this one is made from.
fn original(video: usize) -> usize {
    let place = video % 100;
    if place % 2 == 1 && place / 2 <= COPIES { video - 1 } else { video }
}

/// A bit is set with a chance of one in 2^`halvings`.
fn sparse_bits(rng: &mut fastrand::Rng, halvings: usize) -> u64 {
    (0..halvings).fold(u64::MAX, |bits, _| bits & rng.u64(..))
}

/// Like those of real videos, a moment shares most bits with the one before, and the strength wanders.
fn footage(seed: u64, ticks: usize) -> Vec<Moment> {
    let mut rng = fastrand::Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let mut moment = Moment { change: rng.u64(..), look: rng.u32(..), strength: 130 };
    let next = |_| {
        let bits = sparse_bits(&mut rng, 2);
        moment.change ^= bits;
        moment.look ^= (bits & bits >> 32) as u32;
        moment.strength = (i32::from(moment.strength) + rng.i32(-10..=10)).clamp(50, 200) as u8;
        moment
    };
    (0..ticks).map(next).collect()
}

impl Prints for Corpus {
    fn count(&self) -> usize {
        self.0
    }

    fn anchors(&self, video: usize) -> Result<Vec<Anchor>> {
        Ok(self.print(video)?.anchors)
    }

    fn print(&self, video: usize) -> Result<Print> {
        let source = original(video) as u64;
        let mut moments = footage(source, TICKS);
        if source.is_multiple_of(5) {
            moments[..INTRO_TICKS].copy_from_slice(&footage(u64::MAX - source / 5 % CHANNELS, INTRO_TICKS));
        }
        if original(video) != video {
            // It is trimmed, and an eighth of the bits of each change are wrong.
            let mut rng = fastrand::Rng::with_seed(video as u64);
            let len = if video % 100 / 2 == COPIES { EXCERPT_TICKS } else { rng.usize(TICKS / 2..TICKS) };
            moments = moments[rng.usize(..=TICKS - len)..][..len].into();
            for moment in &mut moments {
                moment.change ^= sparse_bits(&mut rng, 3);
                moment.look ^= sparse_bits(&mut rng, 4) as u32;
                moment.strength = moment.strength + rng.u8(..3) - 1;
            }
        }
        Ok(Print::new(moments))
    }
}

fn main() -> Result<()> {
    let videos = std::env::args().nth(1).map_or(1_000_000, |count| count.parse().expect("a number of videos"));
    let began = Instant::now();
    let mut found = copies::find(&Corpus(videos))?;
    let firsts = found.groups.firsts();
    println!("{videos} videos in {:.0} s, with {} comparisons", began.elapsed().as_secs_f64(), found.comparisons);
    for (name, is_excerpt) in [("copies", false), ("excerpts", true)] {
        let is_planted = |&video: &usize| original(video) != video && (video % 100 / 2 == COPIES) == is_excerpt;
        let planted: Vec<usize> = (0..videos).filter(is_planted).collect();
        let joined = planted.iter().filter(|&&video| firsts[video] == firsts[original(video)]).count();
        println!("{joined} of {} {name} found", planted.len());
    }
    println!("{} wrongly joined", (0..videos).filter(|&video| original(firsts[video]) != original(video)).count());
    Ok(())
}

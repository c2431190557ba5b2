//! Finds the videos of a corpus that show the same, without comparing all pairs.
//!
//! The [`index`] names likely pairs, a few for each video, and [`compare`] lays their whole prints side by side.

mod compare;
mod index;

use std::collections::HashSet;

use rayon::prelude::*;
use reelpack_runtime::{Groups, Result, stop};

pub use compare::{Likeness, compare};
use index::Index;

use crate::print::{Anchor, Print};

/// The prints of videos that are numbered from 0. There may be more than memory holds.
pub trait Prints: Sync {
    fn count(&self) -> usize;

    fn anchors(&self, video: usize) -> Result<Vec<Anchor>>;

    fn print(&self, video: usize) -> Result<Print>;
}

pub struct Found {
    pub groups: Groups,
    /// Pairs of prints that were compared.
    pub comparisons: usize,
}

/// A short video that lies within a longer one.
struct Excerpt {
    short: usize,
    long: usize,
}

pub fn find(prints: &impl Prints) -> Result<Found> {
    let mut index = Index::new(prints)?;
    let mut groups = Groups::new(prints.count());
    let mut tried = HashSet::new();
    let mut excerpts = Vec::new();
    for round in 0..index::ROUNDS {
        stop::check()?;
        let firsts = groups.firsts();
        let is_open = |pair: [u32; 2]| firsts[pair[0] as usize] != firsts[pair[1] as usize] && !tried.contains(&pair);
        let pairs = index.likely_pairs(round, is_open);
        let judge = |pair: &[u32; 2]| Ok(compare(&prints.print(pair[0] as usize)?, &prints.print(pair[1] as usize)?));
        let likenesses: Vec<Likeness> = pairs.par_iter().map(judge).collect::<Result<_>>()?;
        for (pair, likeness) in pairs.iter().zip(likenesses) {
            let [a, b] = pair.map(|video| video as usize);
            match likeness {
                Likeness::Different => {}
                Likeness::Copies => groups.join(a, b),
                Likeness::FirstIsExcerpt => excerpts.push(Excerpt { short: a, long: b }),
                Likeness::SecondIsExcerpt => excerpts.push(Excerpt { short: b, long: a }),
            }
        }
        tried.extend(pairs);
    }
    // An excerpt joins only one video: a channel's intro, uploaded by itself, must not tie all its videos together.
    let firsts = groups.firsts();
    let mut placed = HashSet::new();
    for Excerpt { short, long } in excerpts {
        if placed.insert(firsts[short]) {
            groups.join(short, long);
        }
    }
    Ok(Found { groups, comparisons: tried.len() })
}

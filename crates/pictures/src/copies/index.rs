//! Finds anchors that are nearly equal, by sorting: with their bits in some order, such anchors often share enough
//! leading ones to lie side by side (Charikar, 2002). Each round has another order.

use std::cmp::Reverse;

use rayon::prelude::*;
use reelpack_kernels::{Isa, vectorized};
use reelpack_runtime::{Result, stop};

use super::Prints;

pub const ROUNDS: usize = 12;
/// An entry is set against so many that follow it.
const NEIGHBOURS: usize = 8;
/// An entry that is still like the one so far on belongs to a crowd: an intro, or a video with very many copies.
const CROWD: usize = 32;
/// Those copies have found each other after these rounds, and the rest would only cost comparisons.
const ROUNDS_WITH_CROWDS: usize = 4;
const BITS: u32 = u64::BITS + u32::BITS;
/// Videos whose anchors are read at a time, and entries that a thread takes at a time.
const BATCH: usize = 4096;

#[derive(Clone, Copy)]
struct Entry {
    /// With its bits in this round's order.
    change: u64,
    look: u32,
    video: u32,
}

impl Entry {
    #[inline(always)]
    fn distance(self, other: Self) -> u32 {
        (self.change ^ other.change).count_ones() + (self.look ^ other.look).count_ones()
    }
}

/// Two videos have anchors that are alike.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Hit {
    /// The lower number first.
    pair: [u32; 2],
    is_in_crowd: bool,
}

/// The better the greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Partner {
    is_outside_crowds: bool,
    hits: usize,
    pair: Reverse<[u32; 2]>,
}

pub struct Index {
    entries: Vec<Entry>,
    videos: usize,
}

impl Index {
    pub fn new(prints: &impl Prints) -> Result<Self> {
        let videos = prints.count();
        let mut entries = Vec::new();
        for start in (0..videos).step_by(BATCH) {
            stop::check()?;
            let batch = (start..videos.min(start + BATCH)).into_par_iter().map(|video| prints.anchors(video));
            for (anchors, video) in batch.collect::<Result<Vec<_>>>()?.into_iter().zip(start as u32..) {
                entries.extend(anchors.iter().map(|anchor| Entry { change: anchor.change, look: anchor.look, video }));
            }
        }
        Ok(Self { entries, videos })
    }

    /// Each video's most likely partner in this round, among the pairs that are still open.
    pub fn likely_pairs(&mut self, round: usize, is_open: impl Fn([u32; 2]) -> bool + Sync) -> Vec<[u32; 2]> {
        self.reorder(round);
        let starts = (0..self.entries.len()).into_par_iter().step_by(BATCH);
        let mut hits: Vec<Hit> = starts.flat_map_iter(|start| self.hits(start, round, &is_open)).collect();
        hits.par_sort_unstable();

        let mut best: Vec<Option<Partner>> = vec![None; self.videos];
        for same in hits.chunk_by(|a, b| a.pair == b.pair) {
            let Hit { pair, is_in_crowd } = same[0];
            let partner = Some(Partner { is_outside_crowds: !is_in_crowd, hits: same.len(), pair: Reverse(pair) });
            pair.into_iter().for_each(|video| best[video as usize] = best[video as usize].max(partner));
        }
        let mut pairs: Vec<[u32; 2]> = best.into_iter().flatten().map(|partner| partner.pair.0).collect();
        pairs.par_sort_unstable();
        pairs.dedup();
        pairs
    }

    fn reorder(&mut self, round: usize) {
        let mut places: Vec<u32> = (0..u64::BITS).collect();
        fastrand::Rng::with_seed(round as u64).shuffle(&mut places);
        // Where the bits of each byte go.
        let table = |places: &[u32]| -> [u64; 256] {
            std::array::from_fn(|byte| (0..8).map(|bit| (byte as u64 >> bit & 1) << places[bit]).sum())
        };
        let tables: Vec<[u64; 256]> = places.chunks(8).map(table).collect();
        self.entries.par_iter_mut().with_min_len(BATCH).for_each(|entry| {
            let bytes = entry.change.to_le_bytes();
            entry.change = tables.iter().zip(bytes).map(|(table, byte)| table[usize::from(byte)]).sum();
        });
        let key =
            |entry: &Entry| u128::from(entry.change) << 64 | u128::from(entry.look) << 32 | u128::from(entry.video);
        self.entries.par_sort_unstable_by_key(key);
    }

    /// Those of a batch of entries.
    fn hits(&self, start: usize, round: usize, is_open: impl Fn([u32; 2]) -> bool) -> Vec<Hit> {
        let entries = &self.entries;
        // Neighbours share about so many bits by chance. Of the others, a quarter may differ.
        let limit = (BITS - entries.len().ilog2()) / 4;
        let mut hits = Vec::new();
        vectorized(
            Isa::available()[0],
            #[inline(always)]
            || {
                for (at, &entry) in entries.iter().enumerate().skip(start).take(BATCH) {
                    let is_alike = |other: &&Entry| entry.distance(**other) <= limit && entry.video != other.video;
                    for other in entries[at + 1..].iter().take(NEIGHBOURS).filter(is_alike) {
                        let far = [at.wrapping_sub(CROWD), at + CROWD].into_iter().filter_map(|far| entries.get(far));
                        let is_in_crowd = far.filter(is_alike).count() > 0;
                        let pair = [entry.video.min(other.video), entry.video.max(other.video)];
                        if (!is_in_crowd || round < ROUNDS_WITH_CROWDS) && is_open(pair) {
                            hits.push(Hit { pair, is_in_crowd });
                            if is_in_crowd {
                                break;
                            }
                        }
                    }
                }
            },
        );
        hits
    }
}

//! Which item of which source comes at each step, in constant time and memory.
//!
//! Steps count samples from the start of training, and an epoch has as many as all sources have
//! items. Each source is read in passes, each a new permutation of all its items, however the
//! epochs fall. So a source with little weight still shows all it has before it repeats any.

use std::ops::Range;

use super::{Random, mix};
use crate::{Error, Result};

/// From step `start` on, sources are drawn in these proportions.
#[derive(Clone, Debug, PartialEq)]
pub struct Stage {
    pub start: u64,
    pub weights: Vec<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Draw {
    pub source: usize,
    pub item: usize,
    /// Seeds whatever is random within the sample.
    pub noise: u64,
}

impl Draw {
    /// One of several draws of the same item. Number 0 is this one.
    pub fn variant(self, number: usize) -> Self {
        if number == 0 { self } else { Self { noise: Random::keyed(&[self.noise, number as u64]).next(), ..self } }
    }
}

#[derive(Clone, Debug)]
pub struct Order {
    seed: u64,
    shuffle: bool,
    sizes: Vec<u64>,
    mixes: Vec<Mix>,
}

#[derive(Clone, Debug)]
struct Mix {
    start: u64,
    shares: Vec<u64>,
    /// Each source's draws before `start`.
    drawn: Vec<u64>,
}

impl Mix {
    /// Each source's draws in the first `steps` of the stage. A source takes its exact share,
    /// evenly spaced, of the steps that those before it leave.
    fn counts(&self, mut steps: u64) -> impl Iterator<Item = u64> {
        let mut total: u64 = self.shares.iter().sum();
        self.shares.iter().zip(&self.drawn).map(move |(&share, before)| {
            let count = (u128::from(steps) * u128::from(share) / u128::from(total.max(1))) as u64;
            (steps, total) = (steps - count, total - share);
            before + count
        })
    }
}

impl Order {
    /// Until the first of `stages`, sources are weighted by size, so an epoch has every item once.
    /// Without `shuffle`, each source's items come in order, and with the same noise in every pass.
    pub fn new(sizes: &[usize], stages: &[Stage], seed: u64, shuffle: bool) -> Result<Self> {
        let refuse = |problem: &str| Err(Error::Argument(problem.into()));
        let sizes: Vec<u64> = sizes.iter().map(|&size| size as u64).collect();
        if sizes.iter().sum::<u64>() == 0 {
            return refuse("there is nothing to sample from");
        }
        if !stages.is_sorted_by(|a, b| a.start < b.start) {
            return refuse("each stage must start at a later step than the one before");
        }
        let mut mixes = vec![Mix { start: 0, shares: sizes.clone(), drawn: vec![0; sizes.len()] }];
        for Stage { start, weights } in stages {
            let total: f64 = weights.iter().sum();
            if weights.len() != sizes.len() || !total.is_normal() || weights.iter().any(|&weight| weight < 0.0) {
                return refuse("give a weight for each dataset: none negative, and not all zero");
            }
            if weights.iter().zip(&sizes).any(|(&weight, &size)| weight > 0.0 && size == 0) {
                return refuse("an empty dataset has a weight; make it zero");
            }
            let last = mixes.last().expect("there is a first");
            let shares = weights.iter().map(|weight| (weight / total * 2_f64.powi(52)).ceil() as u64).collect();
            mixes.push(Mix { start: *start, shares, drawn: last.counts(start - last.start).collect() });
        }
        Ok(Self { seed, shuffle, sizes, mixes })
    }

    pub fn epoch_len(&self) -> u64 {
        self.sizes.iter().sum()
    }

    /// Index `i` of epoch `e` is step `e * epoch_len + i`.
    pub fn draw(&self, step: u64) -> Draw {
        let stage = self.mixes.partition_point(|mix| mix.start <= step) - 1;
        let (current, epoch_start) = (&self.mixes[stage], step - step % self.epoch_len());
        // Sources take turns in a fixed pattern, which a shuffle within the epoch and stage hides.
        let first = epoch_start.max(current.start);
        let end = self
            .mixes
            .get(stage + 1)
            .map_or(u64::MAX, |next| next.start)
            .min(epoch_start.saturating_add(self.epoch_len()));
        let turn = first - current.start + self.permute(step - first, end - first, [u64::MAX, first]);
        let counts = current.counts(turn).zip(current.counts(turn + 1));
        let (source, (count, _)) =
            counts.enumerate().find(|(_, (before, after))| after > before).expect("a step has a source");
        let (pass, place) = (count / self.sizes[source], count % self.sizes[source]);
        let item = self.permute(place, self.sizes[source], [source as u64, pass]);
        let noise = Random::keyed(&[self.seed, source as u64, if self.shuffle { pass } else { 0 }, item]).next();
        Draw { source, item: item as usize, noise }
    }

    /// A seeded permutation of `0..len`: a Feistel network, walked until it lands inside.
    fn permute(&self, mut index: u64, len: u64, key: [u64; 2]) -> u64 {
        if !self.shuffle {
            return index;
        }
        // Halves of under four bits would shuffle a short list unevenly.
        let half = (u64::BITS - (len - 1).leading_zeros()).div_ceil(2).max(4);
        let (mask, key) = ((1 << half) - 1, Random::keyed(&[self.seed, key[0], key[1]]).next());
        loop {
            let round = |(left, right): (u64, u64), round: u64| (right, left ^ (mix(key ^ round << 56 ^ right) & mask));
            let (left, right) = (0..8).fold((index >> half, index & mask), round);
            index = left << half | right;
            if index < len {
                return index;
            }
        }
    }
}

/// How ranks share some steps. Each round gives every rank a batch, in order of rank.
#[derive(Clone, Debug)]
pub struct Batches {
    steps: Range<u64>,
    batch_size: u64,
    ranks: u64,
}

impl Batches {
    /// A last round that is not full is shared evenly, or with `drop_last` left out.
    pub fn new(mut steps: Range<u64>, batch_size: u64, ranks: u64, drop_last: bool) -> Result<Self> {
        let round = batch_size.checked_mul(ranks).filter(|&round| round > 0);
        let round =
            round.ok_or_else(|| Error::Argument("the batch size and the number of ranks must be positive".into()))?;
        steps.end = steps.end.max(steps.start);
        if drop_last {
            steps.end -= (steps.end - steps.start) % round;
        }
        Ok(Self { steps, batch_size, ranks })
    }

    /// The steps of all ranks in a round. Its end is the step to resume from.
    pub fn round(&self, number: u64) -> Range<u64> {
        let start = |number: u64| {
            self.steps.start.saturating_add(number.saturating_mul(self.batch_size * self.ranks)).min(self.steps.end)
        };
        start(number)..start(number.saturating_add(1))
    }

    /// Empty past the rank's last batch.
    pub fn batch(&self, number: u64, rank: u64) -> Range<u64> {
        let round = self.round(number);
        let start = |rank: u64| {
            round.start + (u128::from(round.end - round.start) * u128::from(rank) / u128::from(self.ranks)) as u64
        };
        start(rank.min(self.ranks))..start((rank + 1).min(self.ranks))
    }

    pub fn count(&self, rank: u64) -> u64 {
        let full = (self.steps.end - self.steps.start) / (self.batch_size * self.ranks);
        full + u64::from(!self.batch(full, rank).is_empty())
    }
}

//! Training samples. [`Order`] says which item comes at each step, and [`Clips`], [`Pairs`], [`Annotated`]
//! or [`Windows`] makes the sample. All are pure functions, so any process can compute any step.

mod annotated;
mod clips;
mod order;
mod pairs;
mod sample;
mod shots;
mod windows;

pub use annotated::Annotated;
pub use clips::Clips;
pub use order::{Batches, Draw, Order, Stage};
pub use pairs::{Pair, PairOptions, Pairs};
pub use sample::{Clip, ClipOptions};
pub use windows::{Windows, document};

use crate::{Dataset, Error, Result, tokenizer};

/// The ids of a tokenizer's special tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpecialIds {
    pub cls: i32,
    pub sep: i32,
    pub pad: i32,
}

impl SpecialIds {
    pub const BERT: Self = Self { cls: 101, sep: 102, pad: 0 };

    /// By the names that BERT gives them.
    fn in_vocabulary(tokenizer: &tokenizer::Plain) -> Result<Self> {
        let id = |token| tokenizer.inner.token_to_id(token).map(|id| id as i32);
        let found = || Some(Self { cls: id("[CLS]")?, sep: id("[SEP]")?, pad: id("[PAD]")? });
        found().ok_or_else(|| Error::invalid(&tokenizer.path, "lacks [CLS], [SEP] or [PAD]; give the special ids"))
    }

    /// Shards do not record them, so only those of Google's BERT vocabularies are known.
    pub fn of(dataset: &Dataset) -> Result<Self> {
        let name = dataset.tokenizer()?;
        let size = name.trim_start_matches("distil").strip_prefix("bert-base-").or(name.strip_prefix("bert-large-"));
        match size {
            Some(kind)
                if ["uncased", "cased", "multilingual", "chinese"].iter().any(|known| kind.starts_with(known)) =>
            {
                Ok(Self::BERT)
            }
            _ => Err(Error::Argument(format!(
                "the special token ids of the tokenizer {name:?} are not known; give them"
            ))),
        }
    }
}

/// SplitMix64's finaliser.
fn mix(mut x: u64) -> u64 {
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// Our own generator, so that no library's upgrade can change a resumed run's samples.
struct Random(u64);

impl Random {
    fn keyed(parts: &[u64]) -> Self {
        Self(parts.iter().fold(0, |state, part| Self(state ^ part).next()))
    }

    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        mix(self.0)
    }

    /// From `low` to `high`, both included.
    fn between(&mut self, low: usize, high: usize) -> usize {
        low + ((u128::from(self.next()) * (high - low + 1) as u128) >> 64) as usize
    }
}

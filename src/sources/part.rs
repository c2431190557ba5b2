//! One machine's share of the videos.

use std::fmt;
use std::str::FromStr;

use reelpack_dataset::id::normalized;
use xxhash_rust::xxh3::xxh3_64;

/// Part `I` of `N`, counted from 0. A video's part follows from its id alone, so machines agree on
/// it whatever each finds, and wherever.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    index: u64,
    count: u64,
}

impl Part {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    pub fn new(index: u64, count: u64) -> Option<Self> {
        (index < count).then_some(Self { index, count })
    }

    pub fn holds(self, id: &str) -> bool {
        self.count == 1 || xxh3_64(normalized(id).as_bytes()) % self.count == self.index
    }
}

impl FromStr for Part {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(index, count): (&str, &str)| Self::new(index.trim().parse().ok()?, count.trim().parse().ok()?);
        text.split_once('/').and_then(parse).ok_or("expected I/N with I from 0 to N-1, such as 0/10")
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

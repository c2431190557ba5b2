//! Token packing: all videos' texts as one stream, cut into windows of equal length.

use std::sync::Arc;

use super::SpecialIds;
use crate::{Dataset, Error, Result, Video};

/// A video's tokens, and the separator that ends them.
pub fn document(video: Video, separator: i32) -> impl Iterator<Item = i32> {
    video.text().chain([separator])
}

/// Windows of `length + 1` tokens that do not overlap, as the items of a source. The first
/// `length` are a model's input and the last its labels. Tokens after the last whole window are left out.
pub struct Windows {
    dataset: Arc<Dataset>,
    separator: i32,
    window: usize,
    /// Where each video's document ends in the stream.
    ends: Vec<u64>,
}

impl Windows {
    /// Reads all token shards once, to count. The separator is by default the tokenizer's SEP.
    pub fn new(dataset: Arc<Dataset>, length: usize, separator: Option<i32>) -> Result<Self> {
        dataset.tokenizer()?;
        if !(1..=1 << 30).contains(&length) {
            return Err(Error::Argument("the length must be from 1 to 2^30".into()));
        }
        let separator = separator.map_or_else(|| SpecialIds::of(&dataset).map(|ids| ids.sep), Ok)?;
        let add = |total: &mut u64, video: Video| {
            *total += video.whole_cues().flatten().map(|ids| ids.len() as u64).sum::<u64>() + 1;
            Some(*total)
        };
        let ends = dataset.videos().scan(0, add).collect();
        Ok(Self { dataset, separator, window: length + 1, ends })
    }

    pub fn len(&self) -> usize {
        (self.ends.last().unwrap_or(&0) / self.window as u64) as usize
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Tokens in a window.
    pub fn window(&self) -> usize {
        self.window
    }

    /// Positions are 0 at the window's first token, and again after each separator.
    ///
    /// # Panics
    /// If there is no such window, or the buffers are not [`Self::window`] long.
    pub fn fill(&self, index: usize, ids: &mut [i64], positions: &mut [i64]) {
        assert!(
            index < self.len() && [ids.len(), positions.len()] == [self.window; 2],
            "window {index} of {}",
            self.len()
        );
        let start = index as u64 * self.window as u64;
        let first = self.ends.partition_point(|&end| end <= start);
        let skipped = (start - first.checked_sub(1).map_or(0, |before| self.ends[before])) as usize;
        let tokens = (first..).flat_map(|video| {
            document(self.dataset.video(video), self.separator).skip(if video == first { skipped } else { 0 }).zip(0..)
        });
        for ((id, position), token) in ids.iter_mut().zip(positions).zip(tokens) {
            (*id, *position) = (token.0.into(), token.1);
        }
    }
}

//! From one video's cues to its rows of times and token ids.

use std::ops::{AddAssign, Range};

use reelpack_dataset::shards::CUE_TOKENS;
use serde::{Deserialize, Serialize};

use super::Tokenizer;
use crate::Result;
use crate::captions::{Cue, Kind};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub cues_read: usize,
    pub cues_written: usize,
    pub tokens: usize,
    /// Long cues that became several.
    pub divided: usize,
    /// Long written captions, which stay one row and have a tail.
    #[serde(default)]
    pub long: usize,
    /// Long cues that `--truncate` cut short.
    pub truncated: usize,
    /// Cues, or parts of divided ones, that start after their video's end.
    pub late: usize,
    pub blank: usize,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.cues_read += other.cues_read;
        self.cues_written += other.cues_written;
        self.tokens += other.tokens;
        self.divided += other.divided;
        self.long += other.long;
        self.truncated += other.truncated;
        self.late += other.late;
        self.blank += other.blank;
    }
}

/// A video's rows as words: all the times, then each row's length and ids, which may be over [`CUE_TOKENS`].
pub struct Rows {
    pub words: Vec<u32>,
    /// The length of its item among the tails.
    pub tail_len: usize,
    pub counts: Counts,
}

/// A cue, or a part of a long one.
struct Row {
    start: f32,
    end: f32,
    /// Among all of the video's.
    tokens: Range<usize>,
}

impl Rows {
    pub fn new(cues: &[Cue], kind: Kind, video_end: f64, tokenizer: &Tokenizer, truncate: bool) -> Result<Self> {
        let mut counts = Counts { cues_read: cues.len(), ..Counts::default() };
        let mut rows = Vec::with_capacity(cues.len());
        let mut all_tokens = Vec::<u32>::new();
        let mut tokens = Vec::new();
        let mut parts = Vec::new();
        for cue @ Cue { start, text, .. } in cues {
            let end = if cue.is_timed() { cue.end } else { video_end };
            if truncate {
                counts.truncated += usize::from(tokenizer.encode_truncated(text, &mut tokens)?);
                parts.clear();
                parts.push(0..tokens.len());
            } else if text.trim().is_empty() {
                counts.blank += 1;
                continue;
            } else if kind == Kind::Written {
                tokenizer.encode(text, &mut tokens)?;
                parts.clear();
                parts.push(0..tokens.len());
            } else {
                tokenizer.encode_whole(text, &mut tokens, &mut parts)?;
                counts.divided += usize::from(parts.len() > 1);
            }
            let time_at = |token: usize| start + (end - start) * token as f64 / tokens.len().max(1) as f64;
            for part in &parts {
                let part_start = time_at(part.start);
                let part_end = if part.end == tokens.len() { end } else { time_at(part.end) };
                if part_start >= video_end && !truncate {
                    counts.late += 1;
                } else {
                    let tokens = all_tokens.len() + part.start..all_tokens.len() + part.end;
                    rows.push(Row { start: part_start as f32, end: part_end as f32, tokens });
                }
            }
            all_tokens.extend(tokens.iter().map(|&token| u32::from(token)));
        }
        if counts.divided > 0 && cues.is_sorted_by_key(|cue| cue.start) {
            keep_in_order(&mut rows);
        }
        let mut words: Vec<u32> = rows.iter().flat_map(|row| [row.start.to_bits(), row.end.to_bits()]).collect();
        for row in &rows {
            words.push(row.tokens.len() as u32);
            words.extend(&all_tokens[row.tokens.clone()]);
            counts.tokens += row.tokens.len();
            counts.long += usize::from(row.tokens.len() > CUE_TOKENS);
        }
        counts.cues_written = rows.len();
        let tails = rows.iter().map(|row| row.tokens.len().saturating_sub(CUE_TOKENS) + 1);
        Ok(Self { words, tail_len: if counts.long > 0 { tails.sum() } else { 0 }, counts })
    }
}

/// Cues overlap in time, so a later part of one may start after the next. Its text comes first.
fn keep_in_order(rows: &mut [Row]) {
    let mut next_start = f32::INFINITY;
    for row in rows.iter_mut().rev() {
        next_start = next_start.min(row.start);
        row.start = next_start;
    }
}

//! From one video's cues to its rows of times and token ids.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::Tokenizer;
use crate::Result;
use crate::captions::Cue;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub cues_read: usize,
    pub cues_written: usize,
    pub tokens: usize,
    /// Long cues that became several.
    pub divided: usize,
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
        self.truncated += other.truncated;
        self.late += other.late;
        self.blank += other.blank;
    }
}

/// A video's rows as words: all the times, then each row's length and ids.
pub struct Rows {
    pub words: Vec<u32>,
    pub counts: Counts,
}

impl Rows {
    pub fn new(cues: &[Cue], video_end: f64, tokenizer: &Tokenizer, truncate: bool) -> Result<Self> {
        let mut counts = Counts { cues_read: cues.len(), ..Counts::default() };
        let (mut rows, mut all_tokens) = (Vec::with_capacity(cues.len()), Vec::<u32>::new());
        let (mut tokens, mut parts) = (Vec::new(), Vec::new());
        for Cue { start, end, text } in cues {
            if truncate {
                counts.truncated += usize::from(tokenizer.encode_truncated(text, &mut tokens)?);
                parts.clear();
                parts.push(0..tokens.len());
            } else if text.trim().is_empty() {
                counts.blank += 1;
                continue;
            } else {
                tokenizer.encode_whole(text, &mut tokens, &mut parts)?;
                counts.divided += usize::from(parts.len() > 1);
            }
            let time_at = |token: usize| start + (end - start) * token as f64 / tokens.len().max(1) as f64;
            for part in &parts {
                let times = [time_at(part.start), if part.end == tokens.len() { *end } else { time_at(part.end) }];
                if times[0] >= video_end && !truncate {
                    counts.late += 1;
                } else {
                    rows.push((
                        times.map(|time| time as f32),
                        all_tokens.len() + part.start..all_tokens.len() + part.end,
                    ));
                }
            }
            all_tokens.extend(tokens.iter().map(|&token| u32::from(token)));
        }
        if counts.divided > 0 {
            // Cues overlap in time, so a later part of one may start after the next. Its text comes first.
            let mut next_start = f32::INFINITY;
            let were_sorted = cues.is_sorted_by_key(|cue| cue.start);
            for ([start, _], _) in rows.iter_mut().rev().filter(|_| were_sorted) {
                next_start = next_start.min(*start);
                *start = next_start;
            }
        }
        let mut words: Vec<u32> = rows.iter().flat_map(|(times, _)| times.map(f32::to_bits)).collect();
        for (_, part) in &rows {
            words.push(part.len() as u32);
            words.extend(&all_tokens[part.clone()]);
            counts.tokens += part.len();
        }
        counts.cues_written = rows.len();
        Ok(Self { words, counts })
    }
}

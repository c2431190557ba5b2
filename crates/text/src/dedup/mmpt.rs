//! The published method, kept to reproduce the paper's data. It matches characters, so it cuts words.

use rand_mt::Mt;

use crate::track::Cue;

/// Python's `random.random()` after `random.seed(seed)`.
pub struct Draws(Mt);

impl Draws {
    pub fn new(seed: u64) -> Self {
        let low = seed as u32;
        let high = (seed >> 32) as u32;
        // Python's key has only as many words as the seed needs.
        Self(if high == 0 { Mt::new_with_key([low]) } else { Mt::new_with_key([low, high]) })
    }

    fn next(&mut self) -> f64 {
        let high = self.0.next_u32() >> 5;
        let low = self.0.next_u32() >> 6;
        (f64::from(high) * 2_f64.powi(26) + f64::from(low)) / 2_f64.powi(53)
    }
}

pub fn dedup(cues: Vec<Cue>, draws: &mut Draws) -> Vec<Cue> {
    let mut kept = Vec::with_capacity(cues.len());
    for mut cue in cues {
        cue.text = strip(&cue.text).replace('\n', " ");
        if !cue.text.is_empty() {
            add(&mut kept, cue, draws);
        }
    }
    kept
}

/// The four rules of docs/captions.md, in their order.
fn add(kept: &mut Vec<Cue>, cue: Cue, draws: &mut Draws) {
    let Some(last) = kept.last_mut() else {
        kept.push(cue);
        return;
    };
    if last.text.ends_with(&cue.text) {
        last.end = last.end.max(cue.end);
    } else if cue.text.starts_with(&last.text) {
        *last = Cue { start: last.start.min(cue.start), end: last.end.max(cue.end), text: cue.text };
    } else if let Some(len) = shortest_overlap(&last.text, &cue.text) {
        let stays_with_last = draws.next() > 0.5;
        if stays_with_last {
            last.end = last.end.max(cue.start);
            let rest = Cue { start: last.end, end: cue.end.max(last.end), text: strip(&cue.text[len..]).to_owned() };
            if !rest.text.is_empty() {
                kept.push(rest);
            }
        } else {
            last.text = strip(&last.text[..last.text.len() - len]).to_owned();
            last.end = last.end.min(cue.start);
            kept.pop_if(|last| last.text.is_empty());
            kept.push(cue);
        }
    } else {
        kept.push(cue);
    }
}

/// Python's `str.strip`, which also takes the four ASCII separators for white space.
fn strip(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || ('\x1c'..='\x1f').contains(&c))
}

/// The length in bytes of the shortest start of `next` that `last` ends with.
fn shortest_overlap(last: &str, next: &str) -> Option<usize> {
    let tail = last.as_bytes();
    let head = &next.as_bytes()[..next.len().min(last.len())];
    let mut lengths = memchr::memchr_iter(*tail.last()?, head).map(|at| at + 1);
    lengths.find(|&len| next.is_char_boundary(len) && tail.ends_with(&head[..len]))
}

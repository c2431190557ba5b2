//! The published method, kept to reproduce the paper's data. It matches characters, so it cuts words.

use rand_mt::Mt;

use crate::captions::Cue;

/// Python's `random.random()` after `random.seed(seed)`.
pub struct Draws(Mt);

impl Draws {
    pub fn new(seed: u64) -> Self {
        let words = [seed as u32, (seed >> 32) as u32];
        Self(Mt::new_with_key(words[..if words[1] == 0 { 1 } else { 2 }].iter().copied()))
    }

    fn next(&mut self) -> f64 {
        let (high, low) = (self.0.next_u32() >> 5, self.0.next_u32() >> 6);
        (f64::from(high) * 2_f64.powi(26) + f64::from(low)) / 2_f64.powi(53)
    }
}

/// Python's `str.strip`, which also takes the four ASCII separators for white space.
fn strip(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || ('\x1c'..='\x1f').contains(&c))
}

pub fn dedup(cues: Vec<Cue>, draws: &mut Draws) -> Vec<Cue> {
    let mut kept: Vec<Cue> = Vec::with_capacity(cues.len());
    for mut cue in cues {
        cue.text = strip(&cue.text).replace('\n', " ");
        match kept.last_mut() {
            _ if cue.text.is_empty() => {}
            None => kept.push(cue),
            Some(last) if last.text.ends_with(&cue.text) => last.end = last.end.max(cue.end),
            Some(last) if cue.text.starts_with(&last.text) => {
                *last = Cue { start: last.start.min(cue.start), end: last.end.max(cue.end), text: cue.text };
            }
            Some(last) => match shortest_overlap(&last.text, &cue.text) {
                None => kept.push(cue),
                Some(len) if draws.next() > 0.5 => {
                    last.end = last.end.max(cue.start);
                    let rest =
                        Cue { start: last.end, end: cue.end.max(last.end), text: strip(&cue.text[len..]).to_owned() };
                    kept.extend((!rest.text.is_empty()).then_some(rest));
                }
                Some(len) => {
                    last.text = strip(&last.text[..last.text.len() - len]).to_owned();
                    last.end = last.end.min(cue.start);
                    kept.pop_if(|last| last.text.is_empty());
                    kept.push(cue);
                }
            },
        }
    }
    kept
}

/// The length in bytes of the shortest start of `next` that `last` ends with.
fn shortest_overlap(last: &str, next: &str) -> Option<usize> {
    let (tail, head) = (last.as_bytes(), &next.as_bytes()[..next.len().min(last.len())]);
    let ends = memchr::memchr_iter(*tail.last()?, head).map(|at| at + 1);
    ends.filter(|&len| next.is_char_boundary(len)).find(|&len| tail.ends_with(&head[..len]))
}

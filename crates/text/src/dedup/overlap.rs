//! Finds the words with which a cue repeats the end of the one before.

use std::iter;

use crate::script::is_unspaced;

/// Bytes at the end of a cue that are searched, which keeps the time linear.
const MAX_OVERLAP: usize = 1024;
/// Fewer characters of a script without spaces match by chance.
const SEVERAL_UNSPACED: usize = 3;

#[derive(Clone, Copy)]
pub struct Overlap {
    /// In bytes.
    pub len: usize,
    /// It begins where a line of the earlier cue begins.
    pub from_line_start: bool,
    /// It ends where a line of the later cue ends.
    to_line_end: bool,
    several_words: bool,
}

/// Where in the earlier cue an overlap may begin.
#[derive(Clone, Copy, PartialEq)]
pub enum Begin {
    AtAnyWord,
    AtLine,
}

impl Overlap {
    /// `next` is not empty.
    pub fn longest(last: &str, next: &str, begin: Begin) -> Option<Self> {
        let earliest = last.len().saturating_sub(next.len().min(MAX_OVERLAP)).max(1);
        let same_first_byte = memchr::memchr_iter(next.as_bytes()[0], &last.as_bytes()[earliest..]);
        let mut starts = iter::once(0).chain(same_first_byte.map(|at| earliest + at));
        starts.find_map(|from| Self::starting_at(from, last, next, begin))
    }

    fn starting_at(from: usize, last: &str, next: &str, begin: Begin) -> Option<Self> {
        let tail = &last.as_bytes()[from..];
        let len = tail.len();
        let is_same = |(a, b): (&u8, &u8)| a == b || (a.is_ascii_whitespace() && b.is_ascii_whitespace());
        let repeats = len <= next.len() && tail.iter().zip(next.as_bytes()).all(is_same);
        if !repeats || !is_boundary(last, from) || !is_boundary(next, len) {
            return None;
        }
        let repeated = &next[..len];
        let from_line_start = from == 0 || last.as_bytes()[from - 1] == b'\n';
        let to_line_end = next.as_bytes().get(len).is_none_or(|&byte| byte == b'\n');
        let several_words =
            repeated.contains([' ', '\n']) || repeated.chars().filter(|&c| is_unspaced(c)).count() >= SEVERAL_UNSPACED;
        let may_be_chance = !several_words && repeated.starts_with(is_unspaced);
        let counts = from_line_start || (begin == Begin::AtAnyWord && !may_be_chance);
        counts.then_some(Self { len, from_line_start, to_line_end, several_words })
    }

    /// Whether it is too much for a speaker's own repeat, and so shows that the captions roll.
    pub fn is_evidence(self) -> bool {
        self.several_words || (self.from_line_start && self.to_line_end)
    }
}

/// Whether a word may begin or end at this byte.
fn is_boundary(text: &str, at: usize) -> bool {
    let Some((before, after)) = text.split_at_checked(at) else { return false };
    let separates = |c: Option<char>| c.is_none_or(|c| c == ' ' || c == '\n' || is_unspaced(c));
    separates(before.chars().next_back()) || separates(after.chars().next())
}

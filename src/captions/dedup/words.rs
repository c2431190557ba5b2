//! The default method: each spoken word appears once, whole, in order, in the cue that first showed it.
//!
//! People do repeat themselves, so a repeat is removed only where the captions as a whole roll.

use crate::captions::{Cue, is_unspaced};

/// Seconds of silence after which the same words are new speech.
const MAX_GAP: f64 = 2.0;
/// Bytes at the end of a cue that are searched for an overlap, which keeps the time linear.
const MAX_OVERLAP: usize = 1024;

/// How the start of a cue repeats the end of the one before.
#[derive(Clone, Copy)]
struct Overlap {
    len: usize,
    /// It begins where a line of the earlier cue begins.
    from_line_start: bool,
    /// It ends where a line of the later cue ends.
    to_line_end: bool,
    several_words: bool,
}

impl Overlap {
    fn is_evidence(self) -> bool {
        self.several_words || (self.from_line_start && self.to_line_end)
    }
}

pub fn dedup(mut cues: Vec<Cue>) -> Vec<Cue> {
    cues.sort_by(|a, b| a.start.total_cmp(&b.start));
    // YouTube clears the screen with a blank cue, and then starts on the second line.
    let (mut after_clearing, mut was_blank) = (Vec::with_capacity(cues.len()), false);
    cues.retain_mut(|cue| {
        let starts_afresh = was_blank && cue.text.trim_start_matches([' ', '\r']).starts_with('\n');
        tidy(&mut cue.text);
        was_blank = cue.text.is_empty();
        after_clearing.extend((!was_blank).then_some(starts_afresh));
        cue.start = cue.start.max(0.0);
        cue.end = cue.end.max(cue.start);
        !cue.text.is_empty()
    });
    let overlaps = overlaps(&cues).into_iter().zip(after_clearing.into_iter().skip(1));
    let overlaps = overlaps.map(|(overlap, starts_afresh)| overlap.filter(|_| !starts_afresh));
    let mut kept: Vec<Cue> = Vec::with_capacity(cues.len());
    for (mut cue, overlap) in cues.into_iter().zip([None].into_iter().chain(overlaps)) {
        if let Some((overlap, last)) = overlap.zip(kept.last_mut()) {
            let rest = &cue.text[overlap.len..];
            if rest.is_empty() || (overlap.from_line_start && !rest.contains('\n')) {
                last.text.push_str(rest);
                last.end = last.end.max(cue.end);
                continue;
            }
            cue.text.drain(..cue.text.len() - rest.trim_ascii_start().len());
        }
        if cue.text.contains('\n') {
            cue.text = cue.text.replace('\n', " ");
        }
        kept.push(cue);
    }
    kept
}

/// Leaves one line break between lines, one space between words, and nothing around them.
fn tidy(text: &mut String) {
    let is_gap = |byte: u8| byte == b' ' || byte == b'\n';
    let bytes = text.as_bytes();
    let odd = bytes.iter().fold(false, |odd, &byte| odd | !(byte.is_ascii_graphic() || is_gap(byte)));
    let doubled = bytes.windows(2).fold(false, |doubled, pair| doubled | (is_gap(pair[0]) & is_gap(pair[1])));
    if odd || doubled || text.trim_ascii().len() < text.len() {
        let is_blank = |c: char| c.is_whitespace() || c.is_control() || matches!(c, '\u{200b}' | '\u{feff}');
        let words = |line: &str| line.split(is_blank).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        *text = text.split(['\n', '\r']).map(words).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    }
}

/// The overlap to remove at each join.
fn overlaps(cues: &[Cue]) -> Vec<Option<Overlap>> {
    let joins = || {
        cues.windows(2).map(|pair| (pair[1].start - pair[0].end <= MAX_GAP).then_some((&*pair[0].text, &*pair[1].text)))
    };
    let find = |whole_lines: bool| {
        joins().map(move |join| join.and_then(|(last, next)| longest_overlap(last, next, whole_lines)))
    };
    let found: Vec<_> = find(false).collect();
    let evidence = || {
        found
            .iter()
            .zip(joins())
            .filter_map(|(overlap, join)| overlap.filter(|overlap| overlap.is_evidence()).zip(join))
    };
    if evidence().count() * 3 < found.len() {
        return vec![None; found.len()];
    }
    // Where whole lines roll, a word that ends one line and starts the next was said twice.
    let has_lines = cues.iter().any(|cue| cue.text.contains('\n'));
    let by_lines = evidence().filter(|(overlap, _)| overlap.from_line_start).count();
    if has_lines && by_lines * 10 >= evidence().count() * 9 && by_lines < found.iter().flatten().count() {
        find(true).collect()
    } else {
        found
    }
}

fn longest_overlap(last: &str, next: &str, whole_lines: bool) -> Option<Overlap> {
    let (tail, head) = (last.as_bytes(), next.as_bytes());
    let nearest = tail.len().saturating_sub(head.len().min(MAX_OVERLAP)).max(1);
    let candidates = [0].into_iter().chain(memchr::memchr_iter(head[0], &tail[nearest..]).map(|at| nearest + at));
    let same = |(a, b): (&u8, &u8)| a == b || (a.is_ascii_whitespace() && b.is_ascii_whitespace());
    candidates.into_iter().find_map(|from| {
        let len = tail.len() - from;
        let repeats = len <= head.len() && tail[from..].iter().zip(head).all(same);
        if !repeats || !is_boundary(last, from) || !is_boundary(next, len) {
            return None;
        }
        let repeated = &next[..len];
        let overlap = Overlap {
            len,
            from_line_start: from == 0 || tail[from - 1] == b'\n',
            to_line_end: head.get(len).is_none_or(|&byte| byte == b'\n'),
            several_words: repeated.contains([' ', '\n']) || repeated.chars().filter(|&c| is_unspaced(c)).count() >= 3,
        };
        // A character or two of a script without spaces match by chance.
        let is_chance = !overlap.several_words && repeated.starts_with(is_unspaced);
        (overlap.from_line_start || !(whole_lines || is_chance)).then_some(overlap)
    })
}

/// Whether a word may begin or end at this byte.
fn is_boundary(text: &str, at: usize) -> bool {
    let Some((before, after)) = text.split_at_checked(at) else { return false };
    let separates = |c: Option<char>| c.is_none_or(|c| c == ' ' || c == '\n' || is_unspaced(c));
    separates(before.chars().next_back()) || separates(after.chars().next())
}

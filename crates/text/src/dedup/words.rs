//! The default method: each spoken word appears once, whole, in order, in the cue that first showed it.
//!
//! People do repeat themselves, so a repeat is removed only where the captions as a whole roll.

use super::overlap::{Begin, Overlap};
use crate::track::Cue;

/// Seconds of silence after which the same words are new speech.
const MAX_GAP: f64 = 2.0;

/// A cue with tidy text, which is not empty.
struct Shown {
    cue: Cue,
    /// The screen was cleared before it, so it repeats nothing.
    starts_afresh: bool,
}

pub fn dedup(cues: Vec<Cue>, never_rolls: bool) -> Vec<Cue> {
    let shown = shown_in_order(cues);
    let overlaps = if never_rolls { Vec::new() } else { overlaps_to_remove(&shown) };
    let mut overlaps = overlaps.into_iter();
    let mut kept: Vec<Cue> = Vec::with_capacity(shown.len());
    for Shown { mut cue, starts_afresh } in shown {
        if let Some(last) = kept.last_mut()
            && let Some(overlap) = overlaps.next().flatten()
            && !starts_afresh
        {
            let rest = &cue.text[overlap.len..];
            let only_lengthens_line = overlap.from_line_start && !rest.contains('\n');
            if rest.is_empty() || only_lengthens_line {
                last.text.push_str(rest);
                last.end = last.end.max(cue.end);
                continue;
            }
            let first_new_word = cue.text.len() - rest.trim_ascii_start().len();
            cue.text.drain(..first_new_word);
        }
        if cue.text.contains('\n') {
            cue.text = cue.text.replace('\n', " ");
        }
        kept.push(cue);
    }
    kept
}

fn shown_in_order(mut cues: Vec<Cue>) -> Vec<Shown> {
    cues.sort_by(|a, b| a.start.total_cmp(&b.start));
    let mut shown = Vec::with_capacity(cues.len());
    let mut follows_blank = false;
    for mut cue in cues {
        // YouTube clears the screen with a blank cue, and then starts on the second line.
        let starts_afresh = follows_blank && cue.text.trim_start_matches([' ', '\r']).starts_with('\n');
        if !is_tidy(&cue.text) {
            cue.text = tidied(&cue.text);
        }
        follows_blank = cue.text.is_empty();
        if !cue.text.is_empty() {
            cue.start = cue.start.max(0.0);
            cue.end = cue.end.max(cue.start);
            shown.push(Shown { cue, starts_afresh });
        }
    }
    shown
}

/// Whether [`tidied`] is sure to change nothing. It does not branch on bytes, so that it is vectorized.
fn is_tidy(text: &str) -> bool {
    let is_gap = |byte: u8| byte == b' ' || byte == b'\n';
    let bytes = text.as_bytes();
    let has_odd_byte = bytes.iter().fold(false, |found, &byte| found | !(byte.is_ascii_graphic() || is_gap(byte)));
    let has_double_gap = bytes.array_windows().fold(false, |found, &[a, b]| found | (is_gap(a) & is_gap(b)));
    !has_odd_byte && !has_double_gap && text.trim_ascii().len() == text.len()
}

/// With one line break between lines, one space between words, and nothing around them.
fn tidied(text: &str) -> String {
    let is_blank = |c: char| c.is_whitespace() || c.is_control() || matches!(c, '\u{200b}' | '\u{feff}');
    let tidy_line = |line: &str| line.split(is_blank).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    let lines: Vec<String> = text.split(['\n', '\r']).map(tidy_line).filter(|line| !line.is_empty()).collect();
    lines.join("\n")
}

/// For each join between two cues.
fn overlaps_to_remove(shown: &[Shown]) -> Vec<Option<Overlap>> {
    let joins = overlaps(shown, Begin::AtAnyWord);
    let found = || joins.iter().flatten();
    let evidence = found().filter(|overlap| overlap.is_evidence()).count();
    let rolls = evidence * 3 >= joins.len();
    if !rolls {
        return vec![None; joins.len()];
    }
    // Where whole lines roll, a word that ends one line and starts the next was said twice.
    let has_lines = shown.iter().any(|shown| shown.cue.text.contains('\n'));
    let whole_lines = found().filter(|overlap| overlap.is_evidence() && overlap.from_line_start).count();
    let rolls_by_lines = has_lines && whole_lines * 10 >= evidence * 9;
    if rolls_by_lines && whole_lines < found().count() { overlaps(shown, Begin::AtLine) } else { joins }
}

fn overlaps(shown: &[Shown], begin: Begin) -> Vec<Option<Overlap>> {
    let at_join = |[last, next]: &[Shown; 2]| {
        let is_close = next.cue.start - last.cue.end <= MAX_GAP;
        if is_close { Overlap::longest(&last.cue.text, &next.cue.text, begin) } else { None }
    };
    shown.array_windows().map(at_join).collect()
}

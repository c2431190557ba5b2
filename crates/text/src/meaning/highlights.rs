//! Subtitles that show a line once for each of its words, with that word highlighted.

use std::mem;

use crate::formats::markup;
use crate::track::Cue;

/// Seconds between two showings of one line, at most.
const MAX_GAP: f64 = 2.0;

/// Where the highlight is: the bytes before a cue's first tag, and after its last.
#[derive(Clone, Copy)]
struct Highlight {
    before: usize,
    after: usize,
}

impl Highlight {
    fn of(text: &str) -> Option<Self> {
        let before = memchr::memchr2(b'<', b'{', text.as_bytes())?;
        let after = text.len() - memchr::memrchr2(b'>', b'}', text.as_bytes())?;
        Some(Self { before, after })
    }

    /// It may also grow from the start of the line, as in karaoke.
    fn is_further_than(self, earlier: Self) -> bool {
        self.before > earlier.before || (self.before == earlier.before && self.after < earlier.after)
    }
}

/// How a cue follows the one before.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    NewLine,
    NextWord,
    /// The same line, with a highlight on neither or only one of them.
    Pause,
}

/// Where highlights are the file's pattern, each line becomes one cue, and the answer is true.
pub fn remove_markup_and_merge(cues: &mut Vec<Cue>) -> bool {
    let highlights: Vec<_> = cues.iter().map(|cue| Highlight::of(&cue.text)).collect();
    for cue in cues.iter_mut() {
        markup::remove(&mut cue.text);
        markup::break_ssa_lines(&mut cue.text);
    }
    let steps = steps(cues, &highlights);
    let moves = steps.iter().filter(|step| **step == Step::NextWord).count();
    if moves == 0 || 5 * moves < cues.len() {
        return false;
    }
    for (cue, step) in mem::take(cues).into_iter().zip(steps) {
        match cues.last_mut() {
            Some(line) if step != Step::NewLine => line.end = line.end.max(cue.end),
            _ => cues.push(cue),
        }
    }
    true
}

fn steps(cues: &[Cue], highlights: &[Option<Highlight>]) -> Vec<Step> {
    let mut reached: Option<Highlight> = None;
    let mut last: Option<&Cue> = None;
    let step = |(cue, &highlight): (_, &Option<Highlight>)| {
        let is_same_line = |last: &Cue, cue: &Cue| last.text == cue.text && cue.start - last.end <= MAX_GAP;
        let goes_on = last.replace(cue).is_some_and(|last| is_same_line(last, cue));
        let step = match highlight.zip(reached) {
            _ if !goes_on => Step::NewLine,
            Some((now, before)) if now.is_further_than(before) => Step::NextWord,
            // The line was said again.
            Some(_) => Step::NewLine,
            None => Step::Pause,
        };
        reached = if step == Step::NewLine { highlight } else { highlight.or(reached) };
        step
    };
    cues.iter().zip(highlights).map(step).collect()
}

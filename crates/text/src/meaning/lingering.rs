//! Cues that stay on screen after the next has begun, as those from YouTube do.

use crate::track::Cue;

/// Seconds by which two times that are meant to be one may differ.
const SLACK: f64 = 0.021;

/// Ends each cue where the next begins, if lingering is the file's pattern: two people may also speak at once.
/// `is_usual` says that it is the format's.
pub fn end_with_speech(cues: &mut [Cue], is_usual: bool) {
    if !cues.array_windows().any(|[cue, next]| next.start < cue.end) {
        return;
    }
    let mut shown: Vec<&mut Cue> = cues.iter_mut().filter(|cue| !cue.is_blank()).collect();
    shown.sort_by(|a, b| a.start.total_cmp(&b.start));
    if !is_pattern(&shown, is_usual) {
        return;
    }
    let mut next_start = f64::INFINITY;
    let mut start = f64::INFINITY;
    for cue in shown.into_iter().rev() {
        if cue.start < start {
            next_start = start;
            start = cue.start;
        }
        cue.end = cue.end.min(next_start);
    }
}

fn is_pattern(cues: &[&mut Cue], is_usual: bool) -> bool {
    let lingers = |cue: &Cue, next: &Cue| cue.start < next.start && next.start < cue.end && cue.end <= next.end + SLACK;
    let lingering = cues.array_windows().filter(|[cue, next]| lingers(cue, next)).count();
    let is_common = lingering >= 2 && 2 * lingering >= cues.len() - 1;
    // Of two lines on screen, the upper leaves just as a third comes. That tells even where little is said.
    let is_pushed_out =
        |[cue, next, third]: &&[&mut Cue; 3]| lingers(cue, next) && (cue.end - third.start).abs() < SLACK;
    let pushed_out = cues.array_windows().filter(is_pushed_out).count();
    lingering > 0 && (is_usual || is_common || 2 * pushed_out >= lingering)
}

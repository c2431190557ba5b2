//! Tells whether times without a unit are seconds or milliseconds.

use super::Sample;
use crate::formats::parsed::Times;
use crate::lengths::Lengths;
use crate::options::TimeUnit;
use crate::track::Cue;

/// Characters a second that no one says or reads for long.
const FASTEST_WORDS: f64 = 50.0;
/// A cue that is shorter in milliseconds describes nothing that can be seen.
const SHORTEST_SCENE_MS: f64 = 500.0;
/// Captions that would run for longer do not count seconds.
const LONGEST_VIDEO_SECONDS: f64 = 12.0 * 3600.0;

/// `None` if either would do.
pub fn of(samples: &[Sample], times: Times, lengths: &Lengths) -> Option<TimeUnit> {
    let cues = || samples.iter().flat_map(|sample| sample.cues).filter(|cue| cue.is_timed() && !cue.is_blank());
    let characters: usize = cues().map(|cue| cue.text.chars().count()).sum();
    let shown_ms: f64 = cues().map(|cue| cue.end - cue.start).sum();
    let is_readable_in_ms = characters > 0 && characters as f64 <= FASTEST_WORDS * shown_ms / 1e3;
    let has_scenes_in_ms = most(cues().map(|cue| cue.end - cue.start >= SHORTEST_SCENE_MS));
    let are_whole = cues().all(|cue| cue.start.fract() == 0.0 && cue.end.fract() == 0.0);

    if times == Times::LikeWhispers && are_whole && is_readable_in_ms && has_scenes_in_ms {
        return Some(TimeUnit::Milliseconds);
    }
    if !(is_readable_in_ms || has_scenes_in_ms) {
        return Some(TimeUnit::Seconds);
    }
    lengths.note_need();
    if lengths.are_awaited() || fit_their_videos(samples, TimeUnit::Seconds) {
        return Some(TimeUnit::Seconds);
    }
    if fit_their_videos(samples, TimeUnit::Milliseconds) {
        return Some(TimeUnit::Milliseconds);
    }
    if are_whole && cues().any(|cue| cue.end > LONGEST_VIDEO_SECONDS) {
        return Some(TimeUnit::Milliseconds);
    }
    (!are_whole || !is_readable_in_ms).then_some(TimeUnit::Seconds)
}

/// Whether most cues of the videos whose lengths are known end in time. The last may stay on screen a while.
fn fit_their_videos(samples: &[Sample], unit: TimeUnit) -> bool {
    let fits = |cue: &Cue, seconds: f64| unit.to_seconds(cue.end) <= 1.1 * seconds + 10.0;
    let known = samples.iter().filter_map(|sample| Some((sample.cues, sample.video_seconds?)));
    most(known.flat_map(|(cues, seconds)| cues.iter().filter(|cue| cue.is_timed()).map(move |cue| fits(cue, seconds))))
}

fn most(answers: impl Iterator<Item = bool>) -> bool {
    answers.map(|is_so| if is_so { 1 } else { -1 }).sum::<i64>() > 0
}

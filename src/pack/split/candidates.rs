//! Sets features against captions, and finds each video's near-duplicates or its reason to be left out.

use std::collections::HashSet;
use std::path::Path;

use super::assign::Video;
use super::{Excluded, Reason, Summary};
use crate::Result;
use crate::captions::minhash::{self, Signature};
use crate::captions::stats::Stats;
use crate::captions::{Source, Track, Tracks};
use crate::extract::folder::Lengths;
use crate::plan::Key;
use crate::progress::{MAX_NAMED, note};

/// Different 5-grams that a transcript needs before a match says anything about its video:
/// unrelated videos do share a few stock words.
const LEAST_GRAMS: usize = 16;

/// What the lists are chosen from.
pub(crate) struct Candidates<'a> {
    pub features: &'a Path,
    pub lengths: Lengths,
    pub captions: Option<&'a Source>,
    pub excluded: Excluded,
    /// Videos that curation removed.
    pub curated: HashSet<Key>,
    /// Whether a video whose cues all start after its end will do, as it does for MMPT.
    pub keep_late_cues: bool,
}

impl Candidates<'_> {
    /// Every video that has features or captions, with any reason why it cannot be listed.
    pub(super) fn videos(mut self, summary: &mut Summary) -> Result<Vec<Video>> {
        let (mut videos, mut signatures) = (Vec::new(), Vec::new());
        let mut add = |id: String, reason: Option<Reason>, signature| {
            let left_out = match reason {
                _ if self.excluded.has(&id) => Some(Reason::Excluded),
                None if self.curated.contains(&Key::of(&id)) => Some(Reason::Curated),
                reason => reason,
            };
            videos.push(Video { id, group: 0, earlier: None, left_out });
            signatures.push(signature);
        };
        self.lengths.unusable.values().take(MAX_NAMED).for_each(|problem| note(format_args!("left out: {problem}")));
        let examine = |Track { id, cues, .. }| {
            let first_start =
                cues.iter().filter(|cue| !cue.text.trim().is_empty()).map(|cue| cue.start).reduce(f64::min);
            (id, first_start, Stats::of(&cues), Signature::of(&cues, LEAST_GRAMS))
        };
        if let Some(captions) = self.captions {
            summary.losses = captions.for_each(
                "split",
                |_| true,
                examine,
                |(id, first_start, stats, signature): (String, _, _, _)| {
                    let reason = match (self.lengths.seconds.remove(&id), first_start) {
                        (Some(end), Some(start)) => {
                            summary.video_seconds += end;
                            summary.captions += stats;
                            (start >= end && !self.keep_late_cues).then_some(Reason::NoCueInVideo)
                        }
                        (Some(_), None) => Some(Reason::NoCaptions),
                        (None, _) => {
                            Some(self.lengths.unusable.remove(&id).map_or(Reason::NoFeatures, |_| Reason::BadFeatures))
                        }
                    };
                    add(id, reason, signature);
                    Ok(())
                },
            )?;
        }
        self.lengths.seconds.into_keys().for_each(|id| add(id, self.captions.map(|_| Reason::NoCaptions), None));
        self.lengths.unusable.into_keys().for_each(|id| add(id, Some(Reason::BadFeatures), None));
        videos.iter_mut().zip(minhash::groups(&signatures)).for_each(|(video, group)| video.group = group);
        Ok(videos)
    }
}

//! What curation did to all videos together.

use std::collections::BTreeMap;
use std::fmt;

use reelpack_runtime::progress::counted;
use serde::{Deserialize, Serialize};

use super::decision::{Decision, Outcome};
use crate::losses::Losses;
use crate::stats::ratio;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub videos: usize,
    pub kept: usize,
    /// Videos by the first rule that they broke.
    pub removed: BTreeMap<String, usize>,
    /// Cues that did not match their pictures.
    pub unmatched_cues: usize,
    pub masked_emails: usize,
    pub masked_phones: usize,
    #[serde(skip)]
    pub losses: Losses,
}

impl Summary {
    pub fn count(&mut self, decision: &Decision) {
        self.videos += 1;
        self.unmatched_cues += decision.dropped_cues.len();
        match &decision.outcome {
            Outcome::Kept(kept) => {
                self.kept += 1;
                self.masked_emails += kept.masked.emails;
                self.masked_phones += kept.masked.phones;
            }
            Outcome::Removed(removal) => *self.removed.entry(removal.rule()).or_default() += 1,
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.videos += other.videos;
        self.kept += other.kept;
        self.unmatched_cues += other.unmatched_cues;
        self.masked_emails += other.masked_emails;
        self.masked_phones += other.masked_phones;
        for (rule, count) in other.removed {
            *self.removed.entry(rule).or_default() += count;
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "curate: {} of {} kept{}", self.kept, counted(self.videos, "video"), self.losses)?;
        if !self.removed.is_empty() {
            write!(f, "\n  {:<30}{:>9}{:>8}", "rule", "removed", "share")?;
        }
        for (rule, &count) in &self.removed {
            let percent = 100.0 * ratio(count as f64, self.videos as f64);
            write!(f, "\n  {rule:<30}{count:>9}{percent:>7.1}%")?;
        }
        if self.unmatched_cues > 0 {
            write!(f, "\n  {} dropped for not matching the picture", counted(self.unmatched_cues, "cue"))?;
        }
        write!(f, "\n  masked: {} e-mail, {} phone", self.masked_emails, self.masked_phones)
    }
}

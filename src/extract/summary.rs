//! The closing account of an extraction.

use std::collections::BTreeMap;
use std::fmt;

use indicatif::HumanCount;
use reelpack_dataset::store::Record;

use crate::media::Cause;
use crate::models::{STAND_IN_WARNING, sha1_verdict};
use crate::progress::counted;
use crate::supervisor::Usage;
use crate::worker::protocol::Engine;

/// Every video found is counted in one of `extracted`, `done_before`, `adopted`, `failed`,
/// `removed`, `other_parts` and `pending`.
#[derive(Debug, Default)]
pub struct Summary {
    pub extracted: usize,
    /// Of `extracted`, those whose file took the place of another video.
    pub replaced: usize,
    pub done_before: usize,
    /// Of all with features, those that had another id before.
    pub renamed: usize,
    pub adopted: usize,
    pub failed: BTreeMap<Cause, usize>,
    /// Of `failed`, those that were not tried again.
    pub failed_before: usize,
    /// Those that `reelpack remove` keeps out.
    pub removed: usize,
    pub other_parts: usize,
    /// Videos that a survey found still to do.
    pub pending: usize,
    /// Videos with features in spite of decoding errors, or of being cut short.
    pub damaged: usize,
    pub decode_errors: u64,
    /// Files that are not videos.
    pub passed_over: usize,
    pub stand_in_weights: bool,
    /// As the manifest has it.
    pub sha1_matches: BTreeMap<String, bool>,
    /// `None` if there was nothing to extract.
    pub speed: Option<Speed>,
}

#[derive(Debug)]
pub struct Speed {
    pub engine: Engine,
    pub threads: usize,
    pub rows: usize,
    pub seconds: f64,
    pub usage: Usage,
}

impl Summary {
    pub fn failures(&self) -> usize {
        self.failed.values().sum()
    }

    pub fn with_features(&self) -> usize {
        self.extracted + self.done_before + self.adopted
    }

    pub(super) fn count_done_before(&mut self, made: &Record) {
        self.done_before += 1;
        self.count_damage(made);
    }

    pub(super) fn count_extracted(&mut self, made: &Record) {
        self.extracted += 1;
        self.replaced += usize::from(made.replaced);
        self.renamed += usize::from(made.renamed_from.is_some());
        self.count_damage(made);
    }

    fn count_damage(&mut self, made: &Record) {
        self.damaged += usize::from(made.is_damaged());
        self.decode_errors += u64::from(made.decode_errors);
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let counts = [
            (self.extracted, "extracted"),
            (self.done_before, "done before"),
            (self.adopted, "adopted"),
            (self.failures(), "failed"),
            (self.removed, "removed before"),
            (self.other_parts, "left to other parts"),
            (self.pending, "pending"),
        ];
        let parts = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|&(count, what)| format!("{} {what}", HumanCount(count as u64)));
        let total = counts.iter().map(|(count, _)| count).sum();
        match total {
            0 => f.write_str("extract: no videos")?,
            _ => write!(f, "extract: {}: {}", counted(total, "video"), parts.collect::<Vec<_>>().join(", "))?,
        }
        if self.replaced > 0 {
            write!(f, "\n  {} replaced by another file at the same path", counted(self.replaced, "video"))?;
        }
        if self.renamed > 0 {
            write!(f, "\n  {} renamed", counted(self.renamed, "video"))?;
        }
        for (cause, count) in &self.failed {
            write!(f, "\n  {count} failed: {cause}")?;
        }
        if self.failed_before > 0 {
            write!(
                f,
                "\n  {} of those failed before and have not changed; --retry-failed tries them again",
                self.failed_before
            )?;
        }
        if self.damaged > 0 {
            let errors = counted(self.decode_errors as usize, "decode error");
            write!(f, "\n  {} kept in spite of damage ({errors})", counted(self.damaged, "video"))?;
        }
        if self.passed_over > 0 {
            write!(
                f,
                "\n  {} passed over, for not having a video's extension",
                counted(self.passed_over, "other file")
            )?;
        }
        if let Some(speed) = self.speed.as_ref().filter(|speed| speed.rows > 0) {
            write!(f, "\n  {speed}")?;
        }
        for (file, matches) in &self.sha1_matches {
            write!(f, "\n  {}", sha1_verdict(file, *matches))?;
        }
        if self.stand_in_weights {
            write!(f, "\n  {STAND_IN_WARNING}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Speed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { engine, threads, rows, seconds, usage } = self;
        let rate = *rows as f64 / seconds;
        writeln!(
            f,
            "{} in {seconds:.1} s, {rate:.1} a second ({}, {})",
            counted(*rows, "row"),
            engine.description,
            counted(*threads, "thread")
        )?;
        let decoding = usage.decode_seconds / seconds / *threads as f64;
        let network = usage.network_seconds / seconds / engine.lanes as f64;
        let (limit, remedy) = match (decoding > network, engine.on_gpu) {
            (true, _) => ("decoding", "give it more cores, or smaller videos (360p loses little)"),
            (false, true) => ("the network", "add cards, or machines with --split"),
            (false, false) => ("the network", "use a GPU, more cores, or more machines with --split"),
        };
        write!(
            f,
            "  the limit was {limit} (decoding {:.0}% busy, network {:.0}%): {remedy}",
            decoding * 100.0,
            network * 100.0
        )
    }
}

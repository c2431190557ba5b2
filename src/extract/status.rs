//! How far a feature folder has come, over all the machines that write to it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use indicatif::{HumanCount, HumanDuration};
use reelpack_dataset::Features;
use reelpack_dataset::store::{History, SavedPlan, now};
use serde::Serialize;

use super::holdings::Holdings;
use crate::media::{Cause, Failure};
use crate::progress::counted;
use crate::{Error, Result};

/// The rate is taken over this many seconds before the latest record.
const RATE_WINDOW: f64 = 900.0;
const EXAMPLES: usize = 3;

#[derive(Debug, Default, Serialize)]
pub struct Status {
    /// The sum of `done`, `failed` and `pending`.
    pub total: usize,
    pub done: usize,
    pub failed: usize,
    /// Not yet attempted.
    pub pending: usize,
    /// Of `done`, those with decoding errors or cut short.
    pub damaged: usize,
    /// Feature files whose video is no longer planned; they stay in the dataset.
    pub without_video: usize,
    pub rows: u64,
    pub videos_per_second: Option<f64>,
    pub rows_per_second: Option<f64>,
    pub seconds_left: Option<f64>,
    pub seconds_since_last_record: Option<f64>,
    pub failures_by_cause: BTreeMap<Cause, usize>,
    pub failures: Vec<FailedVideo>,
}

#[derive(Debug, Serialize)]
pub struct FailedVideo {
    pub id: String,
    #[serde(flatten)]
    pub failure: Failure,
}

impl Status {
    /// `folder` is a feature folder, or the `--out` of a build.
    pub fn of(folder: &Path) -> Result<Self> {
        let features = Features::find(folder)?;
        if features.manifest().is_none() {
            return Err(Error::invalid(
                folder,
                "no extraction has begun here; give the --out of `reelpack extract` or `reelpack build`",
            ));
        }
        let (planned, holdings) = rayon::join(|| SavedPlan(&features).keys(), || Holdings::read(&features));
        let holdings = holdings?;
        let mut planned = planned?;
        planned.retain(|&key| !holdings.removed.has(key));
        let mut status = Self { without_video: holdings.file_count(), ..Self::default() };
        for &key in &planned {
            let has_file = holdings.has_file(key);
            status.without_video -= usize::from(has_file);
            match holdings.records.get(key) {
                Some(History { failed: Some(failed), .. }) if let Some(failure) = failed.failure.as_deref() => {
                    *status.failures_by_cause.entry(failure.cause).or_default() += 1;
                    status.failures.push(FailedVideo { id: failed.id.to_string(), failure: failure.clone() });
                }
                Some(History { made: Some(made), .. }) if has_file => {
                    status.done += 1;
                    status.rows += u64::from(made.rows);
                    status.damaged += usize::from(made.is_damaged());
                }
                _ => status.pending += 1,
            }
        }
        status.failures.sort_by(|a, b| a.id.cmp(&b.id));
        status.failed = status.failures.len();
        status.total = planned.len();
        status.estimate(&holdings);
        Ok(status)
    }

    fn estimate(&mut self, holdings: &Holdings) {
        let worked =
            || holdings.records.iter().filter_map(|(_, history)| history.latest()).filter(|entry| !entry.adopted);
        let Some(latest) = worked().map(|entry| entry.time).reduce(f64::max) else { return };
        self.seconds_since_last_record = Some((now() - latest).max(0.0));
        let recent = || worked().filter(|entry| entry.time > latest - RATE_WINDOW);
        let first = recent().min_by(|a, b| a.time.total_cmp(&b.time)).expect("the latest is recent");
        if latest > first.time {
            // The first one's work was done before the span began.
            let rate = (recent().count() - 1) as f64 / (latest - first.time);
            let rows: u64 = recent().map(|entry| u64::from(entry.rows)).sum();
            self.rows_per_second = Some((rows - u64::from(first.rows)) as f64 / (latest - first.time));
            self.videos_per_second = Some(rate);
            self.seconds_left = Some(self.pending as f64 / rate);
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [done, failed, pending] = [self.done, self.failed, self.pending].map(|count| HumanCount(count as u64));
        let percent = 100 * (self.total - self.pending) / self.total.max(1);
        write!(
            f,
            "{}: {done} done, {failed} failed, {pending} pending ({percent}% attempted)",
            counted(self.total, "video")
        )?;
        write!(
            f,
            "\n{}; {} kept in spite of damage",
            counted(self.rows as usize, "row"),
            counted(self.damaged, "video")
        )?;
        if self.without_video > 0 {
            write!(f, "\n{} of videos that the latest run was not given", counted(self.without_video, "feature file"))?;
        }
        let time = |seconds: f64| HumanDuration(Duration::try_from_secs_f64(seconds).unwrap_or_default());
        if let (Some(videos), Some(rows), Some(left)) =
            (self.videos_per_second, self.rows_per_second, self.seconds_left)
        {
            write!(
                f,
                "\nrate: {:.0} videos an hour, {rows:.1} rows a second; time left: {}",
                videos * 3600.0,
                time(left)
            )?;
        }
        if let Some(idle) = self.seconds_since_last_record {
            write!(f, "\nlast record: {} ago", time(idle))?;
        }
        for (cause, count) in &self.failures_by_cause {
            write!(f, "\n{count} failed: {cause}")?;
            for video in self.failures.iter().filter(|video| video.failure.cause == *cause).take(EXAMPLES) {
                write!(f, "\n  {}: {}", video.id, video.failure.detail)?;
            }
        }
        Ok(())
    }
}

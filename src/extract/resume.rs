//! Decides what is left to do for each planned video.

use std::fs::File;
use std::path::Path;

use rayon::prelude::*;
use reelpack_dataset::Features;

use super::folder::Settings;
use super::records::{Entry, Records};
use super::store::Store;
use super::{Options, Run, adopt};
use crate::media::Cause;
use crate::plan::{Key, Part, Plan, Video};
use crate::worker::protocol::Precision;
use crate::{Result, stop};
use reelpack_dataset::Stamp;

/// What a feature folder holds.
pub struct Holdings {
    pub records: Records,
    /// Sorted.
    files: Vec<Key>,
}

impl Holdings {
    pub fn read(features: &Path) -> Result<Self> {
        // Files first: one that another machine adds meanwhile already has its record.
        let mut files = Vec::new();
        Features::open(features)?.for_each_id(|id| files.push(Key::of(id)))?;
        files.sort_unstable();
        Ok(Self { records: Records::read(features)?, files })
    }

    pub fn file_count(&self) -> usize {
        self.files.len()
    }

    pub fn has_file(&self, key: Key) -> bool {
        self.files.binary_search(&key).is_ok()
    }
}

/// Accounts in `store` for the videos that need no worker, and returns the others.
pub fn remaining<'a>(
    run: &Run,
    plan: &'a Plan,
    holdings: &Holdings,
    settings: &Settings,
    store: &Store,
) -> Result<Vec<(&'a Video, Stamp)>> {
    let part = run.options.split.unwrap_or(Part::WHOLE);
    let is_ours = |id: &str| {
        let holds = part.holds(id.as_bytes());
        if !holds {
            store.count(|summary| summary.other_parts += 1);
        }
        holds
    };
    for rejected in plan.rejected.iter().filter(|rejected| is_ours(&rejected.id)) {
        store.fail(&rejected.id, &rejected.path, Stamp::default(), rejected.failure.clone())?;
    }
    let settle = |video: &'a Video| {
        stop::check()?;
        let (id, key, path) = (video.id(), Key::of(video.id()), video.path());
        let stamp = match Stamp::of(&path) {
            Ok(stamp) => stamp,
            Err(error) => {
                return store.fail(id, &path, Stamp::default(), Cause::Unreadable.because(error)).map(|()| None);
            }
        };
        match holdings.records.get(key) {
            Some(entry) if entry.stamp != stamp || wants_redoing(entry, run.options, &path) => {
                return Ok(Some((video, stamp)));
            }
            Some(Entry { failure: Some(failure), .. }) => {
                store.count(|summary| summary.failed_before += 1);
                store.fail(id, &path, stamp, failure.1.clone())?;
            }
            Some(entry) if holdings.has_file(key) => store.count(|summary| {
                summary.done_before += 1;
                summary.count_damage(entry.decode_errors, entry.kept_truncated);
            }),
            None if holdings.has_file(key)
                && let Some(rows) = adopt::whole_rows(&store.features.file(id), settings) =>
            {
                store.adopt(video, stamp, rows)?
            }
            _ => return Ok(Some((video, stamp))),
        }
        Ok(None)
    };
    plan.videos.par_iter().filter(|video| is_ours(video.id())).map(settle).filter_map(Result::transpose).collect()
}

/// Whether these options ask for more than an unchanged video's record has.
fn wants_redoing(entry: &Entry, options: &Options, video: &Path) -> bool {
    match entry.failure.as_ref().map(|failure| failure.1.cause) {
        None => entry.fast && options.precision == Precision::Exact,
        // Permissions and mounts get mended without the file changing.
        Some(Cause::Unreadable) if options.retry_failed || File::open(video).is_ok() => true,
        Some(cause) => options.retry_failed || (cause == Cause::Truncated && options.keep_truncated),
    }
}

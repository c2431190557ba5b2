//! Decides what to do with each planned video, and changes nothing.
//!
//! A video is known by its content as well as its name. A file is read only where its size and time leave doubt.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::OnceLock;

use reelpack_dataset::npy::Npy;
use reelpack_dataset::store::{Cause, Content, Failure, FeaturesManifest, Record};
use reelpack_dataset::{Features, SharedFile, Stamp, Xxh3, is_same_file};

use super::holdings::Holdings;
use super::{Mode, Options};
use crate::sources::{Plan, VideoFile};
use crate::storage;
use crate::worker::protocol::Precision;

pub enum Action<'a> {
    /// Its rows are there.
    Keep(&'a Record),
    /// They are there, but the record is out of date: the file has been moved, touched or put back.
    Confirm(&'a Record),
    /// They are there without a record, so many of them.
    Adopt {
        rows: usize,
    },
    /// They are there under the id that it had.
    Rename(&'a Record),
    Extract(Occasion<'a>),
    Fail(Failure),
    /// It has failed before, and not changed.
    StillFailed(&'a Failure),
    /// It has been removed from the dataset, under this id or, with its `content`, under another.
    Skip {
        content: Option<Content>,
    },
}

/// What extracting a video means for the rows that are there.
#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    Plain,
    /// They are, or may be, those of another video that had its path.
    Replacement,
    /// It has the size and time of a video that is gone and was never hashed. Their rows will tell.
    MayBeRenamed(&'a Record),
    /// It is that video, whose rows will not do.
    Renamed(&'a Record),
}

pub struct Decision<'a> {
    pub video: &'a VideoFile,
    pub stamp: Stamp,
    pub action: Action<'a>,
    /// Set if the video has just been looked at for this.
    pub hdr: Option<bool>,
}

pub struct Decider<'a> {
    features: &'a Features,
    manifest: &'a FeaturesManifest,
    plan: &'a Plan,
    holdings: &'a Holdings,
    options: &'a Options,
    mode: Mode,
    /// The videos that have rows and are not planned, by their size. Any may have been renamed.
    unplanned: OnceLock<HashMap<u64, Vec<&'a Record>>>,
}

/// A planned file, which is hashed at most once.
struct Candidate<'a> {
    path: &'a Path,
    stamp: Stamp,
    xxh3: OnceCell<Result<Xxh3, Failure>>,
}

impl Candidate<'_> {
    fn xxh3(&self) -> Result<Xxh3, Failure> {
        let unreadable = |error| Cause::Unreadable.because(crate::Error::from(error).without_path());
        self.xxh3.get_or_init(|| Xxh3::of_file(self.path).map_err(unreadable)).clone()
    }

    /// Whether it holds what the record's video held; `None` if there is no telling.
    fn is(&self, record: &Record) -> Result<Option<bool>, Failure> {
        if self.stamp.bytes != record.bytes {
            return Ok(Some(false));
        }
        let theirs = record.xxh3.or_else(|| Xxh3::of_file(record.video_at_hand()?).ok());
        theirs.map(|theirs| Ok(self.xxh3()? == theirs)).transpose()
    }

    /// Whether it lies where the record's video lay, in any container, as far as is known.
    fn has_place_of(&self, record: &Record) -> bool {
        let ours = self.path.to_string_lossy();
        record.path().is_none_or(|theirs| theirs.with_extension("") == Path::new(&*ours).with_extension(""))
    }
}

impl<'a> Decider<'a> {
    pub fn new(
        features: &'a Features,
        manifest: &'a FeaturesManifest,
        plan: &'a Plan,
        holdings: &'a Holdings,
        options: &'a Options,
        mode: Mode,
    ) -> Self {
        Self { features, manifest, plan, holdings, options, mode, unplanned: OnceLock::new() }
    }

    pub fn decide(&self, video: &'a VideoFile) -> Decision<'a> {
        let path = video.path();
        let (stamp, action) = match Stamp::of(&path) {
            _ if self.holdings.removed.has(video.key()) => (Stamp::default(), Action::Skip { content: None }),
            Err(error) => (Stamp::default(), Action::Fail(Cause::Unreadable.because(error))),
            Ok(stamp) => {
                let file = Candidate { path: &path, stamp, xxh3: OnceCell::new() };
                (stamp, self.action(video, &file).unwrap_or_else(Action::Fail))
            }
        };
        Decision { video, stamp, action, hdr: None }
    }

    fn action(&self, video: &VideoFile, file: &Candidate) -> Result<Action<'a>, Failure> {
        let key = video.key();
        let history = self.holdings.records.get(key);
        let failed = history.and_then(|history| history.failed.as_deref());
        if let Some(failure) = failed.filter(|failed| failed.stamp() == file.stamp).and_then(|it| it.failure.as_deref())
            && !self.wants_retrying(failure, file.path)
        {
            return Ok(Action::StillFailed(failure));
        }
        match (self.holdings.has_file(key), self.holdings.records.made(key)) {
            (true, Some(made)) => self.compare(video, file, made, failed.is_some()),
            (true, None) => Ok(self.adopt_or_replace(video, file)),
            (false, _) => self.look_for_other_id(file),
        }
    }

    fn wants_retrying(&self, failure: &Failure, video: &Path) -> bool {
        match failure.cause {
            _ if self.options.retry_failed => true,
            // None of these three is the file's own fault, so they get mended without it changing.
            Cause::IdClash => true,
            Cause::Unreadable => SharedFile::open(video).is_ok(),
            Cause::OutOfMemory => self.mode == Mode::Extract,
            Cause::Truncated => self.options.keep_truncated,
            _ => false,
        }
    }

    /// For a video whose id has rows.
    fn compare(
        &self,
        video: &VideoFile,
        file: &Candidate,
        made: &'a Record,
        has_failed_since: bool,
    ) -> Result<Action<'a>, Failure> {
        let is_at_its_path = made.path.as_deref() == Some(&*file.path.to_string_lossy());
        let is_untouched = file.stamp == made.stamp();
        let original = if is_at_its_path { None } else { made.video_at_hand() };
        let is_same = match original {
            // It is where it was, or has been moved or mounted elsewhere.
            None if is_untouched => Some(true),
            Some(original) if is_same_file(original, file.path) => Some(true),
            _ => file.is(made)?,
        };
        // A remote copy takes the original's place in the record, or else every run would fetch it to compare.
        let is_recorded = (is_at_its_path && is_untouched) || (original.is_some() && !storage::is_remote(file.path));
        Ok(match is_same {
            None => Action::Extract(Occasion::Plain),
            Some(true) if made.fast && self.options.precision == Precision::Exact => Action::Extract(Occasion::Plain),
            Some(true) if is_recorded && !has_failed_since => Action::Keep(made),
            Some(true) => Action::Confirm(made),
            Some(false) if file.has_place_of(made) && original.is_none() => Action::Extract(Occasion::Replacement),
            Some(false) => Action::Fail(Cause::IdClash.because(format_args!(
                "the id {:?} belongs to another video, {} (to replace that, delete {})",
                video.id(),
                made.path.as_deref().unwrap_or_default(),
                self.features.file(video.id()).display()
            ))),
        })
    }

    /// For a video whose id has a feature file of unknown origin.
    fn adopt_or_replace(&self, video: &VideoFile, file: &Candidate) -> Action<'a> {
        let path = self.features.file(video.id());
        let Some(rows) = whole_rows(&path, self.manifest) else { return Action::Extract(Occasion::Plain) };
        // A copy can be given any time of change, but not an earlier time of arrival.
        let is_older_than_rows = fs::metadata(file.path)
            .ok()
            .zip(fs::metadata(&path).ok())
            .is_some_and(|(video, rows)| [video.ctime(), video.ctime_nsec()] <= [rows.mtime(), rows.mtime_nsec()]);
        if self.manifest.adopted || is_older_than_rows {
            Action::Adopt { rows }
        } else {
            Action::Extract(Occasion::Replacement)
        }
    }

    /// For a video whose id has no rows.
    fn look_for_other_id(&self, file: &Candidate) -> Result<Action<'a>, Failure> {
        for &removed in self.holdings.removed.of_size(file.stamp.bytes) {
            if removed.xxh3 == Some(file.xxh3()?) {
                return Ok(Action::Skip { content: Some(removed) });
            }
        }
        let mut occasion = Occasion::Plain;
        let of_its_size = self.unplanned().get(&file.stamp.bytes).into_iter().flatten();
        for &earlier in of_its_size.filter(|earlier| self.may_have_moved(earlier, file)) {
            let wants_exact = earlier.fast && self.options.precision == Precision::Exact;
            match file.is(earlier)? {
                Some(true) if !wants_exact => return Ok(Action::Rename(earlier)),
                Some(false) => {}
                _ => occasion = Occasion::MayBeRenamed(earlier),
            }
        }
        Ok(Action::Extract(occasion))
    }

    /// A video that lay elsewhere and has been deleted has not moved just because a copy of it turns up.
    fn may_have_moved(&self, earlier: &Record, file: &Candidate) -> bool {
        let has_kept_its_time = earlier.stamp() == file.stamp;
        match earlier.path() {
            None => has_kept_its_time,
            Some(path) if path == file.path => true,
            Some(path) => (has_kept_its_time || self.plan.covers(path)) && storage::is_gone(path),
        }
    }

    fn unplanned(&self) -> &HashMap<u64, Vec<&'a Record>> {
        self.unplanned.get_or_init(|| {
            let mut by_size = HashMap::<_, Vec<_>>::new();
            for (key, history) in self.holdings.records.iter() {
                let Some(made) = history.made.as_deref() else { continue };
                let is_planned = self.plan.video(&made.id).is_some() || self.plan.rejected_file(&made.id).is_some();
                if !is_planned && self.holdings.has_file(key) && !self.holdings.removed.has(key) {
                    by_size.entry(made.bytes).or_default().push(made);
                }
            }
            by_size
        })
    }
}

/// The rows of a feature file that has no record, if it is whole and fits the folder.
pub fn whole_rows(path: &Path, manifest: &FeaturesManifest) -> Option<usize> {
    let file = Npy::open(path).ok()?;
    (file.row_type == manifest.settings.row_type() && file.rows > 0).then_some(file.rows)
}

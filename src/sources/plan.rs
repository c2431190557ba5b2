//! Which videos a run is given, and what each is called. The plan is made afresh on every run.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use reelpack_dataset::id::{self, Naming, VIDEO_EXTENSIONS};
use reelpack_dataset::store::{Cause, Failure};
use reelpack_dataset::{Key, SharedFile};
use reelpack_runtime::scan::{DamagedArchive, Found, UnreadableFolder, scan};

use super::{Alias, Identity};
use crate::{Result, storage};

/// Namesakes that the message about an id clash names.
const NAMED_IN_A_CLASH: usize = 8;
/// What is compared of a member and a file that have one name and size.
const COMPARED_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug)]
pub struct VideoFile {
    pub(super) found: Found,
    /// `None` where it is the file's stem, which saves memory.
    id: Option<Box<str>>,
}

impl VideoFile {
    fn new(found: Found, naming: Naming) -> Self {
        let stem = String::from_utf8_lossy(found.stem());
        let id = found.id_beside(&stem, naming);
        let id = (id.as_bytes() != found.stem()).then(|| id.into());
        Self { found, id }
    }

    pub fn id(&self) -> &str {
        self.id.as_deref().unwrap_or_else(|| str::from_utf8(self.found.stem()).expect("any other stem gets an id"))
    }

    pub fn key(&self) -> Key {
        Key::of(self.id())
    }

    pub fn path(&self) -> PathBuf {
        self.found.path()
    }

    /// Its path from the place that was named.
    pub fn source(&self) -> Box<str> {
        self.found.relative_path().to_string_lossy().into()
    }

    /// Gives it the id that a feature folder has for it, such as the same in another Unicode normalisation.
    pub(crate) fn respell(&mut self, id: &str) {
        self.id = Some(id.into());
    }

    pub(super) fn normalized_id(&self) -> Cow<'_, str> {
        id::normalized(self.id())
    }
}

/// Files, a folder or a part of an archive that cannot be given to the decoder.
pub struct Rejected {
    pub id: String,
    pub path: PathBuf,
    /// `None` for a folder or an archive.
    pub source: Option<Box<str>>,
    pub failure: Failure,
}

#[derive(Default)]
pub struct Plan {
    /// Sorted by id. Each has an id of its own, which can name a file.
    pub videos: Vec<VideoFile>,
    /// Sorted by id.
    pub rejected: Vec<Rejected>,
    /// Files that are not videos, by their extension.
    pub passed_over: usize,
    /// As they were named.
    pub places: Vec<PathBuf>,
    /// The videos that have another id than their names give.
    pub aliases: Vec<Alias>,
    /// The places, as the paths of their videos start.
    roots: Vec<PathBuf>,
}

impl Plan {
    pub fn new(videos: &[PathBuf], naming: Naming) -> Result<Self> {
        let places = super::places(videos)?;
        let listing = scan(&places, VIDEO_EXTENSIONS)?;
        let mut videos: Vec<VideoFile> =
            listing.files.into_par_iter().map(|file| VideoFile::new(file, naming)).collect();
        if !videos.is_sorted_by_key(VideoFile::normalized_id) {
            videos.par_sort_by(|a, b| a.normalized_id().cmp(&b.normalized_id()));
        }

        let mut rejected = Vec::new();
        let mut is_kept = Vec::with_capacity(videos.len());
        for namesakes in videos.chunk_by(|a, b| a.normalized_id() == b.normalized_id()) {
            let failure = objection(namesakes);
            is_kept.extend((0..namesakes.len()).map(|index| index == 0 && failure.is_none()));
            if let Some(failure) = failure {
                let first = &namesakes[0];
                let source = Some(first.source());
                rejected.push(Rejected { id: first.id().to_owned(), path: first.path(), source, failure });
            }
        }
        let mut is_kept = is_kept.into_iter();
        videos.retain(|_| is_kept.next() == Some(true));

        for UnreadableFolder { path, error } in listing.unreadable_folders {
            let failure = Cause::Unreadable.because(format_args!("the folder cannot be listed ({error})"));
            rejected.push(Rejected { id: path.display().to_string(), path, source: None, failure });
        }
        for DamagedArchive { path, damage } in listing.damaged_archives {
            let failure = Cause::DamagedArchive.because(damage);
            rejected.push(Rejected { id: path.display().to_string(), path, source: None, failure });
        }
        rejected.sort_by(|a, b| id::normalized(&a.id).cmp(&id::normalized(&b.id)));
        let roots =
            places.iter().filter_map(|place| storage::canonical(place, storage::kind_of(place).ok()?).ok()).collect();
        Ok(Self { videos, rejected, passed_over: listing.passed_over, places, aliases: Vec::new(), roots })
    }

    /// The same, where it is a mistake if there are none.
    pub fn of_some(videos: &[PathBuf], naming: Naming) -> Result<Self> {
        let plan = Self::new(videos, naming)?;
        match plan.places.first().filter(|_| plan.is_empty()) {
            Some(place) => {
                let problem =
                    format!("has no file with a video's extension ({} others); check the path", plan.passed_over);
                Err(crate::Error::invalid(place, problem))
            }
            None => Ok(plan),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.videos.is_empty() && self.rejected.is_empty()
    }

    pub fn video(&self, id: &str) -> Option<&VideoFile> {
        let id = id::normalized(id);
        let at = self.videos.binary_search_by(|video| video.normalized_id().cmp(&id)).ok()?;
        Some(&self.videos[at])
    }

    pub fn rejected_file(&self, id: &str) -> Option<&Rejected> {
        let id = id::normalized(id);
        let at = self.rejected.binary_search_by(|rejected| id::normalized(&rejected.id).cmp(&id)).ok()?;
        Some(&self.rejected[at])
    }

    /// Whether a file at this path would have been found.
    pub fn covers(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| path.starts_with(root))
    }
}

/// Why files with the same id cannot be planned as one video.
fn objection(namesakes: &[VideoFile]) -> Option<Failure> {
    let id = namesakes[0].id();
    if str::from_utf8(namesakes[0].found.stem()).is_err() {
        return Some(Cause::BadName.because("its name is not UTF-8"));
    }
    if let Some(problem) = id::problem(id) {
        return Some(Cause::BadName.because(format_args!("its id {id:?} {problem}")));
    }
    let first = &namesakes[0];
    let is_link = |other: &VideoFile| Identity::of(&other.path()) == Identity::of(&first.path());
    if namesakes[1..].iter().all(|other| is_link(other) || is_unpacked_as(other, first)) {
        return None;
    }
    let others = namesakes[1..].iter().take(NAMED_IN_A_CLASH).map(|file| file.path().display().to_string());
    let others = others.collect::<Vec<_>>().join(", ");
    Some(Cause::IdClash.because(format_args!("it shares the id {id:?} with {others}")))
}

/// An archive often stays beside the folder that it was unpacked to.
fn is_unpacked_as(member: &VideoFile, file: &VideoFile) -> bool {
    let size_and_start = |video: &VideoFile| {
        let file = SharedFile::open(&video.path()).ok()?;
        Some((file.bytes(), file.read_at(0, file.bytes().min(COMPARED_BYTES) as usize).ok()?))
    };
    let could_be = member.found.is_in_archive() && !file.found.is_in_archive();
    could_be && size_and_start(member).is_some_and(|ours| Some(ours) == size_and_start(file))
}

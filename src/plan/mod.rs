//! Which videos there are, and what each is called. The plan is made afresh on every run.

mod part;
mod saved;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use reelpack_dataset::id::problem as id_problem;
pub(crate) use reelpack_dataset::id::{Key, VIDEO_EXTENSIONS as EXTENSIONS, without_video_extension};
pub(crate) use reelpack_runtime::scan;

pub use part::Part;
pub use saved::{saved_keys, saved_paths};
use scan::{Found, UnreadableFolder};

use crate::Result;
use crate::media::{Cause, Failure};

/// A video whose id is its own and can name a file.
#[derive(Clone, Debug)]
pub struct Video(Found);

impl Video {
    pub fn id(&self) -> &str {
        str::from_utf8(self.0.stem()).expect("checked when planned")
    }

    pub fn path(&self) -> PathBuf {
        self.0.path()
    }
}

/// Files, or a folder, that cannot be given to the decoder.
pub struct Rejected {
    pub id: String,
    pub path: PathBuf,
    pub failure: Failure,
}

pub struct Plan {
    /// Sorted by id.
    pub videos: Vec<Video>,
    pub rejected: Vec<Rejected>,
    /// Files that are not videos, by their extension.
    pub passed_over: usize,
}

impl Plan {
    pub fn new(folders: &[PathBuf]) -> Result<Self> {
        let listing = scan::scan(&roots(folders), EXTENSIONS)?;
        let (mut rejected, mut keep) = (Vec::new(), Vec::with_capacity(listing.files.len()));
        for namesakes in listing.files.chunk_by(|a, b| a.stem() == b.stem()) {
            let failure = objection(namesakes);
            keep.extend((0..namesakes.len()).map(|index| index == 0 && failure.is_none()));
            let id = || String::from_utf8_lossy(namesakes[0].stem()).into_owned();
            rejected.extend(failure.map(|failure| Rejected { id: id(), path: namesakes[0].path(), failure }));
        }
        rejected.extend(listing.unreadable_folders.into_iter().map(|UnreadableFolder { path, error }| {
            let failure = Cause::Unreadable.because(format_args!("the folder cannot be listed ({error})"));
            Rejected { id: path.display().to_string(), path, failure }
        }));
        let mut keep = keep.into_iter();
        let videos = listing.files.into_iter().filter(|_| keep.next() == Some(true)).map(Video).collect();
        Ok(Self { videos, rejected, passed_over: listing.passed_over })
    }
}

/// Each of `folders` may be a comma-separated list, unless it exists under that very name.
pub(crate) fn roots(folders: &[PathBuf]) -> Vec<PathBuf> {
    let split = |path: &PathBuf| match path.to_str() {
        Some(list) if !path.exists() => {
            list.split(',').map(str::trim).filter(|part| !part.is_empty()).map(PathBuf::from).collect()
        }
        _ => vec![path.clone()],
    };
    folders.iter().flat_map(split).collect()
}

/// Why files with the same stem cannot be planned as one video.
fn objection(namesakes: &[Found]) -> Option<Failure> {
    let Ok(id) = str::from_utf8(namesakes[0].stem()) else {
        return Some(Cause::BadName.because("its name is not UTF-8"));
    };
    if let Some(problem) = id_problem(id) {
        return Some(Cause::BadName.because(format_args!("its id {id:?} {problem}")));
    }
    // Links to one file are no clash.
    let identity = |file: &Found| fs::metadata(file.path()).ok().map(|metadata| (metadata.dev(), metadata.ino()));
    namesakes.windows(2).any(|pair| identity(&pair[0]) != identity(&pair[1])).then(|| {
        let others: Vec<_> = namesakes[1..].iter().take(8).map(|file| file.path().display().to_string()).collect();
        Cause::IdClash.because(format_args!("it shares the id {id:?} with {}", others.join(", ")))
    })
}

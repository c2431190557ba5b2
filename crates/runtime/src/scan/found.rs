//! A file that a scan has found, and the id that a video of its name has.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use reelpack_dataset::Key;
use reelpack_dataset::id::{Naming, VIDEO_EXTENSIONS};

use super::{has_extension, last_dot};
use crate::storage::{Kind, has_archive_name};

/// A file's path, in little memory: there may be millions.
#[derive(Clone, Debug)]
pub struct Found {
    folder: Arc<Folder>,
    name: Box<OsStr>,
    /// The bytes of the name that are its stem.
    pub(super) stem_len: u16,
}

#[derive(Debug)]
pub(super) struct Folder {
    /// Absolute, and without links unless it holds a file that was named.
    pub path: PathBuf,
    /// From the folder that was named, as the user sees it: through links.
    pub relative: PathBuf,
    pub kind: Kind,
    /// Those of the whole scan, once it has ended.
    pub repeats: Arc<OnceLock<Repeats>>,
}

/// The stems that videos in several archives have, each with the number of folders that tells those apart.
#[derive(Debug)]
pub(super) struct Repeats(HashMap<Key, usize>);

impl Found {
    pub(super) fn new(folder: Arc<Folder>, name: &OsStr) -> Self {
        let stem_len = last_dot(name.as_bytes()).unwrap_or(name.len()) as u16;
        Self { folder, name: name.into(), stem_len }
    }

    /// [`Self::path`] less the name.
    pub fn folder(&self) -> &Path {
        &self.folder.path
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path.join(&*self.name)
    }

    /// From the folder that was named, through any links. Of a file that was named, only the name.
    pub fn relative_path(&self) -> PathBuf {
        self.folder.relative.join(&*self.name)
    }

    /// [`Self::relative_path`] less the name.
    pub fn relative_folder(&self) -> &Path {
        &self.folder.relative
    }

    pub fn name(&self) -> &OsStr {
        &self.name
    }

    /// The name less its last extension, and less the `.f137` of a download that yt-dlp never merged.
    pub fn stem(&self) -> &[u8] {
        &self.name.as_bytes()[..self.stem_len.into()]
    }

    pub fn is_video(&self) -> bool {
        has_extension(&self.name, VIDEO_EXTENSIONS)
    }

    pub fn is_in_archive(&self) -> bool {
        self.folder.is_in_archive()
    }

    /// The id of a video that has this `stem`, in the same folder. Folder names that are not UTF-8 are garbled.
    pub fn id_beside<'a>(&self, stem: &'a str, naming: Naming) -> Cow<'a, str> {
        let folder = self.relative_folder();
        if naming == Naming::Name && self.is_in_archive() {
            let depth = self.folder.repeats.get().and_then(|Repeats(depths)| depths.get(&Key::of(stem)));
            return depth.map_or(stem.into(), |&depth| self.id_with_folders(stem, depth).into());
        }
        if naming == Naming::Name || folder.as_os_str().is_empty() {
            return stem.into();
        }
        naming.id(&format!("{}/{stem}", folder.display())).into_owned().into()
    }

    /// The ids that a member of an archive may have, shortest first: `KEY`, `SHARD__KEY`, `FOLDER__SHARD__KEY`.
    pub fn possible_ids(&self) -> impl Iterator<Item = String> {
        let stem = String::from_utf8_lossy(self.stem());
        (0..self.folder().iter().count()).map(move |depth| self.id_with_folders(&stem, depth))
    }

    fn id_with_folders(&self, stem: &str, depth: usize) -> String {
        let mut path = stem.to_owned();
        for name in self.folder().ancestors().take(depth).filter_map(Path::file_name).map(Path::new) {
            let name = name.file_stem().filter(|_| has_archive_name(name)).unwrap_or(name.as_os_str());
            path = format!("{}/{path}", name.display());
        }
        Naming::Path.id(&path).into_owned()
    }

    /// Among namesakes, members of archives come last.
    pub(super) fn by_stem_then_path(&self, other: &Self) -> Ordering {
        self.stem().cmp(other.stem()).then_with(|| match (self.is_in_archive(), other.is_in_archive()) {
            (false, false) => self.path_parts().cmp(other.path_parts()),
            // Every shard may have the same keys, and bytes compare quickly.
            (true, true) => (self.folder().as_os_str(), self.name()).cmp(&(other.folder().as_os_str(), other.name())),
            (ours, theirs) => ours.cmp(&theirs),
        })
    }

    fn path_parts(&self) -> impl Iterator<Item = &OsStr> {
        self.folder.path.iter().chain([self.name()])
    }
}

impl Folder {
    pub fn is_in_archive(&self) -> bool {
        matches!(self.kind, Kind::Archive | Kind::InArchive)
    }

    pub fn below(&self, name: &OsStr, kind: Kind) -> Self {
        Self { path: self.path.join(name), relative: self.relative.join(name), kind, repeats: self.repeats.clone() }
    }
}

impl Repeats {
    /// `files` are sorted by [`Found::by_stem_then_path`].
    pub fn among(files: &[Found]) -> Self {
        let repeat = |namesakes: &[Found]| {
            let mut videos: Vec<&Found> =
                namesakes.iter().filter(|file| file.is_in_archive() && file.is_video()).collect();
            videos.dedup_by_key(|video| Arc::as_ptr(&video.folder));
            let deepest = videos.get(1)?.folder().iter().count();
            let tells_apart = |&depth: &usize| {
                let mut seen = HashSet::new();
                videos.iter().all(|video| seen.insert(video.id_with_folders("", depth)))
            };
            Some((Key::of(&String::from_utf8_lossy(videos[0].stem())), (1..deepest).find(tells_apart)?))
        };
        Self(files.par_chunk_by(|a, b| a.stem() == b.stem()).filter_map(repeat).collect())
    }
}

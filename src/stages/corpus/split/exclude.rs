//! Keeps benchmarks' videos out of a dataset.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use reelpack_dataset::id::{Naming, normalized};
use reelpack_dataset::store::{Sources, Video};

use crate::id_list::{self, Entry, bracketed, youtube_id};
use crate::progress::counted;
use crate::{Result, storage};

/// The `--exclude` lists that one run is given.
pub struct Lists(Vec<List>);

struct List {
    path: PathBuf,
    entries: Vec<Entry>,
}

impl Lists {
    pub fn read(paths: &[PathBuf], naming: Naming) -> Result<Self> {
        let read = |path: &PathBuf| Ok(List { path: path.clone(), entries: id_list::read(path, naming)? });
        paths.iter().filter(|path| !is_folder(path)).map(read).collect::<Result<_>>().map(Self)
    }

    pub fn ids(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|list| &list.entries).flat_map(Entry::names).cloned()
    }

    /// A line for each list. One that matches nothing is most likely in a form that was not understood.
    pub fn matches(&self, videos: &[Video]) -> Vec<String> {
        let names: HashSet<String> = videos.iter().filter(|_| !self.0.is_empty()).flat_map(names_of).collect();
        let line = |List { path, entries }: &List| {
            let matched = entries.iter().filter(|entry| entry.names().any(|id| names.contains(id))).count();
            let line = format!(
                "--exclude {}: {matched} of {} matched",
                Sources::name_of(path),
                counted(entries.len(), "video")
            );
            match matched {
                0 => format!("{line}; check that ids such as {:?} are the videos' names", entries[0].ids[0]),
                _ => line,
            }
        };
        self.0.iter().map(line).collect()
    }
}

/// The videos of a folder or an archive are kept out by their pictures, and not by their names.
pub fn is_folder(path: &Path) -> bool {
    storage::kind_of(path).is_ok_and(|kind| kind != storage::Kind::File)
}

pub fn is_excluded(video: &Video, excluded: &BTreeSet<String>) -> bool {
    !excluded.is_empty() && names_of(video).any(|name| excluded.contains(&name))
}

/// All that a list may call a video.
pub fn names_of(video: &Video) -> impl Iterator<Item = String> {
    let stem = video.source.as_deref().and_then(|source| Path::new(source).file_stem()?.to_str());
    let names = video.ids().chain(stem).flat_map(|name| [Some(name), bracketed(name), youtube_id(name)]);
    names.flatten().map(|name| normalized(name).into_owned())
}

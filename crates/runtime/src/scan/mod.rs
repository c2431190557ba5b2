//! Lists the files under some folders, in an order that depends on nothing but their names. An archive counts as a
//! folder, and so does a prefix in S3. Reelpack's own outputs are passed over, so that a dataset may lie among its videos.

mod contents;
mod exports;
mod found;
mod leftovers;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fs, io, mem};

use rayon::prelude::*;

use contents::Contents;
pub use exports::{MARK as EXPORT_MARK, export_mark};
pub use found::Found;
use found::{Folder, Repeats};
pub use leftovers::is_download_part;

use crate::storage::{self, Kind};
use crate::{Error, IoContext, Result, stop};

const COMPRESSED_TARS: [&str; 5] = [".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst"];

#[derive(Default)]
pub struct Listing {
    /// Sorted by stem, then by path.
    pub files: Vec<Found>,
    /// Files with other extensions, and what downloads left behind.
    pub passed_over: usize,
    pub unreadable_folders: Vec<UnreadableFolder>,
    pub damaged_archives: Vec<DamagedArchive>,
}

pub struct UnreadableFolder {
    pub path: PathBuf,
    pub error: io::Error,
}

/// What is left of it has been listed.
pub struct DamagedArchive {
    pub path: PathBuf,
    pub damage: String,
}

impl Listing {
    fn add(&mut self, mut other: Self) {
        // One folder may hold nearly all files, which are then not copied.
        if self.files.len() < other.files.len() {
            mem::swap(&mut self.files, &mut other.files);
        }
        self.files.extend(other.files);
        self.passed_over += other.passed_over;
        self.unreadable_folders.extend(other.unreadable_folders);
        self.damaged_archives.extend(other.damaged_archives);
    }
}

/// Finds the files with one of `extensions`, in any letter case, at any depth. A root may be a file.
///
/// Links are followed, and each folder is listed once: under the first root that reaches it, by the way that has
/// the fewest links. So a new link to a folder does not change the relative paths of its files.
pub fn scan(roots: &[PathBuf], extensions: &[&str]) -> Result<Listing> {
    storage::mount();
    let mut scanner =
        Scanner { extensions, visited: HashSet::new(), listing: Listing::default(), repeats: Arc::default() };
    let kinds = kinds_of(roots)?;
    storage::without_outage(|| scanner.add_roots(roots, kinds))?;

    let mut listing = scanner.listing;
    listing.files.par_sort_unstable_by(Found::by_stem_then_path);
    if listing.files.iter().any(Found::is_in_archive) {
        scanner.repeats.get_or_init(|| Repeats::among(&listing.files));
        listing.files.retain(|file| !file.is_in_archive() || has_extension(file.name(), extensions));
    }
    listing.files.shrink_to_fit();
    listing.unreadable_folders.sort_by(|a, b| a.path.cmp(&b.path));
    listing.damaged_archives.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(listing)
}

fn kinds_of(roots: &[PathBuf]) -> Result<Vec<Kind>> {
    let kind_of = |root: &PathBuf| {
        let kind = storage::kind_of(root);
        stop::check()?;
        Ok(kind.or_cannot("open", root)?)
    };
    // The first alone, so that a wrong setting is found out once.
    let Some((first, others)) = roots.split_first() else { return Ok(Vec::new()) };
    let first = kind_of(first)?;
    let others: Vec<Result<Kind>> = storage::patiently(|| others.par_iter().map(kind_of).collect());
    [Ok(first)].into_iter().chain(others).collect()
}

struct Scanner<'a> {
    extensions: &'a [&'a str],
    visited: HashSet<PathBuf>,
    listing: Listing,
    repeats: Arc<OnceLock<Repeats>>,
}

impl Scanner<'_> {
    fn add_roots(&mut self, roots: &[PathBuf], kinds: Vec<Kind>) -> Result<()> {
        let mut archives = Vec::new();
        for (root, kind) in roots.iter().zip(kinds) {
            match kind {
                Kind::File => self.add_file(root)?,
                Kind::Archive => archives.push(self.root(root, kind)?),
                Kind::Folder | Kind::InArchive => self.add_folders(vec![self.root(root, kind)?])?,
            }
        }
        // Together, since a pattern may name thousands.
        self.add_folders(archives)
    }

    fn root(&self, root: &Path, kind: Kind) -> Result<Folder> {
        if kind == Kind::Folder && !storage::is_remote(root) {
            fs::read_dir(root).or_cannot("list", root)?;
        }
        let path = storage::canonical(root, kind).or_cannot("open", root)?;
        // An archive is a file, whose name is part of its members' paths.
        let relative = path.file_name().filter(|_| kind == Kind::Archive).unwrap_or_default().into();
        Ok(Folder { path, relative, kind, repeats: self.repeats.clone() })
    }

    fn add_file(&mut self, file: &Path) -> Result<()> {
        let path = storage::absolute(file).or_cannot("open", file)?;
        let (folder, name) = path.parent().zip(path.file_name()).expect("a file has a name");
        if COMPRESSED_TARS.iter().any(|ending| name.to_string_lossy().to_lowercase().ends_with(ending)) {
            let problem = "is a compressed tar, whose members cannot be read in place; decompress it to a .tar";
            return Err(Error::invalid(file, problem));
        }
        let repeats = self.repeats.clone();
        let folder =
            Arc::new(Folder { path: folder.to_owned(), relative: PathBuf::new(), kind: Kind::Folder, repeats });
        self.listing.files.push(Found::new(folder, name));
        Ok(())
    }

    /// Lists one depth at a time, in parallel. Only this thread says which way to a folder counts.
    fn add_folders(&mut self, mut level: Vec<Folder>) -> Result<()> {
        let mut linked = Vec::new();
        while !level.is_empty() {
            level.retain(|folder| self.visited.insert(folder.path.clone()));
            let list = |folder| contents::list(folder, self.extensions);
            let listed: Vec<Contents> = storage::patiently(|| level.par_drain(..).with_max_len(1).map(list).collect());
            stop::check()?;
            for contents in listed {
                self.listing.add(contents.listing);
                level.extend(contents.subfolders);
                linked.extend(contents.linked_folders);
            }
            if level.is_empty() {
                level = mem::take(&mut linked);
                level.sort_by(|a, b| a.relative.cmp(&b.relative));
            }
        }
        Ok(())
    }
}

fn has_extension(name: &OsStr, extensions: &[&str]) -> bool {
    let name = name.as_bytes();
    let Some(dot) = last_dot(name) else { return false };
    extensions.iter().any(|wanted| name[dot + 1..].eq_ignore_ascii_case(wanted.as_bytes()))
}

fn last_dot(name: &[u8]) -> Option<usize> {
    name.iter().rposition(|&byte| byte == b'.')
}

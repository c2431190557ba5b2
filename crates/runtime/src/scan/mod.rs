//! Lists the files under some folders, in an order that depends on nothing but their names.
//! Reelpack's own outputs are passed over, so that a dataset may lie among its videos.

mod exports;
mod leftovers;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io, mem};

use rayon::prelude::*;
use reelpack_dataset::id::{Naming, VIDEO_EXTENSIONS};

pub use exports::mark_export;
pub use leftovers::is_download_part;

use crate::{IoContext, Result, stop};

/// The subfolders of a dataset that Reelpack fills.
const DATASET_FOLDERS: [&str; 4] = ["store", "features", "shards", "logs"];

/// A file's path, in little memory: there may be millions.
#[derive(Clone, Debug)]
pub struct Found {
    folder: Arc<Folder>,
    name: Box<OsStr>,
    /// The bytes of the name that are its stem.
    stem_len: u16,
}

#[derive(Debug)]
struct Folder {
    /// Absolute, and without links unless it holds a file that was named.
    path: PathBuf,
    /// From the folder that was named, as the user sees it: through links.
    relative: PathBuf,
}

impl Found {
    fn new(folder: Arc<Folder>, name: &OsStr) -> Self {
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

    /// The id of a video that has this `stem`, in the same folder. Folder names that are not UTF-8 are garbled.
    pub fn id_beside<'a>(&self, stem: &'a str, naming: Naming) -> Cow<'a, str> {
        let folder = self.relative_folder();
        if naming == Naming::Name || folder.as_os_str().is_empty() {
            return stem.into();
        }
        naming.id(&format!("{}/{stem}", folder.display())).into_owned().into()
    }

    fn by_stem_then_path(&self, other: &Self) -> Ordering {
        self.stem().cmp(other.stem()).then_with(|| self.path_parts().cmp(other.path_parts()))
    }

    fn path_parts(&self) -> impl Iterator<Item = &OsStr> {
        self.folder.path.iter().chain([self.name()])
    }
}

#[derive(Default)]
pub struct Listing {
    /// Sorted by stem, then by path.
    pub files: Vec<Found>,
    /// Files with other extensions, and what downloads left behind.
    pub passed_over: usize,
    pub unreadable_folders: Vec<UnreadableFolder>,
}

pub struct UnreadableFolder {
    pub path: PathBuf,
    pub error: io::Error,
}

impl Listing {
    pub fn add(&mut self, mut other: Self) {
        // One folder may hold nearly all files, which are then not copied.
        if self.files.len() < other.files.len() {
            mem::swap(&mut self.files, &mut other.files);
        }
        self.files.extend(other.files);
        self.passed_over += other.passed_over;
        self.unreadable_folders.extend(other.unreadable_folders);
    }
}

/// Finds the files with one of `extensions`, in any letter case, at any depth. A root may be a file.
///
/// Links are followed, and each folder is listed once: under the first root that reaches it, by the way that has
/// the fewest links. So a new link to a folder does not change the relative paths of its files.
pub fn scan(roots: &[PathBuf], extensions: &[&str]) -> Result<Listing> {
    let mut scanner = Scanner { extensions, visited: HashSet::new(), listing: Listing::default() };
    for root in roots {
        if fs::metadata(root).or_cannot("open", root)?.is_dir() {
            scanner.add_folder(root)?;
        } else {
            scanner.add_file(root)?;
        }
    }
    let mut listing = scanner.listing;
    listing.files.shrink_to_fit();
    listing.files.par_sort_unstable_by(Found::by_stem_then_path);
    listing.unreadable_folders.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(listing)
}

struct Scanner<'a> {
    extensions: &'a [&'a str],
    visited: HashSet<PathBuf>,
    listing: Listing,
}

impl Scanner<'_> {
    fn add_file(&mut self, file: &Path) -> Result<()> {
        let path = std::path::absolute(file).or_cannot("open", file)?;
        let (folder, name) = path.parent().zip(path.file_name()).expect("a file has a name");
        let folder = Arc::new(Folder { path: folder.to_owned(), relative: PathBuf::new() });
        self.listing.files.push(Found::new(folder, name));
        Ok(())
    }

    /// Lists one depth at a time, in parallel. Only this thread says which way to a folder counts.
    fn add_folder(&mut self, root: &Path) -> Result<()> {
        fs::read_dir(root).or_cannot("list", root)?;
        let path = fs::canonicalize(root).or_cannot("open", root)?;
        let mut level = vec![Folder { path, relative: PathBuf::new() }];
        let mut linked = Vec::new();
        while !level.is_empty() {
            level.retain(|folder| self.visited.insert(folder.path.clone()));
            let listed: Vec<Contents> = level.par_drain(..).map(|folder| list(folder, self.extensions)).collect();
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

/// What one folder holds.
#[derive(Default)]
struct Contents {
    listing: Listing,
    subfolders: Vec<Folder>,
    linked_folders: Vec<Folder>,
    signs: Signs,
}

fn list(folder: Folder, extensions: &[&str]) -> Contents {
    let folder = Arc::new(folder);
    let mut contents = Contents::default();
    if stop::check().is_err() {
        return contents;
    }
    if let Err(error) = contents.read(&folder, extensions) {
        contents.listing.unreadable_folders.push(UnreadableFolder { path: folder.path.clone(), error });
    }
    let is_root = folder.relative.as_os_str().is_empty();
    if contents.signs.is_of_features() && !is_root {
        return Contents::default();
    }
    if contents.signs.dataset_card {
        contents.pass_over(|name| DATASET_FOLDERS.iter().any(|ours| name == *ours));
    }
    if contents.signs.export {
        let exported = exports::names_in(&folder.path);
        // Whoever names a folder of exported clips wants them.
        let is_wanted = is_root && exported.iter().any(|name| has_extension(name, VIDEO_EXTENSIONS));
        contents.pass_over(|name| !is_wanted && exported.contains(name));
    }
    contents.listing.passed_over += leftovers::remove(&mut contents.listing.files);
    contents
}

impl Contents {
    fn pass_over(&mut self, is_ours: impl Fn(&OsStr) -> bool) {
        let is_theirs = |subfolder: &Folder| !subfolder.relative.file_name().is_some_and(&is_ours);
        self.subfolders.retain(is_theirs);
        self.linked_folders.retain(is_theirs);
        self.listing.files.retain(|file| !is_ours(file.name()));
    }

    fn read(&mut self, folder: &Arc<Folder>, extensions: &[&str]) -> io::Result<()> {
        for entry in fs::read_dir(&folder.path)? {
            let entry = entry?;
            let name = entry.file_name();
            let mut kind = entry.file_type()?;
            let is_link = kind.is_symlink();
            if is_link {
                // A dangling link stays a link, and fails later under its own name.
                kind = fs::metadata(entry.path()).map_or(kind, |target| target.file_type());
            }
            if kind.is_dir() {
                self.add_subfolder(folder, name, is_link)?;
                continue;
            }
            self.signs.note(&name);
            let can_be_read = kind.is_file() || kind.is_symlink();
            if can_be_read && has_extension(&name, extensions) && !is_never_input(&name) {
                self.listing.files.push(Found::new(folder.clone(), &name));
            } else {
                self.listing.passed_over += 1;
            }
        }
        Ok(())
    }

    fn add_subfolder(&mut self, parent: &Folder, name: OsString, is_link: bool) -> io::Result<()> {
        // Snapshots and trash cans hold copies of everything.
        if name.as_bytes().starts_with(b".") || name == "lost+found" {
            return Ok(());
        }
        let path = parent.path.join(&name);
        let relative = parent.relative.join(&name);
        if is_link {
            self.linked_folders.push(Folder { path: fs::canonicalize(path)?, relative });
        } else {
            self.subfolders.push(Folder { path, relative });
        }
        Ok(())
    }
}

/// The files of a folder that tell whether Reelpack made it.
#[derive(Default)]
struct Signs {
    dataset_card: bool,
    export: bool,
    manifest: bool,
    plan: bool,
    video: bool,
}

impl Signs {
    fn note(&mut self, name: &OsStr) {
        self.dataset_card |= name == "DATASET_CARD.md";
        self.export |= name == exports::MARK;
        self.manifest |= name == "manifest.json";
        self.plan |= name == "meta_plan.json";
        self.video = self.video || has_extension(name, VIDEO_EXTENSIONS);
    }

    /// Features that were extracted into a folder of videos do not hide those.
    fn is_of_features(&self) -> bool {
        self.manifest && self.plan && !self.video
    }
}

/// The `._` files that macOS leaves on other systems' disks, and our lists of what was left out.
fn is_never_input(name: &OsStr) -> bool {
    let name = name.as_bytes();
    name.starts_with(b"._") || name.ends_with(b".removed.jsonl") || name == b"left_out.jsonl"
}

fn has_extension(name: &OsStr, extensions: &[&str]) -> bool {
    let name = name.as_bytes();
    let Some(dot) = last_dot(name) else { return false };
    extensions.iter().any(|wanted| name[dot + 1..].eq_ignore_ascii_case(wanted.as_bytes()))
}

fn last_dot(name: &[u8]) -> Option<usize> {
    name.iter().rposition(|&byte| byte == b'.')
}

//! Lists the files under some folders, in an order that depends on nothing but their names.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use rayon::prelude::*;

use crate::IoContext;
use crate::{Result, stop};

/// A file's path, in little memory: there may be millions.
#[derive(Clone, Debug)]
pub struct Found {
    folder: Arc<PathBuf>,
    name: Box<OsStr>,
}

impl Found {
    pub fn path(&self) -> PathBuf {
        self.folder.join(&*self.name)
    }

    /// The name less its last extension.
    pub fn stem(&self) -> &[u8] {
        split_extension(&self.name).0
    }
}

fn split_extension(name: &OsStr) -> (&[u8], &[u8]) {
    let name = name.as_bytes();
    name.iter().rposition(|&byte| byte == b'.').map_or((name, &[]), |dot| (&name[..dot], &name[dot + 1..]))
}

#[derive(Default)]
pub struct Listing {
    /// Sorted by stem, then by path.
    pub files: Vec<Found>,
    /// Files with other extensions.
    pub passed_over: usize,
    pub unreadable_folders: Vec<(PathBuf, io::Error)>,
}

impl Listing {
    fn merged(self, other: Self) -> Self {
        let (mut large, small) = if self.files.len() < other.files.len() { (other, self) } else { (self, other) };
        large.files.extend(small.files);
        large.passed_over += small.passed_over;
        large.unreadable_folders.extend(small.unreadable_folders);
        large
    }
}

/// Finds the files with one of `extensions`, in any letter case, at any depth. A root may be a file.
/// Links are followed, and each folder is listed once.
pub fn scan(roots: &[PathBuf], extensions: &[&str]) -> Result<Listing> {
    let scanner = Scanner { extensions, visited: Mutex::default() };
    let mut listing = Listing::default();
    for root in roots {
        if fs::metadata(root).or_cannot("open", root)?.is_dir() {
            fs::read_dir(root).or_cannot("list", root)?;
            listing = listing.merged(scanner.folder(root));
        } else {
            let path = std::path::absolute(root).or_cannot("open", root)?;
            let (folder, name) = path.parent().zip(path.file_name()).expect("a file has a name");
            listing.files.push(Found { folder: Arc::new(folder.to_owned()), name: name.into() });
        }
    }
    stop::check()?;
    listing.files.shrink_to_fit();
    listing.files.par_sort_unstable_by(|a, b| a.stem().cmp(b.stem()).then_with(|| a.path().cmp(&b.path())));
    listing.unreadable_folders.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(listing)
}

struct Scanner<'a> {
    extensions: &'a [&'a str],
    visited: Mutex<HashSet<PathBuf>>,
}

impl Scanner<'_> {
    fn folder(&self, path: &Path) -> Listing {
        let (mut listing, mut subfolders) = (Listing::default(), Vec::new());
        if let Err(error) = self.list(path, &mut listing, &mut subfolders) {
            listing.unreadable_folders.push((path.to_owned(), error));
        }
        listing
            .merged(subfolders.par_iter().map(|folder| self.folder(folder)).reduce(Listing::default, Listing::merged))
    }

    fn list(&self, path: &Path, listing: &mut Listing, subfolders: &mut Vec<PathBuf>) -> io::Result<()> {
        let folder = Arc::new(fs::canonicalize(path)?);
        if !self.visited.lock().expect("no holder panics").insert(folder.to_path_buf()) || stop::check().is_err() {
            return Ok(());
        }
        for entry in fs::read_dir(&*folder)? {
            let entry = entry?;
            let (name, mut kind) = (entry.file_name(), entry.file_type()?);
            if kind.is_symlink() {
                // A dangling link stays a link, and fails later under its own name.
                kind = fs::metadata(entry.path()).map_or(kind, |target| target.file_type());
            }
            let extension = split_extension(&name).1;
            let wanted = self.extensions.iter().any(|wanted| extension.eq_ignore_ascii_case(wanted.as_bytes()));
            if kind.is_dir() {
                // Snapshots and trash cans hold copies of everything.
                if !name.as_bytes().starts_with(b".") && name != "lost+found" {
                    subfolders.push(entry.path());
                }
            } else if wanted && (kind.is_file() || kind.is_symlink()) && !name.as_bytes().starts_with(b"._") {
                listing.files.push(Found { folder: folder.clone(), name: name.into() });
            } else {
                listing.passed_over += 1;
            }
        }
        Ok(())
    }
}

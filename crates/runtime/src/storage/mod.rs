//! Makes archives and S3 look like folders, so that a file anywhere is named by a path: `shard.tar/KEY.mp4`,
//! `s3://bucket/key`, or `s3://bucket/shard.tar/KEY.mp4`. Nothing is unpacked, and nothing is saved on a disk.
//!
//! Only the main program reads them. Its workers ask it through the [`relay`].

mod archive;
mod location;
pub mod relay;
mod s3;
mod tree;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use reelpack_dataset::mount::is_remote;
use reelpack_dataset::mount::{self, Mount, Opened};
use reelpack_dataset::{IoContext, Stamp, Xxh3, remove_if_present};

pub use archive::has_archive_name;
use location::{Location, Whole};
pub use s3::{Upload, must_have_no_secret, patiently, upload, without_outage};
pub use tree::Entry;

/// From now on, this process can open such paths. See [`mount`](reelpack_dataset::mount).
pub fn mount() {
    mount::install(&Storage);
}

struct Storage;

impl Mount for Storage {
    fn stamp(&self, path: &Path) -> io::Result<Stamp> {
        Ok(Location::of(path)?.stamp())
    }

    fn open(&self, path: &Path) -> io::Result<Opened> {
        Location::of(path)?.open()
    }

    fn quick_hash(&self, path: &Path) -> Option<Xxh3> {
        relay::finish_hash(path)
    }
}

/// What a path names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Archive,
    /// A folder in an archive.
    InArchive,
}

pub fn kind_of(path: &Path) -> io::Result<Kind> {
    let of_file = if has_archive_name(path) { Kind::Archive } else { Kind::File };
    if !is_remote(path) {
        match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotADirectory => {}
            metadata => return Ok(if metadata?.is_dir() { Kind::Folder } else { of_file }),
        }
    }
    match location::split(path)? {
        Some(inside) if inside.index.member(&inside.name).is_some() => Ok(Kind::File),
        Some(inside) if inside.index.entries(&inside.name).is_empty() => Err(archive::no_such_member()),
        Some(_) => Ok(Kind::InArchive),
        None if is_remote(path) => Ok(if s3::is_folder(path)? { Kind::Folder } else { of_file }),
        None => Err(ErrorKind::NotADirectory.into()),
    }
}

/// Whether there surely is nothing at this path. A server that does not answer leaves that open.
pub fn is_gone(path: &Path) -> bool {
    kind_of(path).is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}

pub fn absolute(path: &Path) -> io::Result<PathBuf> {
    if is_remote(path) { Ok(path.to_owned()) } else { std::path::absolute(path) }
}

/// The path of something of this kind, without links. An archive keeps its own name, which tells its format.
pub fn canonical(path: &Path, kind: Kind) -> io::Result<PathBuf> {
    if is_remote(path) {
        return Ok(path.to_string_lossy().trim_end_matches('/').into());
    }
    if matches!(kind, Kind::Folder | Kind::File) {
        return path.canonicalize();
    }
    let path = std::path::absolute(path)?;
    let folder = path.ancestors().skip(1).find(|folder| folder.is_dir()).ok_or(ErrorKind::NotFound)?;
    let rest = path.strip_prefix(folder).expect("it is an ancestor");
    Ok(folder.canonicalize()?.components().chain(rest.components()).collect())
}

/// What a folder holds that the operating system cannot list.
pub struct Listed {
    pub entries: Vec<Entry>,
    /// What is wrong with an archive whose other members can be read.
    pub damage: Option<String>,
}

pub fn list(folder: &Path, kind: Kind) -> io::Result<Listed> {
    match kind {
        Kind::Archive => {
            let index = archive::index(&Whole::at(folder)?)?;
            Ok(Listed { entries: index.entries(""), damage: index.damage.clone() })
        }
        Kind::InArchive => {
            let inside = location::split(folder)?.ok_or(ErrorKind::NotFound)?;
            Ok(Listed { entries: inside.index.entries(&inside.name), damage: None })
        }
        Kind::Folder | Kind::File => Ok(Listed { entries: s3::entries(folder)?, damage: None }),
    }
}

/// The names in a folder on a disk or in S3, in no order. A missing folder has none.
pub fn names_in(folder: &Path) -> reelpack_dataset::Result<Vec<String>> {
    if !is_remote(folder) {
        return reelpack_dataset::names_in(folder);
    }
    Ok(s3::entries(folder).or_cannot("list", folder)?.into_iter().map(|entry| entry.name).collect())
}

/// Deletes a file or an object, if it is there.
pub fn remove(path: &Path) -> reelpack_dataset::Result<()> {
    if is_remote(path) { s3::remove(path).or_cannot("remove", path) } else { remove_if_present(path) }
}

/// How much of a file is about to be read.
#[derive(Clone, Copy)]
pub enum Need {
    /// Its start and its end, where containers have their headers.
    Headers,
    All,
}

/// Starts to fetch a remote file, and returns at once. An error shows when the file is read.
pub fn fetch_ahead(path: &Path, need: Need) {
    if is_remote(path) {
        let path = path.to_owned();
        s3::in_background(move || drop(Location::of(&path).map(|location| location.fetch_ahead(need))));
    }
}

/// No holder of these locks leaves anything half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! Where the bytes that a path names lie: in which file or object, and in which part of it.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use reelpack_dataset::Stamp;
use reelpack_dataset::mount::{Opened, ReadAt, is_remote};
use xxhash_rust::xxh3::xxh3_64;

use super::Need;
use super::archive::{self, Index, Member, has_archive_name};
use super::s3::Object;

/// A file on a disk, or an object.
pub struct Whole {
    pub path: PathBuf,
    pub stamp: Stamp,
    /// Tells apart files that were given one size and time of change: it is the time of arrival.
    pub arrival: [i64; 2],
    object: Option<Object>,
}

impl Whole {
    pub fn at(path: &Path) -> io::Result<Self> {
        if is_remote(path) {
            let object = Object::at(path)?;
            return Ok(Self { path: path.into(), stamp: object.stamp(), arrival: [0; 2], object: Some(object) });
        }
        let metadata = fs::metadata(path)?;
        if metadata.is_dir() {
            return Err(ErrorKind::IsADirectory.into());
        }
        let arrival = [metadata.ctime(), metadata.ctime_nsec()];
        Ok(Self { path: path.into(), stamp: Stamp::from(&metadata), arrival, object: None })
    }

    /// Nothing past `wanted_end` is fetched before it is asked for.
    pub fn open(&self, wanted_end: u64) -> io::Result<Arc<dyn ReadAt>> {
        Ok(match &self.object {
            Some(object) => Arc::new(object.reader(wanted_end)),
            None => Arc::new(File::open(&self.path)?),
        })
    }

    pub fn open_all(&self) -> io::Result<Opened> {
        Ok(Opened { stamp: self.stamp, content: self.open(self.stamp.bytes)? })
    }
}

/// A name in an archive, which need not have it.
pub struct Inside {
    pub archive: Whole,
    pub index: Arc<Index>,
    pub name: String,
}

/// `None` unless the path leads through an archive. Archives in archives are plain members.
pub fn split(path: &Path) -> io::Result<Option<Inside>> {
    let candidates: Vec<&Path> = path.ancestors().skip(1).filter(|ancestor| has_archive_name(ancestor)).collect();
    for candidate in candidates.into_iter().rev() {
        let archive = match Whole::at(candidate) {
            // A folder may be called `clips.zip`.
            Err(error) if matches!(error.kind(), ErrorKind::IsADirectory | ErrorKind::NotFound) => continue,
            archive => archive?,
        };
        let name = path.strip_prefix(candidate).expect("it is an ancestor").to_string_lossy().into_owned();
        return Ok(Some(Inside { index: archive::index(&archive)?, archive, name }));
    }
    Ok(None)
}

pub struct Location {
    whole: Whole,
    member: Option<Member>,
}

impl Location {
    pub fn of(path: &Path) -> io::Result<Self> {
        let Some(Inside { archive, index, name }) = split(path)? else {
            return Ok(Self { whole: Whole::at(path)?, member: None });
        };
        let member = index.member(&name).ok_or_else(archive::no_such_member)?;
        Ok(Self { whole: archive, member: Some(member.clone()) })
    }

    /// A member's own time proves nothing, since many writers give all the same. So its stamp changes with its archive.
    pub fn stamp(&self) -> Stamp {
        let Some(member) = &self.member else { return self.whole.stamp };
        let Stamp { bytes, modified_ns } = self.whole.stamp;
        let parts = [bytes, modified_ns as u64, member.start].map(u64::to_le_bytes);
        Stamp { bytes: member.bytes, modified_ns: xxh3_64(parts.as_flattened()) as i64 }
    }

    pub fn open(&self) -> io::Result<Opened> {
        let Some(member) = &self.member else { return self.whole.open_all() };
        let content = member.open(self.whole.open(member.span().end)?)?;
        Ok(Opened { stamp: self.stamp(), content })
    }

    pub fn fetch_ahead(&self, need: Need) {
        if let Some(object) = &self.whole.object {
            object.fetch_ahead(self.member.as_ref().map_or(0..self.whole.stamp.bytes, Member::span), need);
        }
    }
}

//! Tar and zip files: an index of each, made once and kept, and their members, read in place.

mod inflate;
mod member;
mod tar;
mod zip;

use std::collections::HashMap;
use std::fmt::Write as _;
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::{fs, mem};

use reelpack_dataset::id::VIDEO_EXTENSIONS;
use reelpack_dataset::{Fingerprint, SharedFile, cache, has_extension};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

pub use member::Member;
use member::{Flaw, Packing};

use super::location::Whole;
use super::{Entry, lock, tree};
use crate::progress::counted;

/// Change it to have every archive indexed again.
const INDEX_VERSION: u32 = 1;
/// Of a member's name, in bytes. No file system has longer paths.
const LONGEST_NAME: usize = 4096;

struct Format {
    extension: &'static str,
    /// Adds the members in the archive's order. It fails only if the archive cannot be read: damage goes in the index.
    read: fn(&SharedFile, &mut Index) -> io::Result<()>,
}

const FORMATS: [Format; 2] =
    [Format { extension: "tar", read: tar::read }, Format { extension: "zip", read: zip::read }];

static INDICES: LazyLock<Mutex<HashMap<PathBuf, Arc<Index>>>> = LazyLock::new(Mutex::default);

#[derive(Serialize, Deserialize)]
pub struct Index {
    /// Stands for the archive as it was when it was read.
    made_from: Fingerprint,
    /// Sorted by name.
    members: Vec<Member>,
    /// The first thing that is wrong with the archive.
    pub damage: Option<String>,
}

pub fn has_archive_name(path: &Path) -> bool {
    format_of(path).is_some()
}

fn format_of(path: &Path) -> Option<&'static Format> {
    FORMATS.iter().find(|format| has_extension(path, &[format.extension]))
}

pub fn no_such_member() -> io::Error {
    io::Error::new(ErrorKind::NotFound, "the archive has no such member")
}

/// From memory, or else from the user's cache, or else from the archive.
pub fn index(archive: &Whole) -> io::Result<Arc<Index>> {
    let made_from = Fingerprint::of((INDEX_VERSION, archive.stamp, archive.arrival));
    if let Some(index) = lock(&INDICES).get(&archive.path).filter(|index| index.made_from == made_from) {
        return Ok(index.clone());
    }
    let name = xxh3_128(super::absolute(&archive.path)?.as_os_str().as_bytes());
    let saved = cache::folder().join(format!("archives/{name:032x}"));
    let index = match Index::load(&saved).filter(|index| index.made_from == made_from) {
        Some(index) => index,
        // A cache that cannot be written only costs time.
        None => Index::read(archive, made_from).inspect(|index| drop(index.save(&saved)))?,
    };
    let index = Arc::new(index);
    lock(&INDICES).insert(archive.path.clone(), index.clone());
    Ok(index)
}

impl Index {
    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members.binary_search_by(|member| (*member.name).cmp(name)).ok().map(|at| &self.members[at])
    }

    pub fn entries(&self, folder: &str) -> Vec<Entry> {
        tree::entries(&self.members, |member| &member.name, folder)
    }

    fn read(archive: &Whole, made_from: Fingerprint) -> io::Result<Self> {
        let format = format_of(&archive.path).ok_or(ErrorKind::NotADirectory)?;
        let file = SharedFile::mounted(archive.open_all()?, &archive.path);
        let mut index = Self { made_from, members: Vec::new(), damage: None };
        (format.read)(&file, &mut index)?;
        index.keep_last_of_each_name();
        index.members.shrink_to_fit();
        Ok(index)
    }

    /// As unpacking would.
    fn keep_last_of_each_name(&mut self) {
        let mut members = mem::take(&mut self.members);
        members.reverse();
        members.sort_by(|a, b| a.name.cmp(&b.name));
        let mut hidden = Vec::new();
        members.dedup_by(|earlier, last| {
            if earlier.name == last.name && is_video(&last.name) {
                hidden.push(last.name.clone());
            }
            earlier.name == last.name
        });
        if let Some(example) = hidden.first() {
            let count = counted(hidden.len(), "video");
            self.note_damage(format!("later members of the same name hide {count}, such as {example:?}"));
        }
        self.members = members;
    }

    fn add(&mut self, member: Member) {
        match member.name.len() {
            0 => {}
            1..=LONGEST_NAME => self.members.push(member),
            _ => self.note_damage(format!("a member's name is longer than {LONGEST_NAME} bytes")),
        }
    }

    /// For the member in which the archive ends, after `present` bytes of it.
    fn add_cut(&mut self, member: Member, present: u64) {
        self.note_damage(format!("it is cut short in {:?}", member.name));
        // The decoder can tell what is left of a video, but half a text would pass for a whole one.
        self.add(match member.packing {
            Packing::Plain if is_video(&member.name) => Member { bytes: present, ..member },
            _ => Member { packing: Packing::Flawed(Flaw::Cut), ..member },
        });
    }

    fn note_damage(&mut self, damage: impl Into<String>) {
        self.damage.get_or_insert_with(|| damage.into());
    }

    fn load(path: &Path) -> Option<Self> {
        rmp_serde::from_slice(&fs::read(path).ok()?).ok()
    }

    /// It does not wait for the disk: what a crash leaves fails to load, and is made again.
    fn save(&self, path: &Path) -> io::Result<()> {
        let folder = path.parent().expect("it is in the cache");
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&rmp_serde::to_vec(self).map_err(io::Error::other)?)?;
        file.persist(path)?;
        Ok(())
    }
}

fn is_video(name: &str) -> bool {
    has_extension(Path::new(name), VIDEO_EXTENSIONS)
}

/// A member's name as a relative path that stays inside its archive. Bytes that are not UTF-8 become `%E9` or the like.
fn plain_name(raw: &[u8]) -> Box<str> {
    let mut text = String::new();
    for chunk in raw.utf8_chunks() {
        text += &chunk.valid().replace('\0', "%00");
        chunk.invalid().iter().for_each(|byte| write!(text, "%{byte:02X}").expect("a string has room"));
    }
    let parts = text.split('/').filter(|part| !matches!(*part, "" | "."));
    parts.map(|part| if part == ".." { "__" } else { part }).collect::<Vec<_>>().join("/").into()
}

fn check_stop() -> io::Result<()> {
    crate::stop::check().map_err(io::Error::other)
}

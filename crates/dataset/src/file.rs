//! Writes files that appear under their final name only when complete and on the disk.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::{Error, IoContext, Result};

const BUFFER: usize = 256 << 10;

/// A file's size and time of change, which tell whether it is still the file that we read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub bytes: u64,
    pub modified_ns: i64,
}

impl Stamp {
    pub fn of(path: &Path) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        let modified_ns = metadata.mtime().wrapping_mul(1_000_000_000).wrapping_add(metadata.mtime_nsec());
        Ok(Self { bytes: metadata.len(), modified_ns })
    }
}

/// A file's length and its 64-bit XXH3, as `xxhsum -H3` prints it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checksum {
    pub bytes: u64,
    pub xxh3: String,
}

impl Checksum {
    /// Reads the whole file, and shows each piece to `inspect` with its offset.
    pub fn of_file(path: &Path, mut inspect: impl FnMut(u64, &[u8])) -> Result<Self> {
        let mut digest = Digest::default();
        read_pieces(path, |piece| {
            inspect(digest.bytes, piece);
            digest.add(piece);
        })?;
        Ok(digest.checksum())
    }

    /// The checksum of the file that `write` would make.
    pub fn of_output(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Self> {
        let mut digest = Digest::default();
        write(&mut digest).map(|()| digest.checksum())
    }
}

#[derive(Default)]
struct Digest {
    bytes: u64,
    hasher: Xxh3Default,
}

impl Digest {
    fn add(&mut self, piece: &[u8]) {
        self.bytes += piece.len() as u64;
        self.hasher.update(piece);
    }

    fn checksum(&self) -> Checksum {
        Checksum { bytes: self.bytes, xxh3: format!("{:016x}", self.hasher.digest()) }
    }
}

impl Write for Digest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.add(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A file being written. Dropping it before [`commit`](Self::commit) leaves nothing behind.
///
/// The temporary name follows from the final one, so the run after a killed one reuses its
/// leftover. A lock makes writers of the same file, on any machine, take turns.
pub struct NewFile {
    path: PathBuf,
    temporary: PathBuf,
    committed: bool,
    writer: BufWriter<File>,
    digest: Digest,
}

impl NewFile {
    /// Creates the folders above `path` too.
    pub fn create(path: &Path) -> Result<Self> {
        let name = path.file_name().ok_or_else(|| Error::invalid(path, "is not a file name; give one"))?;
        let temporary = path.with_file_name(format!(".reelpack-{:016x}.tmp", xxh3_64(name.as_bytes())));
        let file = open_locked(&temporary).or_cannot("create", path)?;
        let writer = BufWriter::with_capacity(BUFFER, file);
        Ok(Self { path: path.to_owned(), temporary, committed: false, writer, digest: Digest::default() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes).or_cannot("write", &self.path)
    }

    /// Puts what was written on the disk, still under the temporary name, which it returns.
    pub fn sync(&mut self) -> Result<&Path> {
        self.writer.flush().and_then(|()| self.writer.get_ref().sync_data()).or_cannot("write", &self.path)?;
        Ok(&self.temporary)
    }

    pub fn commit(mut self) -> Result<Checksum> {
        self.sync()?;
        fs::rename(&self.temporary, &self.path).or_cannot("write", &self.path)?;
        self.committed = true;
        Ok(self.digest.checksum())
    }
}

fn open_locked(path: &Path) -> io::Result<File> {
    let open = || File::options().write(true).create(true).truncate(false).open(path);
    loop {
        let file = match (open(), path.parent()) {
            (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
                fs::create_dir_all(folder)?;
                open()?
            }
            (opened, _) => opened?,
        };
        // Some cluster file systems are mounted without locks; one writer a file still works there.
        let _ = file.lock();
        // The writer that we waited for has renamed or removed the file that we opened.
        let opened = file.metadata()?;
        if fs::metadata(path).is_ok_and(|named| named.ino() == opened.ino()) {
            if opened.len() > 0 {
                file.set_len(0)?;
            }
            return Ok(file);
        }
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.writer.write(bytes)?;
        self.digest.add(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

impl Drop for NewFile {
    fn drop(&mut self) {
        if !self.committed {
            let _ = fs::remove_file(&self.temporary);
        }
    }
}

/// Writes a small file whole. One that already has this content is left untouched.
pub fn write_file(path: &Path, bytes: &[u8]) -> Result<Checksum> {
    let mut file = NewFile::create(path)?;
    file.append(bytes)?;
    if fs::read(path).is_ok_and(|present| present == bytes) {
        return Ok(file.digest.checksum());
    }
    file.commit()
}

pub fn remove_if_present(path: &Path) -> Result<()> {
    match fs::remove_file(path).or_cannot("remove", path) {
        Err(error) if error.is_not_found() => Ok(()),
        result => result,
    }
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
}

pub fn is_same_file(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

pub fn sha256(path: &Path) -> Result<String> {
    let mut hasher = Sha256::new();
    read_pieces(path, |piece| hasher.update(piece))?;
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

/// Shows a whole file to `take`, a piece at a time.
pub(crate) fn read_pieces(path: &Path, mut take: impl FnMut(&[u8])) -> Result<()> {
    let mut reader = BufReader::with_capacity(BUFFER, File::open(path).or_cannot("open", path)?);
    while let piece @ [_, ..] = reader.fill_buf().or_cannot("read", path)? {
        take(piece);
        let len = piece.len();
        reader.consume(len);
    }
    Ok(())
}

/// Reads UTF-8, or UTF-16 with a byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).or_cannot("read", path)?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Error::invalid(path, "is not UTF-8 text; save it as UTF-8")),
    }
}

/// The names in a folder, in no order, less those that are not text. A missing folder has none.
pub fn names_in(folder: &Path) -> Result<Vec<String>> {
    each_name(folder)?.collect()
}

/// The same, one at a time.
pub(crate) fn each_name(folder: &Path) -> Result<impl Iterator<Item = Result<String>>> {
    let entries = match fs::read_dir(folder).or_cannot("list", folder) {
        Err(error) if error.is_not_found() => None,
        result => Some(result?),
    };
    let name =
        |entry: std::io::Result<fs::DirEntry>| Ok(entry.or_cannot("list", folder)?.file_name().into_string().ok());
    Ok(entries.into_iter().flatten().map(name).filter_map(Result::transpose))
}

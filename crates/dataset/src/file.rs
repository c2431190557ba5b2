//! Writes files that appear under their final name only when complete and on the disk.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use tempfile::TempPath;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::{Error, IoContext, Result, SharedFile, Xxh3, mount};

const BUFFER: usize = 256 << 10;
const TEMPORARY: &str = ".reelpack-";
const ABANDONED_AFTER: Duration = Duration::from_hours(24);

/// What the names of this machine's temporary files start with. Containers number their processes apart.
static ON_THIS_MACHINE: LazyLock<String> = LazyLock::new(|| {
    let processes = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    let machine = format!("{:?}{processes:?}", rustix::system::uname().nodename());
    format!("{TEMPORARY}{:08x}-", xxh3_64(machine.as_bytes()) as u32)
});

/// A file's size and time of change, which tell whether it is still the file that we read. A
/// [mounted](mount) file has another number in place of the time, such as one for its ETag.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub bytes: u64,
    pub modified_ns: i64,
}

impl Stamp {
    pub fn of(path: &Path) -> io::Result<Self> {
        mount::plain_or(path, || Ok(Self::from(&fs::metadata(path)?)), |mount| mount.stamp(path))
    }
}

impl From<&fs::Metadata> for Stamp {
    fn from(metadata: &fs::Metadata) -> Self {
        let modified_ns = metadata.mtime().wrapping_mul(1_000_000_000).wrapping_add(metadata.mtime_nsec());
        Self { bytes: metadata.len(), modified_ns }
    }
}

/// A file's length and its 64-bit XXH3, as `xxhsum -H3` prints it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Checksum {
    pub bytes: u64,
    pub xxh3: Xxh3,
}

/// Files that were written, with their checksums.
pub type Written = BTreeMap<PathBuf, Checksum>;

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
        Checksum { bytes: self.bytes, xxh3: Xxh3(self.hasher.digest()) }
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
/// Its temporary name is its own, so any number of machines may write the same file at once, without a lock.
pub struct NewFile {
    path: PathBuf,
    temporary: TempPath,
    writer: BufWriter<File>,
    digest: Digest,
}

impl NewFile {
    /// Creates the folders above `path` too.
    pub fn create(path: &Path) -> Result<Self> {
        let folder =
            path.file_name().and(path.parent()).ok_or_else(|| Error::invalid(path, "is not a file name; give one"))?;
        let prefix = format!("{}{}-", *ON_THIS_MACHINE, std::process::id());
        let create = || {
            let open = |path: &Path| File::create_new(path);
            tempfile::Builder::new().prefix(&prefix).rand_bytes(10).suffix(".tmp").make_in(folder, open)
        };
        let created = match create() {
            Err(error) if error.kind() == ErrorKind::NotFound => fs::create_dir_all(folder).and_then(|()| create()),
            created => created,
        };
        let (file, temporary) = created.or_cannot("create", path)?.into_parts();
        let writer = BufWriter::with_capacity(BUFFER, file);
        Ok(Self { path: path.to_owned(), temporary, writer, digest: Digest::default() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether this is the name of a file that is being written, or that a killed writer left.
    pub fn is_temporary(name: &str) -> bool {
        name.starts_with(TEMPORARY) && name.ends_with(".tmp")
    }

    /// Deletes the temporary files in a folder whose writers are dead.
    pub fn remove_leftovers(folder: &Path) {
        let folder = Path::new(".").join(folder);
        let names = names_in(&folder).unwrap_or_default();
        names.iter().for_each(|name| Self::remove_if_leftover(&folder.join(name)));
    }

    /// The same for one file. Of another machine's writer, only a long silence tells.
    pub fn remove_if_leftover(path: &Path) {
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let process = || Pid::from_raw(name.strip_prefix(&*ON_THIS_MACHINE)?.split('-').next()?.parse().ok()?);
        let is_dead = || process().is_some_and(|process| test_kill_process(process) == Err(Errno::SRCH));
        let age = || fs::metadata(path).ok()?.modified().ok()?.elapsed().ok();
        if Self::is_temporary(name) && (is_dead() || age().is_some_and(|age| age > ABANDONED_AFTER)) {
            let _ = fs::remove_file(path);
        }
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
        self.temporary.persist(&self.path).or_cannot("write", &self.path)?;
        Ok(self.digest.checksum())
    }

    /// Of several writers that do this, the first wins, and the others' files are dropped.
    pub fn commit_unless_present(mut self) -> Result<()> {
        self.sync()?;
        match self.temporary.persist_noclobber(&self.path) {
            Ok(()) => Ok(()),
            Err(_) if self.path.exists() => Ok(()),
            // The file system has neither hard links nor a rename that refuses to replace.
            Err(refused) => refused.path.persist(&self.path).or_cannot("write", &self.path),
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

/// Writes a small file whole. One that already has this content is left untouched.
pub fn write_file(path: &Path, bytes: &[u8]) -> Result<Checksum> {
    if fs::read(path).is_ok_and(|present| present == bytes) {
        return Ok(Checksum { bytes: bytes.len() as u64, xxh3: Xxh3::of(bytes) });
    }
    let mut file = NewFile::create(path)?;
    file.append(bytes)?;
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
    digest::<Sha256>(&[path])
}

/// Of these files one after the other, in hexadecimal.
pub fn digest<Hasher: sha2::Digest>(paths: &[impl AsRef<Path>]) -> Result<String> {
    let mut hasher = Hasher::new();
    for path in paths {
        read_pieces(path.as_ref(), |piece| hasher.update(piece))?;
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

/// Shows a whole file to `take`, a piece at a time.
pub(crate) fn read_pieces(path: &Path, mut take: impl FnMut(&[u8])) -> Result<()> {
    let mut reader = BufReader::with_capacity(BUFFER, SharedFile::open(path)?);
    while let piece @ [_, ..] = reader.fill_buf().or_cannot("read", path)? {
        take(piece);
        let len = piece.len();
        reader.consume(len);
    }
    Ok(())
}

/// Reads UTF-8, or UTF-16 with a byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let mounted = |mount: &dyn mount::Mount| SharedFile::mounted(mount.open(path)?, path).read_all();
    let bytes = mount::plain_or(path, || fs::read(path), mounted).or_cannot("read", path)?;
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

//! Small things that several stages do with files.

use std::fs::{self, File};
use std::hash::Hash;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use reelpack_dataset::{Checksum, write_file};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::Xxh3Default;

use crate::error::IoContext;
use crate::{Error, Result};

/// The version of every file that Reelpack writes beside MMPT's; docs/dataset.md describes it.
pub const FORMAT_VERSION: u32 = 1;

/// A file's size and time of change, which tell whether it is still the file that we read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub bytes: u64,
    pub modified_ns: i64,
}

impl Stamp {
    pub fn of(path: &Path) -> std::io::Result<Self> {
        let metadata = fs::metadata(path)?;
        let modified_ns = metadata.mtime().wrapping_mul(1_000_000_000).wrapping_add(metadata.mtime_nsec());
        Ok(Self { bytes: metadata.len(), modified_ns })
    }
}

/// Files that were written, with their checksums.
pub type Written = Vec<(PathBuf, Checksum)>;

/// Stands for everything that an output depends on.
pub fn fingerprint(inputs: impl Hash) -> String {
    let mut hasher = Xxh3Default::new();
    (env!("CARGO_PKG_VERSION"), inputs).hash(&mut hasher);
    format!("{:032x}", hasher.digest128())
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
}

pub fn is_same(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

pub fn sha256(path: &Path) -> Result<String> {
    let mut reader = BufReader::with_capacity(256 << 10, File::open(path).or_cannot("open", path)?);
    let mut hasher = Sha256::new();
    while let piece @ [_, ..] = reader.fill_buf().or_cannot("read", path)? {
        hasher.update(piece);
        let len = piece.len();
        reader.consume(len);
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

pub fn pretty_json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("plain data") + "\n"
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_file(path, pretty_json(value).as_bytes())?;
    Ok(())
}

/// Reads a JSON file of our own, or gives `None` if there is no such file.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = match fs::read(path).or_cannot("read", path) {
        Err(error) if error.is_not_found() => return Ok(None),
        result => result?,
    };
    let not_ours = |error| {
        Error::invalid(
            path,
            format!("is damaged, or another kind of file ({error}); move it away, or choose another folder"),
        )
    };
    let value: serde_json::Value = serde_json::from_slice(&bytes).map_err(not_ours)?;
    match value["format_version"].as_u64() {
        Some(version) if version > u64::from(FORMAT_VERSION) => Err(Error::invalid(
            path,
            format!("has format version {version}, and this Reelpack reads up to {FORMAT_VERSION}; upgrade Reelpack"),
        )),
        _ => serde_json::from_value(value).map(Some).map_err(not_ours),
    }
}

/// Parses an option that is a share of a whole.
pub fn fraction(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("expected a number from 0 to 1, such as 0.01")
}

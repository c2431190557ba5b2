//! The small JSON files of the format.

use std::fs;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Checksum, Error, IoContext, Result, write_file};

/// The version of every file that Reelpack writes beside MMPT's; docs/dataset.md describes it.
pub const FORMAT_VERSION: u32 = 2;

pub fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("plain data") + "\n"
}

pub fn write(path: &Path, value: &impl Serialize) -> Result<Checksum> {
    write_file(path, pretty(value).as_bytes())
}

/// Reads a JSON file of our own, or gives `None` if there is no such file.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Versioned {
        format_version: u32,
    }
    let bytes = match fs::read(path).or_cannot("read", path) {
        Err(error) if error.is_not_found() => return Ok(None),
        result => result?,
    };
    if let Ok(Versioned { format_version }) = serde_json::from_slice(&bytes)
        && format_version > FORMAT_VERSION
    {
        let problem = format!("has format version {format_version}, and this Reelpack reads up to {FORMAT_VERSION}");
        return Err(Error::invalid(path, format!("{problem}; upgrade Reelpack")));
    }
    serde_json::from_slice(&bytes).map(Some).map_err(|error| {
        let problem = format!("is damaged, or another kind of file ({error})");
        Error::invalid(path, format!("{problem}; move it away, or choose another folder"))
    })
}

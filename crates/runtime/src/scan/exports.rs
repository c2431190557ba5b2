//! An export lists its files in a hidden one, so that they are never taken for the user's videos or captions.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use reelpack_dataset::SharedFile;

pub const MARK: &str = ".reelpack-export";

/// What the folder's mark should hold once `files`, which lie in it or below it, join those of earlier exports.
pub fn export_mark(folder: &Path, files: &[PathBuf]) -> Vec<u8> {
    let mut names = names_in(folder);
    names.extend(files.iter().filter_map(|file| Some(file.strip_prefix(folder).ok()?.iter().next()?.to_owned())));
    names.iter().flat_map(|name| [name.as_bytes(), b"\n"].concat()).collect()
}

/// Of the files and subfolders that exports wrote.
pub fn names_in(folder: &Path) -> BTreeSet<OsString> {
    let lines = SharedFile::try_open(&folder.join(MARK)).and_then(|mark| mark.read_all()).unwrap_or_default();
    let names = lines.split(|&byte| byte == b'\n').filter(|name| !name.is_empty());
    names.map(|name| OsString::from_vec(name.to_vec())).collect()
}

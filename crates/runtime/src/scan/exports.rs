//! An export lists its files in a hidden one, so that they are never taken for the user's videos or captions.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use reelpack_dataset::write_file;

use crate::Result;

pub const MARK: &str = ".reelpack-export";

/// Adds `files`, which lie in `folder` or below it, to those that earlier exports wrote there.
pub fn mark_export(folder: &Path, files: &[PathBuf]) -> Result<()> {
    let mut names = names_in(folder);
    names.extend(files.iter().filter_map(|file| Some(file.strip_prefix(folder).ok()?.iter().next()?.to_owned())));
    let lines: Vec<u8> = names.iter().flat_map(|name| [name.as_bytes(), b"\n"].concat()).collect();
    write_file(&folder.join(MARK), &lines)?;
    Ok(())
}

/// Of the files and subfolders that exports wrote.
pub fn names_in(folder: &Path) -> BTreeSet<OsString> {
    let lines = fs::read(folder.join(MARK)).unwrap_or_default();
    let names = lines.split(|&byte| byte == b'\n').filter(|name| !name.is_empty());
    names.map(|name| OsString::from_vec(name.to_vec())).collect()
}

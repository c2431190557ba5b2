//! Where the weights were when rows were last made, so that `search` need not be told.

use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{ffi, fs};

const FILE: &str = "last_weights.txt";

pub fn read(features: &Path) -> Option<PathBuf> {
    let path = PathBuf::from(ffi::OsString::from_vec(fs::read(features.join(FILE)).ok()?));
    path.is_file().then_some(path)
}

pub fn write(features: &Path, weights: &Path) -> crate::Result<()> {
    match std::path::absolute(weights) {
        Ok(path) if read(features).as_ref() != Some(&path) => {
            Ok(reelpack_dataset::write_file(&features.join(FILE), path.as_os_str().as_bytes()).map(drop)?)
        }
        _ => Ok(()),
    }
}

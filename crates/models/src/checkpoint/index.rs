//! The index of a checkpoint that is split over several files, as the Hub's large models are.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use reelpack_dataset::{cache, read_text};
use reelpack_runtime::{Error, Result};
use serde::Deserialize;

#[derive(Deserialize)]
struct Index {
    /// Each tensor's file.
    weight_map: BTreeMap<String, String>,
}

pub fn is_index(path: &Path) -> bool {
    path.to_string_lossy().ends_with(".index.json")
}

/// The names of the files beside the index that hold its tensors, in order.
pub fn shard_names(index: &Path) -> Result<BTreeSet<String>> {
    let broken =
        |cause| Error::invalid(index, format!("is not the index of a checkpoint ({cause}); download it again"));
    let Index { weight_map } = serde_json::from_str(&read_text(index)?).map_err(|error| broken(error.to_string()))?;
    let names: BTreeSet<String> = weight_map.into_values().collect();
    match names.iter().find(|name| !cache::is_plain_name(name)) {
        Some(name) => Err(broken(format!("{name:?} is no file beside it"))),
        None => Ok(names),
    }
}

/// The files that hold the tensors of the checkpoint at `path`.
pub fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !is_index(path) {
        return Ok(vec![path.to_owned()]);
    }
    Ok(shard_names(path)?.into_iter().map(|name| path.with_file_name(name)).collect())
}

//! Finds the checkpoint in a folder that is laid out as on the Hugging Face Hub, and fetches such a folder.

use std::path::{Path, PathBuf};

use reelpack_dataset::cache::HubModel;
use reelpack_dataset::read_text;
use reelpack_runtime::progress::note;
use reelpack_runtime::{Error, Result, download};

use crate::checkpoint::{Checkpoint, index};

/// The names that a checkpoint may have, best first.
pub const CHECKPOINT_FILES: [&str; 4] =
    ["model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"];
/// Beside such a checkpoint, it says what the tensors' shapes cannot.
pub const CONFIG_FILE: &str = "config.json";

/// `place` itself if it is a file, or else the checkpoint in that folder.
pub fn checkpoint_at(place: &Path) -> Option<PathBuf> {
    if place.is_file() {
        return Some(place.to_owned());
    }
    CHECKPOINT_FILES.iter().map(|file| place.join(file)).find(|path| path.is_file())
}

/// The model's checkpoint, if the cache has all of it and its config.
pub fn cached(model: HubModel) -> Option<PathBuf> {
    let is_whole = |checkpoint: &PathBuf| {
        let has_shards = index::files(checkpoint).is_ok_and(|files| files.iter().all(|file| file.is_file()));
        has_shards && checkpoint.with_file_name(CONFIG_FILE).is_file()
    };
    model.folders().filter_map(|folder| checkpoint_at(&folder)).find(is_whole)
}

/// The same, after downloading whatever is missing.
pub fn locate(model: HubModel) -> Result<PathBuf> {
    if let Some(checkpoint) = cached(model) {
        return Ok(checkpoint);
    }
    note(format_args!("Downloading {model} from the Hugging Face Hub"));
    let is_either = |path: &Path| index::shard_names(path).map(drop).or_else(|_| check_checkpoint(path));
    let checkpoint = download::hub_file(model, &CHECKPOINT_FILES, &is_either)?;
    if index::is_index(&checkpoint) {
        for shard in index::shard_names(&checkpoint)? {
            download::hub_file(model, &[&shard], &check_checkpoint)?;
        }
    }
    download::hub_file(model, &[CONFIG_FILE], &|path| read_json(path).map(drop))?;
    Ok(checkpoint)
}

pub fn read_json(path: &Path) -> Result<serde_json::Value> {
    serde_json::from_str(&read_text(path)?).map_err(|error| Error::invalid(path, format!("{error}; download it again")))
}

pub fn check_checkpoint(path: &Path) -> Result<()> {
    Checkpoint::open(path).map(drop)
}

//! Finds a speech model's files: in a folder, in the Hub's cache, or by downloading them.

use std::path::{Path, PathBuf};

use reelpack_dataset::cache::HubModel;
use reelpack_dataset::store::Sources;
use reelpack_dataset::{IoContext, tokenizer};
use reelpack_runtime::progress::note;
use reelpack_runtime::{Error, Result, download};
use serde::{Deserialize, Serialize};

use super::config::{GENERATION_FILE, read_if_whisper};
use crate::checkpoint::index;
use crate::hub::{self, CHECKPOINT_FILES, CONFIG_FILE, read_json};
use crate::sums::sha256_of;

/// A model has the first, or else both the others.
pub const VOCABULARY_FILES: [&str; 3] = [tokenizer::FILE_NAME, "vocab.json", "added_tokens.json"];

/// As a dataset records it, it holds no place on a machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SpeechModel {
    /// On the Hub, or the last part of its folder's path.
    pub name: String,
    /// Of the weights in a folder, which its name does not tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    #[serde(skip)]
    pub folder: Option<PathBuf>,
}

impl Default for SpeechModel {
    fn default() -> Self {
        Self { name: "openai/whisper-small".into(), sha256: None, folder: None }
    }
}

impl SpeechModel {
    /// `given` is a folder, or a name on the Hub. Nothing is downloaded.
    pub fn open(given: &Path) -> Result<Self> {
        if given.is_dir() {
            let folder = given.canonicalize().or_cannot("open", given)?;
            let sha256 = sha256_of(&index::files(&checkpoint_in(&folder)?)?)?;
            return Ok(Self { name: Sources::name_of(&folder), sha256: Some(sha256), folder: Some(folder) });
        }
        match given.to_str().and_then(HubModel::parse).filter(|model| model.name.contains('/') && !given.exists()) {
            Some(model) => Ok(Self { name: model.to_string(), sha256: None, folder: None }),
            None => Err(Error::Usage(format!(
                "--speech-model {} is no folder, and no name on the Hugging Face Hub such as {}",
                given.display(),
                Self::default().name
            ))),
        }
    }

    /// Its checkpoint, with its other files beside it. Those that are missing are downloaded.
    pub fn locate(&self) -> Result<PathBuf> {
        let name = &self.name;
        match (HubModel::parse(name).filter(|_| self.sha256.is_none()), &self.folder) {
            (Some(model), _) => download(model).map_err(|error| {
                error.reword_unavailable(|cause| {
                    format!("--speech-model {name}: {cause}; check the name, or give a folder")
                })
            }),
            (None, Some(folder)) if Self::open(folder).is_ok_and(|found| found.sha256 == self.sha256) => {
                checkpoint_in(folder)
            }
            (None, _) => Err(Error::Unavailable(format!(
                "the speech model {name} has moved or changed; give its folder with --speech-model"
            ))),
        }
    }
}

fn checkpoint_in(folder: &Path) -> Result<PathBuf> {
    read_if_whisper(&folder.join(CONFIG_FILE))?;
    hub::checkpoint_at(folder).ok_or_else(|| {
        Error::invalid(folder, format!("has no {}; give the model's own folder", CHECKPOINT_FILES.join(" or ")))
    })
}

/// The small files come first, so that a wrong name costs no large download.
fn download(model: HubModel) -> Result<PathBuf> {
    let fetch = |choices: &[&str]| download::hub_file(model, choices, &|path| read_json(path).map(drop));
    read_if_whisper(&fetch(&[CONFIG_FILE])?)?;
    let [whole, words, added] = VOCABULARY_FILES;
    if !fetch(&[whole, words])?.ends_with(whole) {
        fetch(&[added])?;
    }
    match fetch(&[GENERATION_FILE]) {
        Err(Error::Unavailable(cause)) => note(format_args!("note: word times may be rough, since {cause}")),
        other => drop(other?),
    }
    hub::locate(model)
}

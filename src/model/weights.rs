//! Finds a model's weights: given, beside the project, cached, or at their home.

use std::env;
use std::path::{Path, PathBuf};

use reelpack_dataset::store::Identity;
use reelpack_dataset::{cache, tokenizer};

use super::{Checkpoint, Model};
use crate::progress::note;
use crate::{Error, Result, download};
use reelpack_dataset::has_extension;

pub const STAND_IN_WARNING: &str = "These are STAND-IN weights, not trained ones: the features mean nothing.";

const FOLDER: &str = "pretrained_models";
/// The names of a checkpoint in a model's folder on the Hub, best first.
const HUB_FILES: [&str; 2] = ["model.safetensors", "pytorch_model.bin"];
/// Beside such a checkpoint, it says what the tensors' shapes cannot.
pub const CONFIG_FILE: &str = "config.json";

/// Where a model's authors publish a file.
#[derive(Clone, Copy)]
pub enum Home {
    Web {
        folder_url: &'static str,
        file: &'static str,
    },
    /// A name on the Hugging Face Hub.
    Hub(&'static str),
}

impl Home {
    /// What a copy is called: a file, or for the Hub a folder.
    pub fn name(self) -> &'static str {
        let (Self::Web { file: path, .. } | Self::Hub(path)) = self;
        path.rsplit('/').next().unwrap_or(path)
    }

    /// A copy that is on this machine already.
    pub fn find(self) -> Option<PathBuf> {
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join(FOLDER);
        let places = [FOLDER.into(), checkout, cache::folder()].map(|folder| folder.join(self.name()));
        let from_hub = if let Self::Hub(model) = self { cache::hub_folder(model) } else { None };
        places.iter().chain(&from_hub).find_map(|place| checkpoint_at(place))
    }

    /// A local copy, downloaded if there is none. `flag` is the option that takes one.
    pub(crate) fn locate(self, flag: &str, check: fn(&Path) -> Result<()>) -> Result<PathBuf> {
        let fetch = || match self {
            Self::Hub(model) => from_hub(model),
            Self::Web { folder_url, file } => {
                let folder_url = env::var("REELPACK_WEIGHTS_URL").unwrap_or_else(|_| folder_url.into());
                let (url, cached) =
                    (format!("{}/{file}", folder_url.trim_end_matches('/')), cache::folder().join(self.name()));
                note(format_args!("Downloading {url}"));
                download::fetch(&url, None, &cached, check).map(|()| cached)
            }
        };
        self.find().map_or_else(fetch, Ok).map_err(|error| {
            error.reword_unavailable(|cause| {
                let (name, cache) = (self.name(), cache::folder());
                format!(
                    "no {flag}: {cause}.\nGet {name} and pass it with --{flag}, or put it in {FOLDER}/ or in {}/",
                    cache.display()
                )
            })
        })
    }
}

impl Model {
    /// The checkpoint that is `given` as a file, a folder or a name on the Hub, or else the model's usual one.
    pub fn locate_weights(self, given: Option<&Path>) -> Result<PathBuf> {
        let Some(given) = given else {
            return self.card().home.locate("weights", is_checkpoint).map_err(|error| match self {
                Self::S3d => error.reword_unavailable(|cause| {
                    format!("{cause}.\nOr use --model xclip, a video-text model whose weights download by themselves")
                }),
                _ => error,
            });
        };
        let is_file_name =
            given.exists() || has_extension(given, &["pth", "pt", "bin", "pkl", "safetensors", "ckpt", "tar"]);
        match given.to_str().filter(|name| !is_file_name && name.contains('/') && cache::hub_folder(name).is_some()) {
            Some(name) => from_hub(name).map_err(|error| {
                error.reword_unavailable(|cause| format!("--weights {name} is no file, and {cause}; check the name"))
            }),
            None if given.is_dir() => checkpoint_at(given).ok_or_else(|| {
                Error::invalid(given, format!("has no {}; give the checkpoint itself", HUB_FILES.join(" or ")))
            }),
            None => Ok(given.to_owned()),
        }
    }

    /// The tokenizer beside CLIP's `weights`, or else that of the model's home: they all have the same.
    pub(crate) fn locate_tokenizer(self, weights: &Path) -> Result<PathBuf> {
        match (weights.with_file_name(tokenizer::FILE_NAME), self.card().home) {
            (beside, Home::Hub(model)) if !beside.exists() => download::hub_tokenizer(model).map_err(|error| {
                error.reword_unavailable(|cause| format!("no tokenizer: {cause}; put it at {}", beside.display()))
            }),
            (beside, _) => Ok(beside),
        }
    }
}

fn is_checkpoint(path: &Path) -> Result<()> {
    Checkpoint::open(path).map(drop)
}

fn checkpoint_at(place: &Path) -> Option<PathBuf> {
    [place.to_owned()].into_iter().chain(HUB_FILES.map(|file| place.join(file))).find(|path| path.is_file())
}

fn from_hub(model: &str) -> Result<PathBuf> {
    if let Some(cached) = cache::hub_folder(model).as_deref().and_then(checkpoint_at) {
        return Ok(cached);
    }
    note(format_args!("Downloading {model} from the Hugging Face Hub"));
    // The config comes first, so that cached weights always have it.
    download::hub_file(model, CONFIG_FILE, |path| {
        Ok(reelpack_dataset::json::read::<serde_json::Value>(path).map(drop)?)
    })?;
    download::hub_file(model, HUB_FILES[0], is_checkpoint).or_else(|error| match error {
        Error::Unavailable(_) => download::hub_file(model, HUB_FILES[1], is_checkpoint).map_err(|_| error),
        other => Err(other),
    })
}

impl Checkpoint {
    pub fn identity(&self) -> Result<Identity> {
        Ok(Identity { stand_in: self.is_stand_in(), sha256: reelpack_dataset::sha256(self.path())? })
    }
}

//! Finds a published file: beside the project, in the cache, or by downloading it.

use std::env;
use std::path::{Path, PathBuf};

use reelpack_dataset::{cache, json};
use reelpack_runtime::progress::note;
use reelpack_runtime::{Error, Result, download};

use crate::checkpoint::Checkpoint;

const FOLDER: &str = "pretrained_models";
const SAFETENSORS_FILE: &str = "model.safetensors";
const PYTORCH_FILE: &str = "pytorch_model.bin";
/// The names of a checkpoint in a model's folder on the Hub, best first.
pub(crate) const HUB_FILES: [&str; 2] = [SAFETENSORS_FILE, PYTORCH_FILE];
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

/// Refuses a download that is not the file that was asked for.
type Check = fn(&Path) -> Result<()>;

impl Home {
    /// What a copy is called: a file, or for the Hub a folder.
    pub fn name(self) -> &'static str {
        let (Self::Web { file: path, .. } | Self::Hub(path)) = self;
        path.rsplit('/').next().unwrap_or(path)
    }

    /// A copy that is on this machine already.
    pub fn find(self) -> Option<PathBuf> {
        let folders = [FOLDER.into(), checkout().join(FOLDER), cache::folder()];
        let mut places: Vec<PathBuf> = folders.iter().map(|folder| folder.join(self.name())).collect();
        if let Self::Hub(model) = self {
            places.extend(cache::hub_folder(model));
        }
        places.iter().find_map(|place| checkpoint_at(place))
    }

    /// A local copy, downloaded if there is none. `flag` is the option that takes one.
    pub(crate) fn locate(self, flag: &str, check: Check) -> Result<PathBuf> {
        if let Some(copy) = self.find() {
            return Ok(copy);
        }
        let add_remedy = |cause| {
            format!(
                "no {flag}: {cause}.\nGet {} and pass it with --{flag}, or put it in {FOLDER}/ or in {}/",
                self.name(),
                cache::folder().display()
            )
        };
        self.download(check).map_err(|error| error.reword_unavailable(add_remedy))
    }

    fn download(self, check: Check) -> Result<PathBuf> {
        match self {
            Self::Hub(model) => from_hub(model),
            Self::Web { folder_url, file } => {
                let folder_url = env::var("REELPACK_WEIGHTS_URL").unwrap_or_else(|_| folder_url.into());
                let url = format!("{}/{file}", folder_url.trim_end_matches('/'));
                let cached = cache::folder().join(self.name());
                note(format_args!("Downloading {url}"));
                download::fetch(&url, None, &cached, check)?;
                Ok(cached)
            }
        }
    }
}

/// The top of the checkout that Reelpack was built from, in which this crate is `crates/models`.
fn checkout() -> &'static Path {
    let this_crate = Path::new(env!("CARGO_MANIFEST_DIR"));
    this_crate.ancestors().nth(2).unwrap_or(this_crate)
}

pub(crate) fn check_checkpoint(path: &Path) -> Result<()> {
    Checkpoint::open(path).map(drop)
}

/// `place` itself if it is a file, or else the checkpoint in that folder.
pub(crate) fn checkpoint_at(place: &Path) -> Option<PathBuf> {
    if place.is_file() {
        return Some(place.to_owned());
    }
    HUB_FILES.iter().map(|file| place.join(file)).find(|path| path.is_file())
}

/// The checkpoint of a model on the Hub, from the cache if it is there.
pub(crate) fn from_hub(model: &str) -> Result<PathBuf> {
    if let Some(cached) = cache::hub_folder(model).as_deref().and_then(checkpoint_at) {
        return Ok(cached);
    }
    note(format_args!("Downloading {model} from the Hugging Face Hub"));
    // The config comes first, so that cached weights always have it.
    download::hub_file(model, CONFIG_FILE, |path| Ok(json::read::<serde_json::Value>(path).map(drop)?))?;
    match download::hub_file(model, SAFETENSORS_FILE, check_checkpoint) {
        Err(first @ Error::Unavailable(_)) => {
            download::hub_file(model, PYTORCH_FILE, check_checkpoint).map_err(|_| first)
        }
        result => result,
    }
}

//! Finds a model's weights and its vocabulary: those that the user gave, or else the usual ones.

use std::path::{Path, PathBuf};

use reelpack_dataset::cache::HubModel;
use reelpack_dataset::npy::read_strings;
use reelpack_dataset::{has_extension, tokenizer};
use reelpack_runtime::{Error, Result, download};

use crate::card::Text;
use crate::home::Home;
use crate::hub::{self, CHECKPOINT_FILES};
use crate::model::Model;

const CHECKPOINT_EXTENSIONS: [&str; 8] = ["json", "pth", "pt", "bin", "pkl", "safetensors", "ckpt", "tar"];

impl Model {
    /// The checkpoint that is `given` as a file, a folder or a name on the Hub, or else the model's usual one.
    pub fn locate_weights(self, given: Option<&Path>) -> Result<PathBuf> {
        let Some(given) = given else { return self.usual_weights() };
        if let Some(name) = as_hub_name(given) {
            let add_remedy = |cause| format!("--weights {name} is no file, and {cause}; check the name");
            hub::locate(name).map_err(|error| error.reword_unavailable(add_remedy))
        } else if given.is_dir() {
            hub::checkpoint_at(given).ok_or_else(|| {
                Error::invalid(given, format!("has no {}; give the checkpoint itself", CHECKPOINT_FILES.join(" or ")))
            })
        } else {
            Ok(given.to_owned())
        }
    }

    fn usual_weights(self) -> Result<PathBuf> {
        let card = self.card();
        card.home.locate("weights", &hub::check_checkpoint).map_err(|error| match card.advice {
            Some(advice) => error.reword_unavailable(|cause| format!("{cause}.\n{advice}")),
            None => error,
        })
    }

    /// The file that turns this model's texts into ids: `given`, the one beside its `weights`, or the usual one.
    pub fn locate_vocabulary(self, weights: &Path, given: Option<&Path>) -> Result<PathBuf> {
        let text = self.text()?;
        if let Some(given) = given {
            return Ok(given.to_owned());
        }
        match text {
            Text::Words { dictionary } => locate_dictionary(weights, dictionary),
            Text::Transformer => locate_tokenizer(weights, self.card().home),
        }
    }
}

/// `OWNER/NAME`, unless it is a path that exists or that looks like a checkpoint's.
fn as_hub_name(given: &Path) -> Option<HubModel<'_>> {
    if given.exists() || has_extension(given, &CHECKPOINT_EXTENSIONS) {
        return None;
    }
    HubModel::parse(given.to_str()?).filter(|model| model.name.contains('/'))
}

pub(crate) fn dictionary_at_hand(weights: &Path, dictionary: Home) -> Option<PathBuf> {
    Some(weights.with_file_name(dictionary.name())).filter(|beside| beside.exists()).or_else(|| dictionary.find())
}

fn locate_dictionary(weights: &Path, dictionary: Home) -> Result<PathBuf> {
    if let Some(copy) = dictionary_at_hand(weights, dictionary) {
        return Ok(copy);
    }
    dictionary.locate("dictionary", &|path| Ok(read_strings(path).map(drop)?))
}

/// Weights that lie elsewhere than the model's `home` can do with its tokenizer.
fn locate_tokenizer(weights: &Path, home: Home) -> Result<PathBuf> {
    let beside = weights.with_file_name(tokenizer::FILE_NAME);
    match home {
        Home::Hub(model) if !beside.exists() => download::hub_tokenizer(model).map_err(|error| {
            error.reword_unavailable(|cause| format!("no tokenizer: {cause}; put it at {}", beside.display()))
        }),
        _ => Ok(beside),
    }
}

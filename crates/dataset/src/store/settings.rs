//! What rows, tokens and whole datasets were made with.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Features, FeaturesManifest, Manifest, Recipe};
use crate::generation::Generation;
use crate::npy::{Dtype, RowType};
use crate::shards::Shards;
use crate::{Checksum, Error, Result, layout};

/// Which weights made a set of features.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// Of the checkpoint, or of its shards one after the other.
    pub sha256: String,
    /// Of the `config.json` beside it, or `"none"`, for a model that reads one. The first release left it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_sha256: Option<String>,
    /// For each of the model's files that has a known SHA-1, by its usual name, whether the one at hand had it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sha1_matches: BTreeMap<String, bool>,
    /// Set for weights that are marked as invented. Its absence does not prove that they are trained.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stand_in: bool,
}

impl Identity {
    /// Whether both give the same rows, as far as is known.
    pub fn is_same(&self, other: &Self) -> bool {
        let configs = self.config_sha256.as_ref().zip(other.config_sha256.as_ref());
        self.sha256 == other.sha256 && configs.is_none_or(|(ours, theirs)| ours == theirs)
    }

    /// Refuses the weights at `path`, which are `found`, for use with features that these made.
    pub fn must_be(&self, found: &Self, path: &Path) -> Result<()> {
        if self.is_same(found) {
            return Ok(());
        }
        let difference = match &self.config_sha256 {
            Some(config) if self.sha256 == found.sha256 => {
                format!("another config.json (SHA-256 {config}); put that one beside the weights")
            }
            _ => format!("other weights (SHA-256 {}); give those with --weights", self.sha256),
        };
        Err(Error::invalid(path, format!("the features were made with {difference}")))
    }
}

/// Everything that changes the rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub model: String,
    /// Of a model that was given by its name on the Hub or by its folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub family: Option<String>,
    pub weights: Identity,
    #[serde(flatten)]
    pub recipe: Recipe,
    pub width: usize,
    pub l2_normalize: bool,
    pub dtype: Dtype,
}

impl Settings {
    /// Of the rows in a dataset, a folder of features or one of shards; `None` if nothing there says.
    pub fn find(folder: &Path) -> Result<Option<Self>> {
        let dataset = Generation::folder_of(folder);
        let read =
            |dataset: &Path| Generation::open(dataset, |generation| Manifest::read(&generation.path(layout::MANIFEST)));
        if let Some(manifest) = dataset.as_deref().map(read).transpose()?.flatten() {
            return Ok(Some(manifest.settings.extract));
        }
        if let Some(manifest) = Features::find(folder)?.manifest() {
            return Ok(Some(manifest.settings.clone()));
        }
        let shards = dataset.map_or(folder.to_owned(), |dataset| dataset.join(layout::SHARDS));
        Ok(FeaturesManifest::read(&Shards(&shards).model_file())?.map(|manifest| manifest.settings))
    }

    pub fn row_type(&self) -> RowType {
        RowType::new(self.dtype, &[self.width])
    }

    /// Refuses to add rows of these settings to a folder that has `theirs`.
    pub fn must_match(&self, theirs: &Self, folder: &Path) -> Result<()> {
        let weights = if self.weights.is_same(&theirs.weights) { &theirs.weights } else { &self.weights };
        let ours = Self { weights: weights.clone(), ..self.clone() };
        let Value::Object(ours) = json!(ours) else { unreachable!("a struct is an object") };
        // The same weights may be named by a folder one day, and on the Hub the next.
        let counts = |name: &str| name != "model" || self.family.is_none() || self.family != theirs.family;
        let theirs = json!(theirs);
        let differing = ours.iter().filter(|(name, value)| counts(name) && theirs[name] != **value);
        let differences: String = differing
            .map(|(name, value)| format!("\n  {name} is {} there, and {value} in this run", theirs[name]))
            .collect();
        if differences.is_empty() {
            return Ok(());
        }
        let problem = "its features were made with other settings; use the same, or another --out";
        Err(Error::invalid(folder, format!("{problem}:{differences}")))
    }
}

/// What a dataset was built with, and later builds go on with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BuildSettings {
    pub extract: Settings,
    /// Each other stage's and output's options, by its name. Only it knows their type.
    #[serde(flatten)]
    pub others: Map<String, Value>,
    /// `None` without captions.
    pub tokenize: Option<TokenSettings>,
}

/// What a set of token shards was made with.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TokenSettings {
    /// Its name in the shards' file names.
    pub tokenizer: String,
    pub sha256: String,
    pub truncate: bool,
}

impl TokenSettings {
    /// The settings of the set with this `prefix`, if it has them beside it.
    pub fn read(shards: Shards, prefix: &str) -> Result<Option<Self>> {
        crate::json::read(&shards.token_settings(prefix))
    }

    pub fn write(&self, shards: Shards, prefix: &str) -> Result<Checksum> {
        crate::json::write(&shards.token_settings(prefix), self)
    }

    /// What the names of a build's shards of this set start with.
    pub fn prefix(&self) -> String {
        format!("{}.{}.", layout::CAPTIONS_STEM, self.tokenizer)
    }
}

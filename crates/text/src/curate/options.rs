//! What users choose about curation.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::limits::Limits;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// Codes of the spoken languages to keep, or `any`.
    pub keep_language: Vec<String>,
    pub limit: Limits,
    /// A file with a word or phrase on each line. Videos that say any are removed.
    #[serde(serialize_with = "as_text")]
    pub block_list: Option<PathBuf>,
    /// If there are any, only videos under one of these licences are kept. `cc-by` stands for YouTube's.
    pub licence: Vec<String>,
    /// Cues whose text has a lower cosine than this with their features are dropped.
    pub min_picture_match: Option<f64>,
    /// Whether to keep only one video of each group of near-duplicates.
    pub drop_duplicates: bool,
    /// Whether to mask e-mail addresses and phone numbers.
    pub mask_contacts: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            keep_language: vec!["en".into()],
            limit: Limits::default(),
            block_list: None,
            licence: Vec::new(),
            min_picture_match: None,
            drop_duplicates: true,
            mask_contacts: true,
        }
    }
}

impl Options {
    /// For a manifest, which does not tell where on a machine a dataset was made: the block list has only its name.
    pub fn settings(&self) -> Value {
        let block_list = self.block_list.as_deref().and_then(Path::file_name).map(PathBuf::from);
        json!(Self { block_list, ..self.clone() })
    }
}

/// Serde's own way fails on a path that is not UTF-8.
fn as_text<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(serializer)
}

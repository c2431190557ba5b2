//! Finds and reads a tokenizer's file.

use std::path::{Path, PathBuf};

use tokenizers::{EncodeOptions, Token, Tokenizer};

use crate::cache::HubModel;
use crate::{Error, Result, read_text};

/// The tokenizer of MMPT.
pub const BERT: &str = "google-bert/bert-base-uncased";
pub const FILE_NAME: &str = "tokenizer.json";

/// Whether `source` names a file or folder, as opposed to a model on the Hugging Face Hub.
pub fn is_local(source: &str) -> bool {
    Path::new(source).exists() || source.ends_with(".json") || HubModel::parse(source).is_none()
}

/// A tokenizer that adds no special token, and neither pads nor cuts.
pub struct Plain {
    pub inner: Tokenizer,
    pub path: PathBuf,
    options: EncodeOptions,
}

impl Plain {
    /// `source` is a `tokenizer.json`, its folder, or a name on the Hub that has been fetched.
    pub fn open(source: &str) -> Result<Self> {
        let Some(model) = HubModel::parse(source).filter(|_| !is_local(source)) else {
            return Self::read(source.as_ref());
        };
        let Some(path) = model.cached(FILE_NAME) else {
            let remedy = format!("run `reelpack fetch --only tokenizer --tokenizer {source}`, or give its file");
            return Err(Error::invalid(source, format!("this tokenizer has not been fetched; {remedy}")));
        };
        Self::read(&path)
    }

    /// `path` is a `tokenizer.json` or its folder.
    pub fn read(path: &Path) -> Result<Self> {
        let path = if path.is_dir() { path.join(FILE_NAME) } else { path.to_owned() };
        let inner = tokenizers::from_str(&read_text(&path)?).map_err(|error| {
            Error::invalid(&path, format!("is not a {FILE_NAME} of the tokenizers library ({error}); give one"))
        })?;
        Ok(Self { inner, path, options: EncodeOptions::no_specials().without_padding().without_truncation() })
    }

    pub fn append(&self, text: &str, tokens: &mut Vec<Token>) -> Result<()> {
        self.inner.encode_into(text, &self.options, tokens).map_err(|error| {
            Error::invalid(&self.path, format!("cannot encode {text:?} ({error}); use another tokenizer"))
        })
    }
}

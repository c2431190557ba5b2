//! The split that the user's metadata asks for.

use reelpack_dataset::layout::Split;
use serde_json::{Map, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wish {
    Listed(Split),
    /// In neither list, and kept from leaking into train.
    Test,
}

impl Wish {
    /// By a video's column `split`. An error says what is wrong with the video.
    pub fn of(columns: &Map<String, Value>) -> Result<Option<Self>, String> {
        let Some(value) = columns.get("split") else { return Ok(None) };
        Ok(match value.as_str().map(|name| name.trim().to_lowercase()).as_deref() {
            Some("") => None,
            Some("train" | "training") => Some(Self::Listed(Split::Train)),
            Some("val" | "valid" | "validate" | "validation" | "dev") => Some(Self::Listed(Split::Val)),
            Some("test" | "testing") => Some(Self::Test),
            _ => return Err(format!("has the split {value}; make it train, val or test, or rename the column")),
        })
    }
}

//! The split that the user's metadata asks for, or else a benchmark's annotations.

use reelpack_dataset::Subset;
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
        match value.as_str().map(str::trim) {
            Some("") => Ok(None),
            Some(name) if let Some(subset) = Subset::named(name) => Ok(Some(subset.into())),
            _ => Err(format!("has the split {value}; make it train, val or test, or rename the column")),
        }
    }
}

impl From<Subset> for Wish {
    fn from(subset: Subset) -> Self {
        match subset {
            Subset::Train => Self::Listed(Split::Train),
            Subset::Val => Self::Listed(Split::Val),
            Subset::Test => Self::Test,
        }
    }
}

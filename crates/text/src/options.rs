//! What users tell us about their caption files, where the files do not say.

use reelpack_dataset::id::Naming;
use serde::{Deserialize, Serialize};

use crate::track::Kind;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// Chooses among a video's files, such as `id.de.vtt`.
    pub language: Option<String>,
    #[serde(rename = "ids")]
    pub naming: Naming,
    pub hints: Hints,
}

/// What holds for certain files, and not for others.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Hints {
    /// `None` leaves it to each file.
    pub kind: Option<Kind>,
    pub columns: ColumnNames,
    /// Of the times whose file gives no unit.
    pub time_unit: Option<TimeUnit>,
}

/// What a table calls its columns. Those that are not given are found by their usual names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct ColumnNames {
    pub id: Option<String>,
    /// Each holds a caption of its own.
    pub texts: Vec<String>,
    /// [`Self::NO_TIMES`] has any times passed over.
    pub start: Option<String>,
    pub end: Option<String>,
}

impl ColumnNames {
    pub const NO_TIMES: &str = "none";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TimeUnit {
    Seconds,
    Milliseconds,
}

impl TimeUnit {
    pub(crate) fn to_seconds(self, time: f64) -> f64 {
        match self {
            Self::Seconds => time,
            Self::Milliseconds => time / 1e3,
        }
    }
}

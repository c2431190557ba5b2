//! What curation must be told about videos, since their text does not say.

use serde::Deserialize;

use super::rule::Rule;

pub trait Videos: Sync {
    /// The length of its features, if it has any that can be used.
    fn feature_seconds(&self, id: &str) -> Option<f64>;

    /// Asked at most once for a video, and only if a rule needs it, so it may read a file.
    fn facts(&self, id: &str) -> Facts;

    fn pictures(&self, _id: &str) -> Pictures {
        Pictures::default()
    }

    /// The one to keep of the videos that show the same as this one, unless that is itself.
    fn duplicate_of(&self, _id: &str) -> Option<&str> {
        None
    }
}

/// What has been measured of a video's file.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Pictures {
    pub duration: Option<f64>,
    pub width: Option<u32>,
    pub height: Option<u32>,
    pub black_share: Option<f64>,
    pub still_share: Option<f64>,
}

impl Pictures {
    /// `None` if it is not known, or the rule is about text.
    pub(super) fn measure(&self, rule: Rule) -> Option<f64> {
        match rule {
            Rule::MinDuration => self.duration,
            Rule::MinSide => Some(self.width?.min(self.height?).into()),
            Rule::MaxBlackShare => self.black_share,
            Rule::MaxStillShare => self.still_share,
            _ => None,
        }
    }
}

/// What a video's metadata says.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// In seconds.
    pub duration: Option<f64>,
    pub licence: Option<String>,
}

//! What curation must be told about videos, since their text does not say.

pub trait Videos: Sync {
    /// The length of its features, if it has any that can be used.
    fn feature_seconds(&self, id: &str) -> Option<f64>;

    /// Asked at most once for a video, and only if a rule needs it, so it may read a file.
    fn facts(&self, id: &str) -> Facts;
}

/// What a video's metadata says.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// In seconds.
    pub duration: Option<f64>,
    pub licence: Option<String>,
}

//! What rows were made with.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Which weights made a set of features.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub sha256: String,
    /// Set for weights that are marked as invented. Its absence does not prove that they are trained.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stand_in: bool,
}

impl Identity {
    /// Refuses the weights at `path`, which are `found`, for use with features that these made.
    pub fn must_be(&self, found: &Self, path: &Path) -> Result<()> {
        if self.sha256 == found.sha256 {
            return Ok(());
        }
        let problem =
            format!("the features were made with other weights (SHA-256 {}); give those with --weights", self.sha256);
        Err(Error::invalid(path, problem))
    }
}

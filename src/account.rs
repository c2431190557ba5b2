//! What a stage or an output of a build tells of its work.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The default is that of one that is off, or has nothing to tell.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Account {
    /// For the manifest.
    pub counts: Value,
    /// For people.
    pub text: String,
    /// Inputs that could not be used.
    pub failures: usize,
}

impl Account {
    pub fn new(summary: &(impl Serialize + Display), failures: usize) -> Self {
        Self { counts: json!(summary), text: summary.to_string(), failures }
    }
}

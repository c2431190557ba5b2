//! What the per-video stages have found out, each result under the fingerprint of what it was made from.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Columns, Features, Journal};
use crate::{Fingerprint, Result};

const FOLDER: &str = "facts";

/// One stage's columns for one video.
#[derive(Serialize, Deserialize)]
pub struct Fact {
    pub made_from: Fingerprint,
    pub columns: Columns,
}

#[derive(Default)]
pub struct Facts(HashMap<Fingerprint, Columns>);

impl Facts {
    pub fn read(features: &Features) -> Result<Self> {
        let facts = Journal::read(&features.folder().join(FOLDER), |fact: Fact| (fact.made_from, fact.columns))?;
        Ok(Self(facts.into_iter().collect()))
    }

    pub fn journal(features: &Features) -> Journal<Fact> {
        Journal::new(features.folder().join(FOLDER))
    }

    pub fn extend(&mut self, facts: impl IntoIterator<Item = Fact>) {
        self.0.extend(facts.into_iter().map(|fact| (fact.made_from, fact.columns)));
    }

    pub fn get(&self, made_from: Fingerprint) -> Option<&Columns> {
        self.0.get(&made_from)
    }
}

//! What curation decides about a video, and how that is listed.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::rule::Rule;
use crate::mask::Masked;
use crate::track::{Cue, Kind};

const PICTURE_RULE: &str = "min_picture_match";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub id: String,
    pub outcome: Outcome,
    /// Those that did not match their pictures, masked. A video may have been removed for having no others.
    pub dropped_cues: Vec<DroppedCue>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Kept(Kept),
    Removed(Removal),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    /// That of its track.
    pub source: String,
    /// After masking and dropping.
    pub cues: Vec<Cue>,
    pub kind: Kind,
    /// Whether they differ from those that were given.
    pub is_changed: bool,
    pub masked: Masked,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DroppedCue {
    pub cue: Cue,
    pub cosine: f32,
}

/// The first rule that a video broke, with what the rule found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Removal {
    /// The one that it has, if any is known.
    Licence(Option<String>),
    /// The phrase that it says.
    BlockList(String),
    /// The ISO 639-3 code of the one that it is in.
    Language(String),
    Limit {
        rule: Rule,
        value: f64,
    },
    NearDuplicate {
        of: String,
        shared_bands: usize,
    },
    /// It shows the same as a video that stays.
    Copy {
        of: String,
    },
    /// Every cue that has a picture was dropped.
    PictureMatch,
}

impl Removal {
    /// As the summary and the list of removals call it.
    pub fn rule(&self) -> String {
        match self {
            Self::Licence(_) => "licence".into(),
            Self::BlockList(_) => "block_list".into(),
            Self::Language(_) => "language".into(),
            Self::Limit { rule, .. } => rule.to_string(),
            Self::NearDuplicate { .. } => "near_duplicate".into(),
            Self::Copy { .. } => "copy".into(),
            Self::PictureMatch => PICTURE_RULE.into(),
        }
    }

    /// As the list of removals has it.
    pub fn value(&self) -> Value {
        match self {
            Self::Licence(licence) => json!(licence),
            Self::BlockList(text) | Self::Language(text) => json!(text),
            Self::Limit { value, .. } => json!(rounded(*value)),
            Self::NearDuplicate { of, shared_bands } => json!({"of": of, "shared_bands": shared_bands}),
            Self::Copy { of } => json!({"of": of}),
            Self::PictureMatch => json!("every cue"),
        }
    }
}

impl Decision {
    pub fn removed(id: String, removal: Removal) -> Self {
        Self { id, outcome: Outcome::Removed(removal), dropped_cues: Vec::new() }
    }

    /// Its lines of `removed.jsonl`, each with its line break: one for each dropped cue, then one if it is removed.
    pub fn removal_lines(&self) -> String {
        let mut lines = String::new();
        let mut add = |line: Value| lines += &format!("{line}\n");
        for DroppedCue { cue, cosine } in &self.dropped_cues {
            add(json!({"id": self.id, "rule": PICTURE_RULE, "value": rounded(f64::from(*cosine)), "cue": cue}));
        }
        if let Outcome::Removed(removal) = &self.outcome {
            add(json!({"id": self.id, "rule": removal.rule(), "value": removal.value()}));
        }
        lines
    }
}

fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}

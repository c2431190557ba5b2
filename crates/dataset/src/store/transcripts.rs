//! A folder with an `ID.json` for each video that a speech model has heard, and the record of every attempt.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Content, Failure, Features, Journal};
use crate::{Fingerprint, Key, Result, id};

/// Among the features.
const FOLDER: &str = "speech";
/// It is hidden, so that the folder can be given as captions.
const RECORDS: &str = ".transcribed";

/// One attempt. The highest `attempt` is the latest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Transcription {
    pub id: String,
    pub attempt: u32,
    /// Stands for the model and the language that was asked for.
    pub settings: Fingerprint,
    #[serde(flatten)]
    pub file: HeardFile,
    pub outcome: Outcome,
}

/// What tells one video file from another.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct HeardFile {
    pub content: Content,
    pub modified_ns: i64,
}

impl HeardFile {
    pub fn is(self, other: Self) -> bool {
        let are_hashed = self.content.xxh3.is_some() && other.content.xxh3.is_some();
        self.content.may_be(other.content) && (are_hashed || self.modified_ns == other.modified_ns)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Speech,
    NoSpeech,
    NoSound,
    Failed(Failure),
}

pub struct Transcripts {
    folder: PathBuf,
    latest: HashMap<Key, Transcription>,
    journal: Journal<Transcription>,
}

impl Transcripts {
    pub fn folder_among(features: &Path) -> PathBuf {
        features.join(FOLDER)
    }

    /// The folder need not exist.
    pub fn open(folder: &Path) -> Result<Self> {
        let mut all = Journal::read(&folder.join(RECORDS), |record: Transcription| record)?;
        all.sort_by_key(|record| (record.attempt, !matches!(record.outcome, Outcome::Failed(_))));
        let latest = all.into_iter().map(|record| (Key::of(&record.id), record)).collect();
        Ok(Self { folder: folder.to_owned(), latest, journal: Journal::new(folder.join(RECORDS)) })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn file(&self, id: &str) -> PathBuf {
        file_in(&self.folder, id)
    }

    pub fn latest(&self, id: &str) -> Option<&Transcription> {
        self.latest.get(&Key::of(id))
    }

    pub fn has_any_with(&self, settings: Fingerprint) -> bool {
        self.latest.values().any(|record| record.settings == settings)
    }

    /// Any file must have been written by now.
    pub fn record(&mut self, id: &str, settings: Fingerprint, file: HeardFile, outcome: Outcome) -> Result<()> {
        let attempt = self.latest(id).map_or(0, |latest| latest.attempt + 1);
        let record = Transcription { id: id.to_owned(), attempt, settings, file, outcome };
        self.journal.append(&record)?;
        self.latest.insert(Key::of(id), record);
        Ok(())
    }
}

impl Features {
    pub(super) fn transcript_file(&self, id: &str) -> PathBuf {
        file_in(&Transcripts::folder_among(self.folder()), id)
    }
}

fn file_in(folder: &Path, id: &str) -> PathBuf {
    folder.join(format!("{}.json", id::normalized(id)))
}

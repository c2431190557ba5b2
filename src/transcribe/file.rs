//! One `ID.json`: Whisper's fields, and one more that names the model.

use std::path::Path;

use reelpack_dataset::{read_text, write_file};
use reelpack_speech::Transcript;
use serde::{Deserialize, Serialize};

use super::SpeechModel;
use crate::{Error, Result};

#[derive(Serialize, Deserialize)]
struct File {
    #[serde(flatten)]
    transcript: Transcript,
    speech_model: String,
}

pub(super) fn write(path: &Path, transcript: Transcript, model: &SpeechModel) -> Result<()> {
    let json = serde_json::to_vec(&File { transcript, speech_model: model.name.clone() }).expect("plain data");
    Ok(write_file(path, &json).map(drop)?)
}

pub(crate) fn read(path: &Path) -> Result<Transcript> {
    let file: Result<File, _> = serde_json::from_str(&read_text(path)?);
    Ok(file.map_err(|error| Error::invalid(path, format!("is damaged ({error}); delete it")))?.transcript)
}

/// Other tools keep metadata and transcripts under the same name, and those must not be overwritten.
pub(super) fn is_ours(path: &Path) -> bool {
    read(path).is_ok()
}

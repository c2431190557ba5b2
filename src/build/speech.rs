//! A build's part in transcription: its settings, and the other text that spares a video from it.

use std::path::{Path, PathBuf};

use reelpack_dataset::generation::Generation;
use reelpack_dataset::layout;
use reelpack_dataset::store::{Facts, State, Store, Transcripts, Video};

use super::{Options, recipe};
use crate::Result;
use crate::extract::Extraction;
use crate::transcribe::untexted::{self, OtherText};
use crate::transcribe::{self, Summary};

/// Finds a wrong model or language before days of extraction. One that has been used here needs no check.
pub fn rehearse(out: &Path, options: &Options) -> Result<()> {
    let Some(settings) = options.speech() else { return Ok(()) };
    let transcripts = Transcripts::open(&Transcripts::folder_among(&out.join(layout::FEATURES)))?;
    if transcripts.has_any_with(settings.fingerprint()) { Ok(()) } else { settings.prepare().map(drop) }
}

/// `held` is what the dataset knows of its videos. `None` if transcription is off.
pub fn transcribe(
    videos: &[PathBuf],
    extraction: &Extraction,
    held: &[Video],
    options: &Options,
) -> Result<Option<Summary>> {
    let Some(settings) = options.speech() else { return Ok(None) };
    let other = OtherText {
        held,
        captions: recipe::captions(videos, options)?,
        tracks: (options.captions.is_none() && !options.skip_text_tracks).then(|| options.reading()),
        facts: &Facts::read(&extraction.features)?,
    };
    untexted::transcribe(extraction, &other, &transcribe::Options::beside(settings, &options.extract)).map(Some)
}

/// For one part of a split, which opens no corpus. There are none unless transcription is on.
pub fn published_videos(out: &Path, options: &Options) -> Result<Vec<Video>> {
    Generation::open(out, |generation| {
        let store = generation.path(layout::STORE);
        let is_needed = options.transcribe && State::read(&store)?.is_some();
        Ok(if is_needed { Store(&store).read_videos()? } else { Vec::new() })
    })
}

//! The options of `transcribe`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use reelpack_dataset::Fingerprint;
use reelpack_dataset::id::Naming;
use reelpack_speech::Vocabulary;

use super::SpeechModel;
use crate::captions::language::Language;
use crate::extract::{Backend, Device, Precision};
use crate::models::Checkpoint;
use crate::models::speech::{SpeechConfig, SpeechSetup};
use crate::sources::Part;
use crate::worker::transcription::Setup;
use crate::{Result, extract};

/// What a transcript depends on, besides its video.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub model: SpeechModel,
    /// What is spoken, such as `de` or `German`; by default it is detected.
    pub language: Option<String>,
}

impl Settings {
    pub(crate) fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(("speech", &self.model.name, &self.model.sha256, self.language_code()))
    }

    fn language_code(&self) -> Option<String> {
        self.language.as_deref().filter(|tag| !tag.eq_ignore_ascii_case("auto")).map(|tag| Language::asked(tag).code)
    }

    /// Fetches the model and checks that it suits, without loading it. Returns its checkpoint.
    pub fn prepare(&self) -> Result<PathBuf> {
        let weights = self.model.locate()?;
        Checkpoint::open(&weights)?;
        SpeechConfig::beside(&weights)?;
        if let Some(code) = self.language_code() {
            Vocabulary::beside(&weights)?.language(&code)?;
        }
        Ok(weights)
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    pub settings: Settings,
    pub ids: Naming,
    pub split: Option<Part>,
    pub device: Device,
    pub backend: Backend,
    pub precision: Precision,
    /// Cores to use; by default all.
    pub threads: Option<NonZeroUsize>,
    pub retry_failed: bool,
    pub keep_truncated: bool,
    /// Seconds without a sign of life after which a worker is given up.
    pub stall_timeout: u32,
}

impl Default for Options {
    fn default() -> Self {
        let in_a_build = Self::beside(Settings::default(), &extract::Options::default());
        Self { keep_truncated: false, ..in_a_build }
    }
}

impl Options {
    /// For the videos that an extraction with these options has accepted, cut short or not.
    pub(crate) fn beside(settings: Settings, extraction: &extract::Options) -> Self {
        /// One window takes a large model far longer than one row takes any encoder.
        const PATIENCE: u32 = 5;
        let extract::Options { ids, split, device, backend, precision, threads, retry_failed, .. } = *extraction;
        let stall_timeout = extraction.stall_timeout.saturating_mul(PATIENCE);
        Self {
            settings,
            ids,
            split,
            device,
            backend,
            precision,
            threads,
            retry_failed,
            keep_truncated: true,
            stall_timeout,
        }
    }

    pub(super) fn setup(&self) -> Result<Setup> {
        let Self { device, backend, precision, keep_truncated, .. } = *self;
        let threads = self.threads.map_or_else(reelpack_runtime::cores, NonZeroUsize::get);
        let model = SpeechSetup { weights: self.settings.prepare()?.into(), device, backend, precision, threads };
        Ok(Setup { model, language: self.settings.language_code(), keep_truncated })
    }
}

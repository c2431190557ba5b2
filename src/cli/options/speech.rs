//! The flags of `transcribe`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, value_parser};
use reelpack::dataset::id::Naming;
use reelpack::extract::{Backend, Device, Precision};
use reelpack::sources::Part;
use reelpack::transcribe::SpeechModel;
use reelpack::{Result, transcribe};

use super::extraction::backends;
use super::{Flags, choice, namings, one_of, set};

#[derive(Args)]
pub struct SpeechModelName {
    /// A Whisper model, as OWNER/NAME on the Hugging Face Hub or a folder [default: openai/whisper-small]
    #[arg(long, value_name = "OWNER/NAME")]
    speech_model: Option<PathBuf>,
}

impl SpeechModelName {
    pub fn open(&self) -> Result<Option<SpeechModel>> {
        self.speech_model.as_deref().map(SpeechModel::open).transpose()
    }
}

#[derive(Args)]
pub struct Transcribing {
    #[command(flatten)]
    model: SpeechModelName,
    /// What is spoken, such as de or German [default: detected]
    #[arg(long, value_name = "TAG")]
    language: Option<String>,
    /// Which part of a video's path is its id [default: name]
    #[arg(long, ignore_case = true, value_parser = namings())]
    ids: Option<Naming>,
    /// Transcribe only part I of N, counted from 0
    #[arg(long, value_name = "I/N")]
    split: Option<Part>,
    /// auto, cpu, cuda (every visible card) or cuda:N [default: auto]
    #[arg(long)]
    device: Option<Device>,
    /// [default: auto]
    #[arg(long, ignore_case = true, value_parser = backends())]
    backend: Option<Backend>,
    /// [default: auto]
    #[arg(long, ignore_case = true, value_parser = one_of([
        choice("auto", Precision::Auto, "int16 on our own kernels, and fp16 on a GPU"),
        choice("exact", Precision::Exact, "Multiply in f32"),
    ]))]
    precision: Option<Precision>,
    /// Cores to use [default: all]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Try again the videos that failed before
    #[arg(long)]
    retry_failed: bool,
    /// Transcribe what there is of videos that are cut short
    #[arg(long)]
    keep_truncated: bool,
    /// Give up on a video after this long without progress [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..))]
    stall_timeout: Option<u32>,
}

impl Flags for Transcribing {
    type Options = transcribe::Options;

    fn apply(self, options: &mut Self::Options) -> Result<()> {
        set(&mut options.settings.model, self.model.open()?);
        set(&mut options.settings.language, self.language);
        set(&mut options.ids, self.ids);
        set(&mut options.split, self.split);
        set(&mut options.device, self.device);
        set(&mut options.backend, self.backend);
        set(&mut options.precision, self.precision);
        set(&mut options.threads, self.threads);
        set(&mut options.stall_timeout, self.stall_timeout);
        options.retry_failed |= self.retry_failed;
        options.keep_truncated |= self.keep_truncated;
        Ok(())
    }
}

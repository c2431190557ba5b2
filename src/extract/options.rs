//! The options of `extract`, with MMPT's spellings as aliases.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::ArgAction::Set;
use clap::builder::BoolishValueParser;

use crate::model::Model;
use crate::plan::Part;
use crate::video::{Recipe, Scaler};
use crate::worker::protocol::{Backend, Device, Precision};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Extraction")]
#[group(id = "extraction")]
#[non_exhaustive]
pub struct Options {
    #[arg(long, alias = "type", value_enum, ignore_case = true, default_value_t)]
    pub model: Model,
    /// Checkpoint (.pth or .safetensors) [default: from pretrained_models/ or the cache, else downloaded]
    #[arg(long, value_name = "FILE")]
    pub weights: Option<PathBuf>,
    /// Extract only part I of N, counted from 0
    #[arg(long, value_name = "I/N")]
    pub split: Option<Part>,
    /// auto, cpu, cuda (every visible card) or cuda:N
    #[arg(long, default_value = "auto")]
    pub device: Device,
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub backend: Backend,
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub precision: Precision,
    /// Cores to use [default: all]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Clips that libtorch takes at a time [default: 32 on a GPU]
    #[arg(long, alias = "batch_size", value_name = "N")]
    pub batch_size: Option<NonZeroUsize>,
    /// Store fp16 (1) or f32 (0)
    #[arg(long, alias = "half_precision", value_name = "0|1", default_value = "1")]
    #[arg(action = Set, value_parser = BoolishValueParser::new())]
    pub half_precision: bool,
    /// Divide each row by its L2 norm
    #[arg(long, alias = "l2_normalize", value_name = "0|1", default_value = "1")]
    #[arg(action = Set, value_parser = BoolishValueParser::new())]
    pub l2_normalize: bool,
    /// Mirror every video
    #[arg(long, value_name = "0|1", default_value = "0", num_args = 0..=1, default_missing_value = "1")]
    #[arg(action = Set, value_parser = BoolishValueParser::new())]
    pub hflip: bool,
    /// [default: bicubic, or the one that fits a folder adopted from MMPT]
    #[arg(long, value_enum, ignore_case = true)]
    pub scaler: Option<Scaler>,
    /// Frames in a row; an even number [default: 30]
    #[arg(long, value_name = "FRAMES", value_parser = clap::value_parser!(u16).range(1..=512))]
    pub window: Option<u16>,
    /// Store S3D's 1024-d pooled vector in place of its 512-d embedding
    #[arg(long)]
    pub pooled: bool,
    /// Try again the videos that failed before
    #[arg(long)]
    pub retry_failed: bool,
    /// Keep the features of videos that are cut short
    #[arg(long)]
    pub keep_truncated: bool,
    /// Give up on a video after this long without a row
    #[arg(long, value_name = "SECONDS", default_value_t = Self::default().stall_timeout)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub stall_timeout: u32,
    /// MMPT's loader count. Every thread here decodes, so it changes nothing.
    #[arg(long = "num_decoding_thread", alias = "num-decoding-thread", hide = true)]
    pub(super) num_decoding_thread: Option<usize>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            model: Model::default(),
            weights: None,
            split: None,
            device: Device::default(),
            backend: Backend::default(),
            precision: Precision::default(),
            threads: None,
            batch_size: None,
            half_precision: true,
            l2_normalize: true,
            hflip: false,
            scaler: None,
            window: None,
            pooled: false,
            retry_failed: false,
            keep_truncated: false,
            stall_timeout: 120,
            num_decoding_thread: None,
        }
    }
}

impl Options {
    pub(super) fn recipe(&self) -> crate::Result<Recipe> {
        let usual = self.model.recipe();
        let window = self.window.map_or(usual.window, usize::from);
        if !window.is_multiple_of(2) {
            return Err(crate::Error::Usage(format!(
                "S3D folds frames in pairs, so --window must be even, not {window}"
            )));
        }
        Ok(Recipe { window, scaler: self.scaler.unwrap_or_default(), hflip: self.hflip, ..usual })
    }

    pub(crate) fn locate_weights(&self) -> crate::Result<PathBuf> {
        self.weights.clone().map_or_else(|| self.model.home().locate(), Ok)
    }

    pub(super) fn thread_count(&self) -> usize {
        self.threads.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }
}

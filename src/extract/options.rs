//! The options of `extract`, with MMPT's spellings as aliases.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::ArgAction::Set;
use clap::builder::BoolishValueParser;

use reelpack_dataset::npy::Dtype;

use super::folder::Settings;
use crate::model::{Checkpoint, Identity, Model};
use crate::plan::Part;
use crate::video::{Recipe, Scaler};
use crate::worker::protocol::{Backend, Device, Precision};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Preset {
    /// 30 fps, 30 frames a row, the 512-d embedding
    #[default]
    Mmpt,
    /// 16 fps, 16 frames a row, the 1024-d pooled vector
    Univl,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Extraction")]
#[group(id = "extraction")]
#[non_exhaustive]
pub struct Options {
    /// `reelpack models` describes them
    #[arg(long, alias = "type", value_enum, ignore_case = true, default_value_t)]
    pub model: Model,
    /// Another project's way of running S3D
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub preset: Preset,
    /// A checkpoint, its folder, or a name on the Hugging Face Hub [default: from pretrained_models/ or the cache, else downloaded]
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
    /// Clips that libtorch takes at a time [default: by model and device]
    #[arg(long, alias = "batch_size", value_name = "N")]
    pub batch_size: Option<NonZeroUsize>,
    /// Store fp16 (1) or f32 (0); for vae, int16 or int32
    #[arg(long, alias = "half_precision", value_name = "0|1", default_value = "1")]
    #[arg(action = Set, value_parser = BoolishValueParser::new())]
    pub half_precision: bool,
    /// Divide each row by its L2 norm; never for vae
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
    /// Frames a second [default: the model's]
    #[arg(long, value_name = "RATE", value_parser = frame_rate)]
    pub fps: Option<f64>,
    /// Frames from the start of one row to the next [default: the model's, or --window if that is given]
    #[arg(long, value_name = "FRAMES", value_parser = clap::value_parser!(u16).range(1..))]
    pub stride: Option<u16>,
    /// Frames in a row [default: the model's]
    #[arg(long, value_name = "FRAMES", value_parser = clap::value_parser!(u16).range(1..=512))]
    pub window: Option<u16>,
    /// Store S3D's 1024-d pooled vector in place of its 512-d embedding
    #[arg(long)]
    pub pooled: bool,
    /// Store the 8192 logits behind each of vae's ids in their place: 16 MB a row
    #[arg(long)]
    pub logits: bool,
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
            preset: Preset::default(),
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
            fps: None,
            stride: None,
            window: None,
            pooled: false,
            logits: false,
            retry_failed: false,
            keep_truncated: false,
            stall_timeout: 120,
            num_decoding_thread: None,
        }
    }
}

fn frame_rate(text: &str) -> Result<f64, &'static str> {
    let (frames, seconds) = text.split_once('/').unwrap_or((text, "1"));
    let rate = frames.trim().parse::<f64>().and_then(|frames| Ok(frames / seconds.trim().parse::<f64>()?));
    rate.ok().filter(|rate| (0.001..=1000.0).contains(rate)).ok_or("expected 0.001 to 1000, such as 16 or 30000/1001")
}

impl Options {
    /// Fails if the options do not suit the model.
    pub(crate) fn recipe(&self) -> Result<Recipe> {
        let only_for = [
            (self.preset != Preset::Mmpt, "--preset", Model::S3d),
            (self.pooled, "--pooled", Model::S3d),
            (self.logits, "--logits", Model::Vae),
        ];
        if let Some((_, flag, model)) = only_for.iter().find(|&&(is_given, _, model)| is_given && model != self.model) {
            return Err(Error::Usage(format!("{flag} is for --model {model}, not {}", self.model)));
        }
        let usual = self.model.card().recipe;
        let usual = if self.preset == Preset::Univl { Recipe::new(16.0, usual.size, 16) } else { usual };
        let window = self.window.map_or(usual.window, usize::from);
        if let Some(problem) = self.model.window_problem(window) {
            return Err(Error::Usage(format!("the model {} {problem}, not {window}", self.model)));
        }
        let stride = self.stride.or(self.window).map_or(usual.stride, usize::from);
        let (fps, scaler) = (self.fps.unwrap_or(usual.fps), self.scaler.unwrap_or_default());
        Ok(Recipe { fps, window, stride, scaler, hflip: self.hflip, ..usual })
    }

    /// Whether rows are taken from before the model's last step.
    pub(crate) fn is_raw(&self) -> bool {
        self.pooled || self.logits || self.preset == Preset::Univl
    }

    pub(super) fn width(&self, checkpoint: &Checkpoint) -> Result<usize> {
        self.model.width(checkpoint, self.is_raw())
    }

    pub(super) fn settings(&self, checkpoint: &Checkpoint) -> Result<Settings> {
        let dtype = match (self.model == Model::Vae && !self.logits, self.half_precision) {
            (true, true) => Dtype::I16,
            (true, false) => Dtype::I32,
            (false, true) => Dtype::F16,
            (false, false) => Dtype::F32,
        };
        Ok(Settings {
            model: self.model,
            width: self.width(checkpoint)?,
            weights: Identity::of(checkpoint)?,
            recipe: self.recipe()?,
            l2_normalize: self.l2_normalize && self.model != Model::Vae,
            dtype,
        })
    }

    pub(crate) fn locate_weights(&self) -> Result<PathBuf> {
        self.model.locate_weights(self.weights.as_deref())
    }

    pub(super) fn thread_count(&self) -> usize {
        self.threads.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }
}

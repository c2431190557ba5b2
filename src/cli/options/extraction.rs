//! The flags of extraction.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{BoolishValueParser, TypedValueParser};
use clap::{Args, value_parser};
use reelpack::dataset::id::Naming;
use reelpack::dataset::store::Scaler;
use reelpack::extract::{Backend, Device, Precision, Preset};
use reelpack::sources::Part;
use reelpack::{Result, extract};

use super::{Flags, choice, namings, one_of, set};
use crate::cli::model_name::{self, ModelName};

#[derive(Args)]
#[command(next_help_heading = "Extraction")]
pub struct Extraction {
    /// One of these, a folder, or OWNER/NAME on the Hugging Face Hub; see `reelpack models` [default: s3d]
    #[arg(long, alias = "type", value_parser = model_name::Parser)]
    model: Option<ModelName>,
    /// Another project's way of running S3D [default: mmpt]
    #[arg(long, ignore_case = true, value_parser = one_of([
        choice("mmpt", Preset::Mmpt, "30 fps, 30 frames a row, the 512-d embedding"),
        choice("univl", Preset::Univl, "16 fps, 16 frames a row, the 1024-d pooled vector"),
    ]))]
    preset: Option<Preset>,
    /// A checkpoint, its folder, or a name on the Hugging Face Hub [default: from pretrained_models/ or the cache, else downloaded]
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// Which part of a video's path is its id [default: name]
    #[arg(long, ignore_case = true, value_parser = namings())]
    ids: Option<Naming>,
    /// Extract only part I of N, counted from 0
    #[arg(long, value_name = "I/N")]
    pub split: Option<Part>,
    /// auto, cpu, cuda (every visible card) or cuda:N [default: auto]
    #[arg(long)]
    pub device: Option<Device>,
    /// [default: auto]
    #[arg(long, ignore_case = true, value_parser = backends())]
    backend: Option<Backend>,
    /// [default: auto]
    #[arg(long, ignore_case = true, value_parser = one_of([
        choice("auto", Precision::Auto, "The fastest arithmetic that stays within 2e-2 of f32 on a probe clip"),
        choice("exact", Precision::Exact, "True f32"),
    ]))]
    precision: Option<Precision>,
    /// Cores to use [default: all]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Clips that libtorch takes at a time [default: by model and device]
    #[arg(long, alias = "batch_size", value_name = "N")]
    batch_size: Option<NonZeroUsize>,
    /// Store fp16 (1) or f32 (0); for vae, int16 or int32 [default: 1]
    #[arg(long, alias = "half_precision", value_name = "0|1", value_parser = BoolishValueParser::new())]
    half_precision: Option<bool>,
    /// Divide each row by its L2 norm; never for vae [default: 1]
    #[arg(long, alias = "l2_normalize", value_name = "0|1", value_parser = BoolishValueParser::new())]
    l2_normalize: Option<bool>,
    /// Mirror every video [default: 0]
    #[arg(long, value_name = "0|1", num_args = 0..=1, default_missing_value = "1")]
    #[arg(value_parser = BoolishValueParser::new())]
    hflip: Option<bool>,
    /// [default: the model's, or the one that fits a folder adopted from MMPT]
    #[arg(long, ignore_case = true, value_parser = one_of([
        choice("bicubic", Scaler::Bicubic, "What MMPT gets from FFmpeg 5.1"),
        choice("bilinear", Scaler::Bilinear, "What MMPT got from FFmpeg 4.4, before 2022"),
    ]))]
    scaler: Option<Scaler>,
    /// Frames a second [default: the model's]
    #[arg(long, value_name = "RATE", value_parser = frame_rate)]
    fps: Option<f64>,
    /// Frames from the start of one row to the next [default: the model's, or --window if that is given]
    #[arg(long, value_name = "FRAMES", value_parser = value_parser!(u16).range(1..))]
    stride: Option<u16>,
    /// Frames in a row [default: the model's]
    #[arg(long, value_name = "FRAMES", value_parser = value_parser!(u16).range(1..=512))]
    window: Option<u16>,
    /// Store S3D's 1024-d pooled vector in place of its 512-d embedding
    #[arg(long)]
    pooled: bool,
    /// Store the 8192 logits behind each of vae's ids in their place: 16 MB a row
    #[arg(long)]
    logits: bool,
    /// Try again the videos that failed before
    #[arg(long)]
    retry_failed: bool,
    /// Keep the features of videos that are cut short
    #[arg(long)]
    keep_truncated: bool,
    /// Give up on a video after this long without a row [default: 120]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..))]
    stall_timeout: Option<u32>,
    /// MMPT's loader count. Every thread here decodes, so it changes nothing.
    #[arg(long = "num_decoding_thread", alias = "num-decoding-thread", hide = true)]
    _num_decoding_thread: Option<usize>,
}

impl Flags for Extraction {
    type Options = extract::Options;

    fn apply(self, options: &mut Self::Options) -> Result<()> {
        let given_model = self.model.as_ref().map(ModelName::open).transpose()?;
        // A model or a preset brings its own recipe.
        if given_model.is_some_and(|model| model != options.model) || self.preset.is_some() {
            let extract::Options { ids, precision, model, .. } = *options;
            *options = extract::Options::default();
            options.ids = ids;
            options.precision = precision;
            options.model = model;
        }
        if self.window.is_some_and(|window| Some(window) != options.window) {
            options.stride = None;
        }
        set(&mut options.ids, self.ids);
        set(&mut options.model, given_model);
        set(&mut options.preset, self.preset);
        set(&mut options.weights, self.weights);
        set(&mut options.split, self.split);
        set(&mut options.device, self.device);
        set(&mut options.backend, self.backend);
        set(&mut options.precision, self.precision);
        set(&mut options.threads, self.threads);
        set(&mut options.batch_size, self.batch_size);
        set(&mut options.half_precision, self.half_precision);
        set(&mut options.l2_normalize, self.l2_normalize);
        set(&mut options.hflip, self.hflip);
        set(&mut options.scaler, self.scaler);
        set(&mut options.fps, self.fps);
        set(&mut options.stride, self.stride);
        set(&mut options.window, self.window);
        set(&mut options.stall_timeout, self.stall_timeout);
        options.pooled |= self.pooled;
        options.logits |= self.logits;
        options.retry_failed |= self.retry_failed;
        options.keep_truncated |= self.keep_truncated;
        Ok(())
    }
}

pub(super) fn backends() -> impl TypedValueParser<Value = Backend> {
    one_of([
        choice("auto", Backend::Auto, "Our own kernels on x86-64 processors, libtorch elsewhere"),
        choice("native", Backend::Native, "Our own CPU kernels"),
        choice("libtorch", Backend::Libtorch, "PyTorch's"),
    ])
}

fn frame_rate(text: &str) -> Result<f64, &'static str> {
    let (frames, seconds) = text.split_once('/').unwrap_or((text, "1"));
    let rate = frames.trim().parse::<f64>().and_then(|frames| Ok(frames / seconds.trim().parse::<f64>()?));
    rate.ok().filter(|rate| (0.001..=1000.0).contains(rate)).ok_or("expected 0.001 to 1000, such as 16 or 30000/1001")
}

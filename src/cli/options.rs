//! The flags of each stage. A flag that is given changes the stage's options, and the others leave them
//! as they are: the defaults, or what a dataset has recorded.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};

use clap::builder::{BoolishValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};
use reelpack::build::{self, slurm};
use reelpack::captions::{curate, dedup};
use reelpack::dataset::id::Naming;
use reelpack::dataset::store::Scaler;
use reelpack::extract::{Backend, Device, Precision, Preset};
use reelpack::outputs::{export, report, shards, tokens};
use reelpack::retrieval::search;
use reelpack::sources::Part;
use reelpack::stages::corpus::split;
use reelpack::{Result, extract, text};

use super::captions::CaptionHints;
use super::model_name::{self, ModelName};

/// Flags that stand for the options `Self::Options`.
pub trait Flags: Sized {
    type Options: Default;

    /// It fails if a model cannot be looked up.
    fn apply(self, options: &mut Self::Options) -> Result<()>;

    /// The default options, as these flags change them.
    fn options(self) -> Result<Self::Options> {
        let mut options = Self::Options::default();
        self.apply(&mut options)?;
        Ok(options)
    }
}

pub fn set<T>(option: &mut T, given: Option<impl Into<T>>) {
    if let Some(value) = given {
        *option = value.into();
    }
}

/// One value of a flag that has few.
#[derive(Clone)]
pub struct Choice<T> {
    name: &'static str,
    value: T,
    help: &'static str,
}

pub fn choice<T>(name: &'static str, value: T, help: &'static str) -> Choice<T> {
    Choice { name, value, help }
}

pub fn one_of<T: Clone + Send + Sync + 'static>(
    choices: impl IntoIterator<Item = Choice<T>>,
) -> impl TypedValueParser<Value = T> {
    let choices: Vec<Choice<T>> = choices.into_iter().collect();
    let shown: Vec<_> = choices.iter().map(|choice| PossibleValue::new(choice.name).help(choice.help)).collect();
    PossibleValuesParser::new(shown).map(move |name| {
        let chosen = choices.iter().find(|choice| choice.name.eq_ignore_ascii_case(&name));
        chosen.expect("clap has checked the name").value.clone()
    })
}

pub fn namings() -> impl TypedValueParser<Value = Naming> {
    one_of([
        choice("name", Naming::Name, "The file's name: cats/001.mp4 is 001"),
        choice("path", Naming::Path, "Its folders too: cats/001.mp4 is cats__001"),
    ])
}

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
    #[arg(long, ignore_case = true, value_parser = one_of([
        choice("auto", Backend::Auto, "Our own kernels on x86-64 processors, libtorch elsewhere"),
        choice("native", Backend::Native, "Our own CPU kernels"),
        choice("libtorch", Backend::Libtorch, "PyTorch's"),
    ]))]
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

fn frame_rate(text: &str) -> Result<f64, &'static str> {
    let (frames, seconds) = text.split_once('/').unwrap_or((text, "1"));
    let rate = frames.trim().parse::<f64>().and_then(|frames| Ok(frames / seconds.trim().parse::<f64>()?));
    rate.ok().filter(|rate| (0.001..=1000.0).contains(rate)).ok_or("expected 0.001 to 1000, such as 16 or 30000/1001")
}

#[derive(Args)]
#[command(next_help_heading = "Deduplication")]
pub struct Deduplication {
    /// [default: words]
    #[arg(long, ignore_case = true, value_parser = one_of([
        choice("words", dedup::Method::Words, "Keep each spoken word once, whole and in order"),
        choice("mmpt", dedup::Method::Mmpt, "The published method, which matches characters and cuts some words"),
    ]))]
    method: Option<dedup::Method>,
    /// Seed of the mmpt method's draws [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl Flags for Deduplication {
    type Options = dedup::Options;

    fn apply(self, options: &mut Self::Options) -> Result<()> {
        set(&mut options.method, self.method);
        set(&mut options.seed, self.seed);
        Ok(())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Curation")]
pub struct Curation {
    /// Spoken languages to keep, comma-separated, or `any` [default: en]
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    keep_language: Option<Vec<String>>,
    /// Change a rule's threshold, or switch it off: --limit min_words=20 --limit min_stop_words=off
    #[arg(long, alias = "limits", value_name = "RULE=VALUE")]
    limit: Vec<curate::Limit>,
    /// Remove videos that say any word or phrase of this file, one a line
    #[arg(long, value_name = "FILE")]
    block_list: Option<PathBuf>,
    /// Keep only videos that have this licence; cc-by stands for YouTube's. Repeatable.
    #[arg(long, alias = "license", value_name = "NAME")]
    licence: Option<Vec<String>>,
    /// Drop cues whose text has a lower cosine than this with their features, by the model's text tower
    #[arg(long, value_name = "COSINE", allow_negative_numbers = true, value_parser = cosine)]
    min_picture_match: Option<f64>,
    /// Keep one video of each group of near-duplicates [default: 1]
    #[arg(long, value_name = "0|1", value_parser = BoolishValueParser::new())]
    drop_duplicates: Option<bool>,
    /// Mask e-mail addresses and phone numbers [default: 1]
    #[arg(long, value_name = "0|1", value_parser = BoolishValueParser::new())]
    mask_contacts: Option<bool>,
}

impl Flags for Curation {
    type Options = curate::Options;

    fn apply(self, options: &mut Self::Options) -> Result<()> {
        set(&mut options.keep_language, self.keep_language);
        set(&mut options.block_list, self.block_list);
        set(&mut options.licence, self.licence);
        set(&mut options.min_picture_match, self.min_picture_match);
        set(&mut options.drop_duplicates, self.drop_duplicates);
        set(&mut options.mask_contacts, self.mask_contacts);
        options.limit.extend(self.limit);
        Ok(())
    }
}

fn cosine(text: &str) -> Result<f64, &'static str> {
    let cosine = text.parse().ok().filter(|cosine| (-1.0..=1.0).contains(cosine));
    cosine.ok_or("expected a number from -1 to 1, such as 0.2")
}

#[derive(Args)]
#[command(next_help_heading = "Train and validation")]
pub struct Splitting {
    /// Share of the videos that goes to validation [default: 0.01]
    #[arg(long, value_name = "F", value_parser = fraction)]
    val_fraction: Option<f64>,
    /// Seed of the hash that picks them [default: 0]
    #[arg(long, value_name = "N")]
    split_seed: Option<u64>,
    /// Leave out a benchmark's videos, and their duplicates; a dataset remembers them. Repeatable.
    #[arg(long, value_name = "LIST")]
    exclude: Vec<PathBuf>,
    /// Go on even though some planned videos have not been attempted
    #[arg(long)]
    allow_incomplete: bool,
}

impl Flags for Splitting {
    type Options = split::Options;

    fn apply(self, options: &mut Self::Options) -> Result<()> {
        set(&mut options.drawing.val_fraction, self.val_fraction);
        set(&mut options.drawing.split_seed, self.split_seed);
        options.exclude.extend(self.exclude);
        options.allow_incomplete |= self.allow_incomplete;
        Ok(())
    }
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("expected a number from 0 to 1, such as 0.01")
}

#[derive(Args)]
#[command(next_help_heading = "Shards")]
pub struct Sharding {
    /// Videos in a shard [default: 4096]
    #[arg(long, value_name = "N")]
    shard_size: Option<NonZeroUsize>,
}

impl Flags for Sharding {
    type Options = shards::Options;

    fn apply(self, options: &mut Self::Options) -> Result<()> {
        set(&mut options.shard_size, self.shard_size);
        Ok(())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Tokens")]
pub struct Tokens {
    /// A name on the Hugging Face Hub, or a tokenizer.json [default: google-bert/bert-base-uncased]
    #[arg(long, value_name = "NAME|FILE")]
    pub tokenizer: Option<String>,
    /// Its name in the shards' file names [default: the Hub name's last part, or the file's folder]
    #[arg(long, value_name = "NAME")]
    tokenizer_name: Option<String>,
    /// Do as MMPT does: cut long cues short, and keep cues that start after the video's end
    #[arg(long, value_name = "0|1", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    #[arg(value_parser = BoolishValueParser::new())]
    truncate: Option<bool>,
}

impl Flags for Tokens {
    type Options = tokens::Options;

    fn apply(self, options: &mut Self::Options) -> Result<()> {
        if let Some(tokenizer) = self.tokenizer {
            options.tokenizer = tokenizer;
            options.tokenizer_name = None;
        }
        set(&mut options.tokenizer_name, self.tokenizer_name);
        set(&mut options.truncate, self.truncate);
        Ok(())
    }
}

#[derive(Args)]
pub struct Building {
    /// A caption file or folder [default: the files beside the videos, if there are any]
    #[arg(long, value_name = "PATH")]
    captions: Option<PathBuf>,
    /// Which of a video's caption files to take, such as de for ID.de.vtt [default: en, or the only one]
    #[arg(long, value_name = "CODE")]
    language: Option<String>,
    /// Without --captions, a video that has no caption file gets the subtitles inside its own file [default: 1]
    #[arg(long, value_name = "0|1", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    #[arg(value_parser = BoolishValueParser::new())]
    text_tracks: Option<bool>,
    /// A table with a row for each video, in CSV, JSON Lines or Parquet; its column `split` is obeyed. Repeatable.
    #[arg(long, value_name = "TABLE")]
    metadata: Vec<PathBuf>,
    /// Remove videos by the rules under Curation, which start from their defaults; --curate=0 turns them off
    #[arg(long, value_name = "0|1", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    #[arg(value_parser = BoolishValueParser::new())]
    curate: Option<bool>,
    /// For --min-picture-match: S3D's s3d_dict.npy, or the model's tokenizer.json [default: beside the weights]
    #[arg(long, alias = "dict", value_name = "FILE")]
    dictionary: Option<PathBuf>,
    /// Extract nothing: pack what the parts of a --split have extracted
    #[arg(long, conflicts_with = "split")]
    pub pack_only: bool,
    #[command(flatten)]
    pub extraction: Extraction,
    #[command(flatten)]
    hints: CaptionHints,
    #[command(flatten)]
    deduplication: Deduplication,
    #[command(flatten)]
    curation: Curation,
    #[command(flatten)]
    splitting: Splitting,
    #[command(flatten)]
    sharding: Sharding,
    #[command(flatten)]
    tokens: Tokens,
}

impl Building {
    /// The options that the dataset in `out` has recorded, as these flags change them.
    pub fn continuing(self, out: &Path) -> Result<build::Options> {
        let mut options = build::Options::recorded(out)?;
        self.apply(&mut options)?;
        Ok(options)
    }
}

impl Flags for Building {
    type Options = build::Options;

    fn apply(self, options: &mut Self::Options) -> Result<()> {
        set(&mut options.captions, self.captions);
        set(&mut options.language, self.language);
        self.hints.apply(options.hints_mut())?;
        set(&mut options.skip_text_tracks, self.text_tracks.map(|are_read| !are_read));
        options.metadata.extend(self.metadata);
        if let Some(curate) = self.curate {
            options.curate = curate;
            options.curation = curate::Options::default();
        }
        set(&mut options.dictionary, self.dictionary);
        options.pack_only |= self.pack_only;
        self.extraction.apply(&mut options.extract)?;
        self.deduplication.apply(&mut options.dedup)?;
        self.curation.apply(&mut options.curation)?;
        self.splitting.apply(&mut options.lists)?;
        self.sharding.apply(&mut options.shard)?;
        self.tokens.apply(&mut options.tokenize)?;
        Ok(())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Text tower")]
pub struct TextTower {
    /// The model that made the features [default: as their manifest says, else s3d]
    #[arg(long, value_parser = model_name::Parser)]
    model: Option<ModelName>,
    /// The weights that made them [default: those that were last used there, else the model's]
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// S3D's s3d_dict.npy, or the model's tokenizer.json [default: beside the weights, or found as they are]
    #[arg(long, alias = "dict", value_name = "FILE")]
    dictionary: Option<PathBuf>,
}

impl Flags for TextTower {
    type Options = text::Options;

    fn apply(self, options: &mut Self::Options) -> Result<()> {
        set(&mut options.model, self.model.as_ref().map(ModelName::open).transpose()?);
        set(&mut options.weights, self.weights);
        set(&mut options.dictionary, self.dictionary);
        Ok(())
    }
}

#[derive(Args)]
pub struct Searching {
    /// Moments to list [default: 10]
    #[arg(long, short = 'k', value_name = "N")]
    top: Option<NonZeroUsize>,
    /// At most this many of them from one video
    #[arg(long, value_name = "N")]
    per_video: Option<NonZeroUsize>,
    /// Show these captions [default: the dataset's]
    #[arg(long, value_name = "PATH")]
    captions: Option<PathBuf>,
    #[command(flatten)]
    tower: TextTower,
}

impl Flags for Searching {
    type Options = search::Options;

    fn apply(self, options: &mut Self::Options) -> Result<()> {
        set(&mut options.top, self.top);
        set(&mut options.per_video, self.per_video);
        set(&mut options.captions, self.captions);
        self.tower.apply(&mut options.text)?;
        Ok(())
    }
}

#[derive(Args)]
pub struct Reporting {
    /// The page [default: report.html in the folder]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Videos to show on a timeline [default: 6]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(..=50))]
    samples: Option<u8>,
    /// The captions before dedup [default: where the build found them]
    #[arg(long, value_name = "PATH")]
    captions: Option<PathBuf>,
}

impl Flags for Reporting {
    type Options = report::Options;

    fn apply(self, options: &mut Self::Options) -> Result<()> {
        set(&mut options.out, self.out);
        set(&mut options.samples, self.samples);
        set(&mut options.captions, self.captions);
        Ok(())
    }
}

pub fn export_formats() -> impl TypedValueParser<Value = &'static dyn export::Format> {
    one_of(export::FORMATS.iter().map(|&format| choice(format.name(), format, format.description())))
}

#[derive(Args)]
pub struct Exporting {
    /// The token shards to take, such as raw_caption_dedup.bert-base-uncased. [default: the latest build's]
    #[arg(long)]
    prefix: Option<String>,
    /// The token id that ends each video in a token file [default: BERT's SEP]
    #[arg(long, value_name = "ID", value_parser = value_parser!(i32).range(0..))]
    separator: Option<i32>,
    /// Megabytes of data after which a new tar or Parquet file begins [default: 500]
    #[arg(long, value_name = "MB")]
    file_size: Option<u32>,
}

impl Flags for Exporting {
    type Options = export::Options;

    fn apply(self, options: &mut Self::Options) -> Result<()> {
        set(&mut options.prefix, self.prefix);
        set(&mut options.separator, self.separator);
        set(&mut options.file_size, self.file_size);
        Ok(())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Slurm")]
pub struct Slurm {
    /// Tasks in the extraction array [default: 16]
    #[arg(long, alias = "jobs", alias = "parts", value_name = "N")]
    tasks: Option<NonZeroU32>,
    /// GPUs for each extraction task, as for sbatch --gpus: 1, or a100:2
    #[arg(long, value_name = "N")]
    gpus: Option<String>,
    /// Resources for each extraction task, as for sbatch --gres: gpu:1
    #[arg(long, value_name = "LIST")]
    gres: Option<String>,
    /// Cores for each task [default: 16 with a GPU, else the cluster's]
    #[arg(long, alias = "cpus", value_name = "N")]
    cpus_per_task: Option<NonZeroU32>,
    #[arg(long, value_name = "NAME")]
    partition: Option<String>,
    /// [default: --partition]
    #[arg(long, value_name = "NAME")]
    pack_partition: Option<String>,
    /// Time limit of each job, as for sbatch --time. A task that nears it is requeued.
    #[arg(long, value_name = "LIMIT")]
    time: Option<String>,
    /// Times that a job is requeued after it was killed or ran out of time [default: 20]
    #[arg(long, value_name = "N")]
    max_requeues: Option<u32>,
    /// A further option, such as --sbatch=--account=lab. One that asks for GPUs or nodes is for extraction alone.
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    sbatch: Vec<String>,
    /// A further option for the extraction alone
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    extract_sbatch: Vec<String>,
    /// A further option for the packing alone
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    pack_sbatch: Vec<String>,
    /// Print the two scripts and submit nothing
    #[arg(long)]
    pub dry_run: bool,
}

impl Flags for Slurm {
    type Options = slurm::Options;

    fn apply(self, options: &mut Self::Options) -> Result<()> {
        set(&mut options.tasks, self.tasks);
        set(&mut options.gpus, self.gpus);
        set(&mut options.cpus_per_task, self.cpus_per_task);
        set(&mut options.partition, self.partition);
        set(&mut options.pack_partition, self.pack_partition);
        set(&mut options.time, self.time);
        set(&mut options.max_requeues, self.max_requeues);
        set(&mut options.gres, self.gres);
        options.sbatch.extend(self.sbatch);
        options.extract_sbatch.extend(self.extract_sbatch);
        options.pack_sbatch.extend(self.pack_sbatch);
        Ok(())
    }
}

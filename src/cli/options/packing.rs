//! The flags of the stages after extraction, and of a whole build.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::BoolishValueParser;
use reelpack::captions::{curate, dedup};
use reelpack::outputs::{shards, tokens};
use reelpack::stages::corpus::split;
use reelpack::{Error, Result, build};

use super::{Extraction, Flags, SpeechModelName, choice, one_of, set};
use crate::cli::captions::CaptionHints;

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
    /// Leave out a benchmark's videos and their copies, by a list or by a folder of them; a dataset remembers them. Repeatable.
    #[arg(long, value_name = "LIST|DIR")]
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
    /// Find each video's shots, black and still stretches, motion and copies [default: 1]
    #[arg(long, value_name = "0|1", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    #[arg(value_parser = BoolishValueParser::new())]
    analyze: Option<bool>,
    /// A speech model writes the captions of the videos that have no other; --language tells it what is spoken
    #[arg(long, value_name = "0|1", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    #[arg(value_parser = BoolishValueParser::new())]
    transcribe: Option<bool>,
    #[command(flatten)]
    speech_model: SpeechModelName,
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
        set(&mut options.skip_analysis, self.analyze.map(|is_on| !is_on));
        set(&mut options.transcribe, self.transcribe);
        if let Some(model) = self.speech_model.open()? {
            if !options.transcribe && self.transcribe.is_none() {
                return Err(Error::Usage("--speech-model is given, but transcription is off; add --transcribe".into()));
            }
            options.speech_model = model;
        }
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

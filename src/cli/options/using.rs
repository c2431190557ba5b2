//! The flags of search, the report and exports.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{BoolishValueParser, TypedValueParser};
use clap::{Args, value_parser};
use reelpack::outputs::{export, report};
use reelpack::retrieval::search;
use reelpack::{Result, text};

use super::{Flags, choice, one_of, set};
use crate::cli::model_name::{self, ModelName};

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

#[derive(Clone, Copy)]
pub enum ExportFormat {
    /// One that is made from the shards.
    Shards(&'static dyn export::Format),
    Clips,
}

pub fn export_formats() -> impl TypedValueParser<Value = ExportFormat> {
    let of_shards =
        export::FORMATS.iter().map(|&format| choice(format.name(), ExportFormat::Shards(format), format.description()));
    one_of(of_shards.chain([choice("clips", ExportFormat::Clips, "An MP4 for each shot or cue, and metadata.csv")]))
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
    /// Give Lighthouse's queries their tokens' features, where the model has a text tower [default: 1]
    #[arg(long, value_name = "0|1", value_parser = BoolishValueParser::new())]
    query_features: Option<bool>,
    #[command(flatten)]
    tower: TextTower,
}

impl Flags for Exporting {
    type Options = export::Options;

    fn apply(self, options: &mut Self::Options) -> Result<()> {
        set(&mut options.prefix, self.prefix);
        set(&mut options.separator, self.separator);
        set(&mut options.file_size, self.file_size);
        set(&mut options.query_features, self.query_features);
        self.tower.apply(&mut options.text)
    }
}

//! The commands and their own arguments. The flags of the stages are in [`super::options`].

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use reelpack::dataset::downstream::Set;
use reelpack::dataset::tokenizer::BERT;

use super::captions::CaptionChoice;
use super::model_name::{self, ModelName};
use super::options::{
    Analyzing, Building, Curation, Cutting, Deduplication, ExportFormat, Exporting, Extraction, Reporting, Searching,
    Sharding, Slurm, Splitting, TextTower, Tokens, Transcribing, export_formats,
};

/// Turns videos, with any text or none, into a training set: features, captions, tables and MMPT's shards.
#[derive(Parser)]
#[command(name = "reelpack", version, max_term_width = 100)]
#[command(
    after_help = "Exit codes: 0 all done, 1 could not do the job, 2 wrong usage, 3 finished but some inputs failed."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
#[expect(clippy::large_enum_variant, reason = "there is only ever one")]
pub enum Command {
    /// Run every stage: add videos and their captions to a dataset, which goes on with its own settings
    #[command(after_help = "Example:\n  reelpack build --videos videos --captions raw_caption.json --out dataset")]
    Build(Build),
    /// Take videos out of a dataset, with their rows and text, and keep them out
    #[command(after_help = "Example:\n  reelpack remove dataset clip01 clip02")]
    Remove(Selected),
    /// Undo `remove` or --exclude for some videos
    #[command(after_help = "Example:\n  reelpack restore dataset --list benchmark.txt")]
    Restore(Selected),
    /// Turn each video into a file of features
    #[command(after_help = "Example:\n  reelpack extract --videos videos --out features --split 0/10")]
    Extract {
        #[command(flatten)]
        videos: Videos,
        /// Folder for the features
        #[arg(long, alias = "fdir", value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        flags: Extraction,
    },
    /// Find each video's shots, black and still stretches, motion and copies, with no model
    #[command(after_help = "Example:\n  reelpack analyze --videos videos --out analysis")]
    Analyze {
        #[command(flatten)]
        videos: Videos,
        /// Folder for videos.parquet and shots.parquet
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        flags: Analyzing,
    },
    /// Write down what is said in each video, as ID.json in Whisper's layout
    #[command(after_help = "Example:\n  reelpack transcribe --videos videos --out transcripts --language en")]
    Transcribe {
        #[command(flatten)]
        videos: Videos,
        /// Folder for the transcripts
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        flags: Transcribing,
    },
    /// Remove the repeats from rolling captions
    #[command(after_help = "Example:\n  reelpack dedup raw_caption.json --out raw_caption_dedup.pkl")]
    Dedup {
        /// A caption file or folder
        captions: PathBuf,
        /// A .pkl or .json file
        #[arg(long, value_name = "FILE", required_unless_present = "show")]
        out: Option<PathBuf>,
        /// Print one video's cues before and after
        #[arg(long, value_name = "ID", allow_hyphen_values = true)]
        show: Option<String>,
        /// Also set the figures against the lengths of these features
        #[arg(long, value_name = "DIR")]
        features: Option<PathBuf>,
        #[command(flatten)]
        choice: CaptionChoice,
        #[command(flatten)]
        flags: Deduplication,
    },
    /// Remove videos whose deduplicated captions are unfit, and mask contact details
    #[command(after_help = "Example:\n  reelpack curate raw_caption_dedup.pkl --out curated.pkl --limit min_words=20")]
    Curate {
        /// A caption file or folder
        captions: PathBuf,
        /// A .pkl or .json file; removals are listed beside it
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// Take the videos' lengths, and their rows for --min-picture-match, from these features
        #[arg(long, value_name = "DIR")]
        features: Option<PathBuf>,
        /// Folder with yt-dlp's ID.info.json files [default: the captions' folder, if that is what is given]
        #[arg(long, value_name = "DIR")]
        info: Option<PathBuf>,
        /// YAML whose keys are these options; a config of `build` will do
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
        #[command(flatten)]
        choice: CaptionChoice,
        #[command(flatten)]
        flags: Curation,
        #[command(flatten)]
        tower: TextTower,
    },
    /// Write train.lst and val.lst
    #[command(after_help = "Example:\n  reelpack split --features features --captions raw_caption_dedup.pkl --out .")]
    Split {
        #[arg(long, value_name = "DIR")]
        features: PathBuf,
        /// List only the videos that have a cue in this file
        #[arg(long, value_name = "FILE")]
        captions: Option<PathBuf>,
        /// Folder for the lists. Videos in the lists that it has keep their side.
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// The same as --split-seed
        #[arg(long, value_name = "N", conflicts_with = "split_seed")]
        seed: Option<u64>,
        #[command(flatten)]
        choice: CaptionChoice,
        #[command(flatten)]
        flags: Splitting,
    },
    /// Pack the listed videos' features into shards
    #[command(
        after_help = "Example:\n  reelpack shard --features features --train train.lst --val val.lst --out shards"
    )]
    Shard {
        #[arg(long, value_name = "DIR")]
        features: PathBuf,
        #[arg(long, value_name = "LIST")]
        train: PathBuf,
        #[arg(long, value_name = "LIST")]
        val: PathBuf,
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        flags: Sharding,
    },
    /// Add cue times and token ids to a folder of shards
    #[command(after_help = "Example:\n  reelpack tokenize --captions raw_caption_dedup.pkl --shards shards")]
    Tokenize {
        /// MMPT's config, in place of --captions, --shards and --tokenizer
        #[arg(value_name = "MMPT.yaml")]
        mmpt_config: Option<PathBuf>,
        #[arg(long, value_name = "FILE", required_unless_present = "mmpt_config")]
        captions: Option<PathBuf>,
        #[arg(long, value_name = "DIR", required_unless_present = "mmpt_config")]
        shards: Option<PathBuf>,
        #[command(flatten)]
        choice: CaptionChoice,
        #[command(flatten)]
        flags: Tokens,
    },
    /// Show how far an extraction has come, over all machines
    #[command(after_help = "Example:\n  reelpack status dataset --json")]
    Status {
        /// The --out of `build` or `extract`
        folder: PathBuf,
        /// Print JSON, with every failure
        #[arg(long)]
        json: bool,
    },
    /// Check a dataset's checksums, shapes, offsets, values and lists
    #[command(after_help = "Example:\n  reelpack verify dataset")]
    Verify {
        /// The --out of `build` or `shard`
        folder: PathBuf,
    },
    /// Write a page by which to judge a dataset
    #[command(after_help = "Example:\n  reelpack report dataset")]
    Report {
        /// The --out of `build` or `extract`
        folder: PathBuf,
        #[command(flatten)]
        flags: Reporting,
    },
    /// List the moments that match a text or a video best
    #[command(after_help = "Example:\n  reelpack search dataset \"cut the onion\" --top 5")]
    Search {
        /// The --out of `build`, `extract` or `shard`
        folder: PathBuf,
        #[arg(required_unless_present = "video")]
        text: Option<String>,
        /// Look for what is like this video, in place of a text
        #[arg(long, value_name = "FILE", conflicts_with = "text")]
        video: Option<PathBuf>,
        /// Take only this moment of the video [default: the mean of all]
        #[arg(long, value_name = "SECONDS", conflicts_with = "text", value_parser = seconds)]
        at: Option<f64>,
        /// Print a JSON list of video, time, score and caption
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        flags: Searching,
    },
    /// Extract YouCook2 or MSR-VTT into the layout of MMPT's tasks
    #[command(after_help = "Example:\n  reelpack downstream --annotations data/youcook --videos raw_videos --out data")]
    Downstream {
        #[command(flatten)]
        benchmark: Benchmark,
        /// Extract only the videos of these sets [default: all that the annotations have]
        #[arg(long, value_name = "SET", value_delimiter = ',', value_parser = set(), ignore_case = true)]
        set: Vec<Set>,
        #[command(flatten)]
        videos: Videos,
        /// MMPT's data folder; features go to feat/feat_youcook_s3d or the like in it
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        flags: Extraction,
    },
    /// Score text-to-video retrieval on YouCook2 or MSR-VTT
    #[command(
        after_help = "Example:\n  reelpack eval --features data/feat/feat_youcook_s3d --annotations data/youcook"
    )]
    Eval {
        #[arg(long, value_name = "DIR")]
        features: PathBuf,
        #[command(flatten)]
        benchmark: Benchmark,
        /// [default: youcook2-val or msrvtt-jsfusion, or the set of the file that is named]
        #[arg(long, value_name = "SET", value_parser = set(), ignore_case = true)]
        test: Option<Set>,
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        tower: TextTower,
    },
    /// Turn S3D's 1024-d features, as its authors released them, into 512-d ones
    #[command(after_help = "Example:\n  reelpack convert --features howto100m_s3d_features --out features")]
    Convert {
        #[arg(long, value_name = "DIR")]
        features: PathBuf,
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// S3D's checkpoint [default: as for `extract`]
        #[arg(long, value_name = "FILE")]
        weights: Option<PathBuf>,
    },
    /// Write a dataset in another trainer's or loader's format
    #[command(after_help = "Example:\n  reelpack export dataset --format parquet --out exported")]
    Export {
        /// The --out of `build` or `shard`
        folder: PathBuf,
        #[arg(long, ignore_case = true, value_parser = export_formats())]
        format: ExportFormat,
        /// A folder, or an s3:// address
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        flags: Exporting,
        #[command(flatten)]
        cutting: Cutting,
    },
    /// List the models, their recipes and whether their weights are here
    #[command(after_help = "Example:\n  reelpack models --json")]
    Models {
        #[arg(long)]
        json: bool,
    },
    /// Download a model's weights and dictionary, and the tokenizer, for work without a network
    #[command(after_help = "Example:\n  reelpack fetch --only tokenizer")]
    Fetch {
        #[arg(long, default_value = "s3d", value_parser = model_name::Parser)]
        model: ModelName,
        /// A name on the Hugging Face Hub
        #[arg(long, value_name = "NAME", default_value = BERT)]
        tokenizer: String,
        /// Also this Whisper model; `--only speech` is for it alone [default: openai/whisper-small]
        #[arg(long, value_name = "OWNER/NAME")]
        speech_model: Option<PathBuf>,
        #[arg(long, value_parser = ["weights", "dictionary", "tokenizer", "speech"])]
        only: Option<String>,
    },
    /// Run a build on Slurm
    #[command(after_help = "Example:\n  reelpack submit --videos videos --out dataset --tasks 64 --gpus 1")]
    Submit {
        #[command(flatten)]
        build: Build,
        #[command(flatten)]
        slurm: Slurm,
    },
    /// Keep a model loaded for Python's Encoder
    #[command(hide = true)]
    ServeEncoder {
        #[arg(long, value_name = "FILE")]
        dictionary: Option<PathBuf>,
        #[command(flatten)]
        flags: Extraction,
    },
    /// Print a script that completes commands and flags in a shell
    #[command(
        after_help = "Example:\n  reelpack completions bash > ~/.local/share/bash-completion/completions/reelpack"
    )]
    Completions {
        #[arg(value_enum, ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

pub fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|seconds| (0.0..f64::INFINITY).contains(seconds)).ok_or("expected seconds, such as 12.5")
}

fn set() -> impl TypedValueParser<Value = Set> {
    PossibleValuesParser::new(Set::NAMES).try_map(|name| name.parse::<Set>())
}

#[derive(Args)]
pub struct Benchmark {
    /// The folder with YouCook2's or MSR-VTT's files as they are handed out, or one such file
    #[arg(long, value_name = "PATH")]
    pub annotations: PathBuf,
    /// YAML whose keys are the options of `downstream` and `eval`, as in configs/; flags override it
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

#[derive(Args)]
pub struct Videos {
    /// Folders, tar or zip files, or s3:// addresses, searched at any depth; several, or a pattern like {00..99}.tar
    #[arg(long = "videos", alias = "vdir", value_name = "PLACE", num_args = 1.., required = true)]
    pub folders: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Selected {
    /// The --out of `build`
    pub dataset: PathBuf,
    /// Videos, by id or file name; put -- before any that starts with a dash
    #[arg(value_name = "ID", required_unless_present = "list")]
    pub ids: Vec<String>,
    /// A file that lists videos, in any form that --exclude takes. Repeatable.
    #[arg(long, value_name = "FILE")]
    pub list: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Build {
    /// Folders, tar or zip files, or s3:// addresses, searched at any depth; several, or a pattern like {00..99}.tar.
    /// Needed for a new dataset.
    #[arg(long, alias = "vdir", value_name = "PLACE", num_args = 1..)]
    pub videos: Vec<PathBuf>,
    /// Folder for the dataset
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// YAML whose keys are these options; flags override it
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub flags: Building,
}

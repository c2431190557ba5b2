//! Every stage in one go. Running it again redoes only what has changed.

mod publish;
pub mod slurm;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use reelpack_dataset::layout::Split;
use serde_json::json;

use publish::Staging;

use crate::captions::dedup;
use crate::error::IoContext;
use crate::extract::{self, folder};
use crate::files::{self, FORMAT_VERSION, Stamp};
use crate::model::Checkpoint;
use crate::pack::reuse::{Reuse, Written, fingerprint};
use crate::pack::{shard, split, tokenize};
use crate::plan::{self, Part};
use crate::{Error, Result, stop};

const FEATURES: &str = "features";
const CAPTIONS: &str = "raw_caption_dedup.pkl";

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "building")]
#[non_exhaustive]
pub struct Options {
    /// raw_caption.json, or MMPT's .pkl
    #[arg(long, value_name = "PATH", required = true)]
    pub captions: Option<PathBuf>,
    /// Extract nothing: pack what the parts of a --split have extracted
    #[arg(long, conflicts_with = "split")]
    pub pack_only: bool,
    #[command(flatten)]
    pub extract: extract::Options,
    #[command(flatten)]
    pub dedup: dedup::Options,
    #[command(flatten)]
    pub lists: split::Options,
    #[command(flatten)]
    pub shard: shard::Options,
    #[command(flatten)]
    pub tokenize: tokenize::Options,
}

#[derive(Debug)]
pub struct Summary {
    pub extract: extract::Summary,
    /// `None` for one part of a split, which only extracts.
    pub packed: Option<Packed>,
}

#[derive(Debug)]
pub struct Packed {
    pub dedup: dedup::Summary,
    pub split: split::Summary,
    pub shard: shard::Summary,
    pub tokenize: tokenize::Summary,
    /// The four paths that MMPT's trainer needs, by the names in its config.
    pub trainer_paths: [(&'static str, PathBuf); 4],
}

impl Summary {
    pub fn failures(&self) -> usize {
        self.extract.failures()
            + self.packed.as_ref().map_or(0, |packed| packed.dedup.losses.total() + packed.split.failures())
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.packed {
            Some(Packed { dedup, split, shard, tokenize, .. }) => {
                write!(f, "{}\n{dedup}\n{split}\n{shard}\n{tokenize}", self.extract)
            }
            None => write!(
                f,
                "{}\nOnce every part is done, run this command with --pack-only in place of --split.",
                self.extract
            ),
        }
    }
}

/// Checks the inputs and fetches weights and tokenizer, for machines that may have no network.
pub fn prepare(videos: &[PathBuf], options: &Options) -> Result<()> {
    check_inputs(videos, options)?;
    Checkpoint::open(&options.extract.locate_weights()?)?;
    tokenize::Stage::new(&options.tokenize).map(drop)
}

fn check_inputs<'a>(videos: &[PathBuf], options: &'a Options) -> Result<(&'a Path, Stamp)> {
    for folder in plan::roots(videos) {
        folder.metadata().or_cannot("open", &folder)?;
    }
    let captions = options.captions.as_ref().ok_or_else(|| Error::Usage("give the captions with --captions".into()))?;
    Ok((captions, Stamp::of(captions).or_cannot("open", captions)?))
}

/// Builds the dataset of the videos under `videos` in the folder `out`.
pub fn build(videos: &[PathBuf], out: &Path, options: &Options) -> Result<Summary> {
    let out = &std::path::absolute(out).or_cannot("open", out)?;
    let features = out.join(FEATURES);
    if options.extract.split.is_some_and(|part| part != Part::WHOLE) {
        return Ok(Summary { extract: extract::extract(videos, &features, &options.extract)?, packed: None });
    }
    // The quick stages come first, so that a mistake in their options shows before days of extraction.
    let (captions, stamp) = check_inputs(videos, options)?;
    let tokenizer = tokenize::Stage::new(&options.tokenize)?;
    let staging = Staging::open(out)?;
    let reuse = Reuse::open(out.join("build_state.json"), staging.live.clone());
    let deduplicated = out.join(CAPTIONS);
    let (dedup, mut written): (dedup::Summary, Written) =
        reuse.or_make(&fingerprint(("captions", captions, stamp, &options.dedup)), out, || {
            dedup::dedup(captions, &deduplicated, &options.dedup)
                .map(|(summary, checksum)| (summary, vec![(deduplicated.clone(), checksum)]))
        })?;

    let extract = match options.pack_only {
        false => extract::extract(videos, &features, &options.extract)?,
        true => extract::survey(videos, &features, &options.extract)?,
    };
    if !options.lists.allow_incomplete {
        split::refuse_pending(&features, extract.pending)?;
    }
    let feature_manifest = folder::Manifest::read(&features)?
        .ok_or_else(|| Error::invalid(&features, "has no manifest; extract first"))?;
    let lists = split::Lists::decide(&features, Some(&deduplicated), out, &options.lists, options.tokenize.truncate)
        .inspect_err(|_| crate::progress::note(&extract))?;
    let (shard, mut shards) =
        shard::write(&features, [&lists.train, &lists.val], &staging.folder, &options.shard, &reuse)?;
    let (tokenize, token_shards) = tokenizer.write(&deduplicated, &staging.folder, &reuse, &written[0].1.xxh3)?;
    shards.extend(token_shards);

    stop::check()?;
    written.extend(staging.publish(shards)?);
    written.extend(lists.save(out)?);
    let trainer_paths = [
        ("train_path", Split::Train.list(out)),
        ("val_path", Split::Val.list(out)),
        ("vfeat_dir", staging.live.clone()),
        ("caption_path", staging.live.join(&tokenize.prefix)),
    ];
    let packed = Packed { dedup, split: lists.summary(), shard, tokenize, trainer_paths };
    let mut libraries = feature_manifest.libraries;
    libraries.extend(
        [("reelpack", env!("CARGO_PKG_VERSION")), ("tokenizers", env!("TOKENIZERS_VERSION"))]
            .map(|(name, version)| (name.into(), version.into())),
    );
    let checksums: BTreeMap<_, _> =
        written.iter().map(|(path, checksum)| (path.strip_prefix(out).unwrap_or(path), checksum)).collect();
    let manifest = json!({
        "format_version": FORMAT_VERSION,
        "rows_per_second": feature_manifest.rows_per_second,
        "settings": {
            "extract": feature_manifest.settings,
            "dedup": options.dedup,
            "split": options.lists,
            "shard": options.shard,
            "tokenize": tokenizer.settings(),
        },
        "libraries": libraries,
        "counts": {
            "extract": {"done": extract.with_features(), "failed": extract.failed, "damaged": extract.damaged},
            "dedup": packed.dedup,
            "split": packed.split,
            "shard": packed.shard,
            "tokenize": packed.tokenize,
        },
        "files": checksums,
    });
    files::write_json(&out.join("manifest.json"), &manifest)?;
    reuse.finish()?;
    Ok(Summary { extract, packed: Some(packed) })
}

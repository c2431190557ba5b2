//! Every stage in one go. Running it again redoes only what has changed.

mod card;
mod inputs;
mod publish;
pub mod slurm;

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use reelpack_dataset::layout::Split;
use reelpack_dataset::{remove_if_present, write_file};
use serde_json::json;

use inputs::{CaptionPlace, Inputs};
use publish::Staging;

use crate::captions::write::must_differ;
use crate::captions::{Source, curate, dedup};
use crate::error::IoContext;
use crate::extract::folder::{self, Lengths};
use crate::files::{self, FORMAT_VERSION};
use crate::model::Checkpoint;
use crate::pack::reuse::{Reuse, Written, fingerprint};
use crate::pack::{shard, split, tokenize};
use crate::plan::Part;
use crate::{Error, Result, extract, progress, stop};

const FEATURES: &str = "features";
pub(crate) const CAPTIONS: &str = "raw_caption_dedup.pkl";
/// With curation, [`CAPTIONS`] is what that keeps, and this is what it was given.
const UNCURATED: &str = "uncurated_captions.pkl";
const STATE: &str = "build_state.json";
/// What the state calls the [`CaptionPlace`].
const CAPTION_PLACE: &str = "raw captions";

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "building")]
#[non_exhaustive]
pub struct Options {
    /// A caption file or folder [default: the files beside the videos]
    #[arg(long, value_name = "PATH")]
    pub captions: Option<PathBuf>,
    /// Which of a video's caption files to take, such as de for ID.de.vtt [default: en, or the only one]
    #[arg(long, value_name = "CODE")]
    pub language: Option<String>,
    /// Remove videos by the rules under Curation
    #[arg(long)]
    pub curate: bool,
    /// For --min-picture-match: S3D's s3d_dict.npy, or CLIP's tokenizer.json [default: beside the weights]
    #[arg(long, alias = "dict", value_name = "FILE")]
    pub dictionary: Option<PathBuf>,
    /// Extract nothing: pack what the parts of a --split have extracted
    #[arg(long, conflicts_with = "split")]
    pub pack_only: bool,
    #[command(flatten)]
    pub extract: extract::Options,
    #[command(flatten)]
    pub dedup: dedup::Options,
    #[command(flatten)]
    pub curation: curate::Options,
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
    pub curate: Option<curate::Summary>,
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
        let Some(Packed { dedup, curate, split, shard, tokenize, .. }) = &self.packed else {
            return write!(
                f,
                "{}\nOnce every part is done, run this command with --pack-only in place of --split.",
                self.extract
            );
        };
        let curate = curate.as_ref().map_or(String::new(), |curate| format!("{curate}\n"));
        write!(f, "{}\n{dedup}\n{curate}{split}\n{shard}\n{tokenize}", self.extract)
    }
}

/// Checks the inputs and fetches weights and tokenizer, for machines that may have no network.
pub fn prepare(videos: &[PathBuf], options: &Options) -> Result<()> {
    Inputs::open(videos, options)?;
    Checkpoint::open(&options.extract.locate_weights()?).map(drop)
}

/// Builds the dataset of the videos under `videos` in the folder `out`.
pub fn build(videos: &[PathBuf], out: &Path, options: &Options) -> Result<Summary> {
    let out = &std::path::absolute(out).or_cannot("open", out)?;
    let features = &out.join(FEATURES);
    if options.extract.split.is_some_and(|part| part != Part::WHOLE) {
        return Ok(Summary { extract: extract::extract(videos, features, &options.extract)?, packed: None });
    }
    // The quick steps come first, so that a mistake in them shows before days of extraction.
    let inputs = Inputs::open(videos, options)?;
    [CAPTIONS, UNCURATED].iter().try_for_each(|name| must_differ(inputs.captions.path(), &out.join(name)))?;
    let staging = Staging::open(out)?;
    let reuse = Reuse::open(out.join(STATE), staging.live.clone());
    reuse.remember(CAPTION_PLACE, &inputs.caption_place, &Written::new())?;
    let deduplicated = out.join(if options.curate { UNCURATED } else { CAPTIONS });
    let version = ("dedup", inputs.captions.version(), inputs.captions.passed_over, &options.dedup, options.curate);
    let dedup = reuse.or_make(&fingerprint(version), out, || {
        dedup::dedup(&inputs.captions, &Lengths::default(), &deduplicated, &options.dedup)
    })?;

    let extract = match options.pack_only {
        false => extract::extract(videos, features, &options.extract)?,
        true => extract::survey(videos, features, &options.extract)?,
    };
    if !options.lists.allow_incomplete {
        split::refuse_pending(features, extract.pending)?;
    }
    let packer = Packer { out, features, options, staging, reuse };
    let packed = packer.pack(inputs, dedup, &extract).inspect_err(|_| progress::note(&extract))?;
    Ok(Summary { extract, packed: Some(packed) })
}

/// The captions that the dataset in `out` was last built from, if it says where they were.
pub(crate) fn raw_captions(out: &Path) -> Option<Result<Source>> {
    let (place, _): (CaptionPlace, _) = Reuse::open(out.join(STATE), PathBuf::new()).find(CAPTION_PLACE, out)?;
    Some(place.open())
}

/// The stages that follow extraction.
struct Packer<'a> {
    out: &'a Path,
    features: &'a Path,
    options: &'a Options,
    staging: Staging,
    reuse: Reuse,
}

impl Packer<'_> {
    fn pack(
        self,
        inputs: Inputs,
        (dedup, mut written): (dedup::Summary, Written),
        extract: &extract::Summary,
    ) -> Result<Packed> {
        let Self { out, features, options, ref staging, ref reuse } = self;
        let (deduplicated, lengths, final_captions) =
            (Source::open(&written[0].0, None)?, Lengths::read(features)?, out.join(CAPTIONS));
        let (mut curate, mut curated) = (None, HashSet::new());
        if options.curate {
            let rows = inputs.text_tower.as_ref().map(|_| folder::version(features)).transpose()?;
            let version = ("curate", &written[0].1.xxh3, lengths.version(), rows, inputs.curation_version(options)?);
            let make = || {
                let open = |tower| curate::Pictures::open(features, tower, options.extract.device);
                let pictures = inputs.text_tower.as_ref().map(open).transpose()?;
                curate::curate(
                    &deduplicated,
                    &lengths,
                    &inputs.info,
                    pictures.as_ref(),
                    &final_captions,
                    &options.curation,
                )
            };
            let summary;
            (summary, written) = reuse.or_make(&fingerprint(version), out, make)?;
            (curate, curated) = (Some(summary), curate::removed_videos(&final_captions)?);
        }
        // The split sees all captions: a video that curation removed may be what shows another to be a leak.
        let (captions, keep_late_cues) = (Some(&deduplicated), options.tokenize.truncate);
        let candidates =
            split::Candidates { features, lengths, captions, excluded: inputs.excluded, curated, keep_late_cues };
        let lists = split::Lists::decide(candidates, out, &options.lists)
            .inspect_err(|_| curate.iter().for_each(progress::note))?;

        let (shard, mut shards) =
            shard::write(features, lists.ids.each_ref().map(Vec::as_slice), &staging.folder, &options.shard, reuse)?;
        let captions_version = &written.last().expect("the captions were written").1.xxh3;
        let (tokenize, tokens) =
            inputs.tokenizer.write(&Source::open(&final_captions, None)?, &staging.folder, reuse, captions_version)?;
        shards.extend(tokens);
        let count_origins = || Ok((card::Origins::count(&lists.ids, &inputs.info), Written::new()));
        let (origins, _) =
            reuse.or_make(&fingerprint(("origins", &lists.ids, inputs.info.version())), out, count_origins)?;

        stop::check()?;
        written.extend(staging.publish(shards)?);
        written.extend(lists.save(out)?);
        if !options.curate {
            [out.join(UNCURATED), curate::removals_file(&final_captions)]
                .iter()
                .try_for_each(|path| remove_if_present(path))?;
        }
        let trainer_paths = [
            ("train_path", Split::Train.list(out)),
            ("val_path", Split::Val.list(out)),
            ("vfeat_dir", staging.live.clone()),
            ("caption_path", staging.live.join(&tokenize.prefix)),
        ];
        let packed = Packed { dedup, curate, split: lists.summary, shard, tokenize, trainer_paths };
        let provenance = [inputs.names, json!(origins), inputs.tokenizer.settings()];
        self.describe(provenance, extract, &packed, &written)?;
        self.reuse.finish().map(|()| packed)
    }

    /// Writes the card, and last of all the manifest. Neither holds a time or a place.
    fn describe(
        &self,
        [sources, origins, tokenizer]: [serde_json::Value; 3],
        extract: &extract::Summary,
        packed: &Packed,
        written: &Written,
    ) -> Result<()> {
        let Self { out, features, options, .. } = *self;
        let mut made_by = folder::Manifest::read(features)?
            .ok_or_else(|| Error::invalid(features, "has no manifest; extract first"))?;
        let versions = [("reelpack", env!("CARGO_PKG_VERSION")), ("tokenizers", env!("TOKENIZERS_VERSION"))];
        made_by.libraries.extend(versions.map(|(name, version)| (name.into(), version.into())));
        let checksums: BTreeMap<_, _> =
            written.iter().map(|(path, checksum)| (path.strip_prefix(out).unwrap_or(path), checksum)).collect();
        let manifest = json!({
            "format_version": FORMAT_VERSION,
            "rows_per_second": made_by.rows_per_second,
            "sources": sources,
            "origins": origins,
            "settings": {
                "extract": made_by.settings,
                "dedup": options.dedup,
                "curate": options.curate.then(|| options.curation.settings()),
                "split": options.lists,
                "shard": options.shard,
                "tokenize": tokenizer,
            },
            "libraries": made_by.libraries,
            "counts": {
                "extract": {"done": extract.with_features(), "failed": extract.failed, "damaged": extract.damaged},
                "dedup": packed.dedup,
                "curate": packed.curate,
                "split": packed.split,
                "shard": packed.shard,
                "tokenize": packed.tokenize,
            },
            "files": checksums,
        });
        write_file(&out.join(card::FILE_NAME), card::render(&manifest).as_bytes())?;
        files::write_json(&out.join("manifest.json"), &manifest)
    }
}

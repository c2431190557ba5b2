//! Every stage in one go. Running it again redoes only what has changed.

mod card;
mod inputs;
mod packer;
mod publish;
pub mod slurm;

use std::fmt;
use std::path::{Path, PathBuf};

use reelpack_dataset::layout::CAPTIONS;

use inputs::{CaptionPlace, Inputs};
use packer::Packer;
use publish::Staging;

use crate::captions::write::must_differ;
use crate::captions::{Source, curate, dedup};
use crate::extract::folder::Lengths;
use crate::files::{Written, fingerprint};
use crate::models::Checkpoint;
use crate::pack::reuse::Reuse;
use crate::pack::{shard, split, tokenize};
use crate::plan::Part;
use crate::{Result, caption_files, extract, progress};
use reelpack_dataset::IoContext;

const FEATURES: &str = "features";
/// With curation, [`CAPTIONS`] is what that keeps, and this is what it was given.
const UNCURATED: &str = "uncurated_captions.pkl";
const STATE: &str = "build_state.json";
/// What the state calls the [`CaptionPlace`].
const CAPTION_PLACE: &str = "raw captions";

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// A caption file or folder [default: the files beside the videos]
    pub captions: Option<PathBuf>,
    /// Which of a video's caption files to take, such as de for ID.de.vtt [default: en, or the only one]
    pub language: Option<String>,
    /// Remove videos by the rules under Curation
    pub curate: bool,
    /// For --min-picture-match: S3D's s3d_dict.npy, or CLIP's tokenizer.json [default: beside the weights]
    pub dictionary: Option<PathBuf>,
    /// Extract nothing: pack what the parts of a --split have extracted
    pub pack_only: bool,
    pub extract: extract::Options,
    pub dedup: dedup::Options,
    pub curation: curate::Options,
    pub lists: split::Options,
    pub shard: shard::Options,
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
        caption_files::dedup(&inputs.captions, &Lengths::default(), &deduplicated, &options.dedup)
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

//! Every stage in one go. A build adds or updates the videos that it is given, leaves the others as they are,
//! and redoes only what has changed.

mod options;
mod recipe;
mod removal;
mod session;
pub mod slurm;
mod speech;

use std::fmt;
use std::path::{Path, PathBuf};

use reelpack_dataset::layout::{self, Split};
use reelpack_dataset::store::{Manifest, Sources};
use reelpack_dataset::{Features, IoContext};

pub use options::Options;
pub use removal::{Change, Selection, remove, restore};
use session::Published;

use crate::account::Account;
use crate::extract::{self, Mode, Precision};
use crate::models::Checkpoint;
use crate::outputs::tokens::Tokenizer;
use crate::progress::note;
use crate::sources::{self, Part, Plan};
use crate::stages::corpus::split;
use crate::stages::{analysis, video};
use crate::{Result, storage, transcribe};

#[derive(Debug)]
pub struct Summary {
    pub extract: extract::Summary,
    /// `None` if transcription is off.
    pub transcribe: Option<transcribe::Summary>,
    /// `None` for one part of a split, which only extracts.
    pub packed: Option<Packed>,
}

#[derive(Debug)]
pub struct Packed {
    /// Of each stage and output.
    pub accounts: Vec<Account>,
    pub trainer_paths: TrainerPaths,
}

/// What MMPT's trainer needs, by the names in its config. It is shown as YAML.
#[derive(Debug)]
pub struct TrainerPaths {
    pub train_path: PathBuf,
    pub val_path: PathBuf,
    pub vfeat_dir: PathBuf,
    /// The token shards' folder and prefix; `None` without captions.
    pub tfeat_dir: Option<PathBuf>,
}

impl Summary {
    pub fn failures(&self) -> usize {
        let accounts = self.packed.iter().flat_map(|packed| &packed.accounts);
        let of_speech = self.transcribe.as_ref().map_or(0, transcribe::Summary::failures);
        self.extract.failures() + of_speech + accounts.map(|account| account.failures).sum::<usize>()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.extract)?;
        self.transcribe.iter().try_for_each(|summary| write!(f, "\n{summary}"))?;
        let Some(packed) = &self.packed else {
            return f.write_str("\nOnce every part is done, run this command with --pack-only in place of --split.");
        };
        for account in packed.accounts.iter().filter(|account| !account.text.is_empty()) {
            write!(f, "\n{}", account.text)?;
        }
        if packed.trainer_paths.tfeat_dir.is_none() {
            f.write_str(
                "\nNo captions were found, so the dataset has features alone; --captions or --transcribe adds text.",
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for TrainerPaths {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let yaml = |path: &Path| {
            let text = path.to_string_lossy();
            let is_plain = text.chars().all(|c| c.is_alphanumeric() || "/._-+=@".contains(c));
            if is_plain { text.into_owned() } else { serde_json::json!(text).to_string() }
        };
        writeln!(f, "train_path: {}", yaml(&self.train_path))?;
        writeln!(f, "val_path: {}", yaml(&self.val_path))?;
        write!(f, "vfeat_dir: {}", yaml(&self.vfeat_dir))?;
        self.tfeat_dir.iter().try_for_each(|path| write!(f, "\ntfeat_dir: {}", yaml(path)))
    }
}

/// Checks the inputs and fetches weights and tokenizer, for machines that may have no network.
pub fn prepare(videos: &[PathBuf], out: &Path, options: &Options) -> Result<()> {
    let out = &std::path::absolute(out).or_cannot("open", out)?;
    if recipe::stages(videos, out, options)?.is_given_captions {
        Tokenizer::load(&options.tokenize.tokenizer)?;
    }
    options.speech().iter().try_for_each(|settings| settings.prepare().map(drop))?;
    let features = Features::open(&out.join(layout::FEATURES))?;
    Checkpoint::open(&options.extract.locate_weights(&features)?).map(drop)
}

/// Adds the videos under `videos` to the dataset in the folder `out`, which may be new.
/// [`Options::recorded`] gives the options that go on as the last build did.
pub fn build(videos: &[PathBuf], out: &Path, options: &Options) -> Result<Summary> {
    let out = &std::path::absolute(out).or_cannot("open", out)?;
    speech::rehearse(out, options)?;
    if !options.extract.is_whole() {
        return build_part(videos, out, options);
    }
    let videos = &without_those_that_are_gone(videos, out)?;
    session::change(out, options, recipe::stages(videos, out, options)?, |mut session| {
        let mut extraction = match options.pack_only {
            false => session.extract(videos, &options.extraction(), Mode::Extract)?,
            true => session.extract(videos, &final_options(&options.extract), Mode::Survey)?,
        };
        if !options.lists.allow_incomplete {
            split::refuse_pending(extraction.features.folder(), extraction.summary.pending)?;
        }
        let admitted = session.admit(&mut extraction, !options.skip_analysis);
        let heard = admitted.and_then(|()| speech::transcribe(videos, &extraction, session.corpus.videos(), options));
        let (summary, features) = extraction.into_summary_and_features();
        let transcribe = heard.inspect_err(|_| note(&summary))?;
        let published = session.publish(&features).inspect_err(|_| {
            note(&summary);
            transcribe.iter().for_each(note);
        })?;
        Ok(Summary { extract: summary, transcribe, packed: Some(Packed::new(out, published)) })
    })
}

/// Does all that can be done for each video alone.
fn build_part(videos: &[PathBuf], out: &Path, all: &Options) -> Result<Summary> {
    let options = &all.extraction();
    let extraction =
        extract::run(|| Plan::new(videos, options.ids), &out.join(layout::FEATURES), options, Mode::Extract)?;
    let part = options.split.unwrap_or(Part::WHOLE);
    video::run(&extraction.features, &extraction.records, part, options.thread_count())?;
    if options.analyze {
        let made = extraction.records.iter().filter_map(|(_, history)| history.made.as_deref());
        let ours: Vec<_> = made.filter(|record| part.holds(&record.id)).collect();
        analysis::complete(&extraction.features, &ours, options.crew())?;
    }
    let transcribe = speech::transcribe(videos, &extraction, &speech::published_videos(out, all)?, all)?;
    Ok(Summary { extract: extraction.summary, transcribe, packed: None })
}

/// What the parts did is final: whether they retried, or which arithmetic they asked for, is past.
fn final_options(options: &extract::Options) -> extract::Options {
    extract::Options { retry_failed: false, keep_truncated: false, precision: Precision::Auto, ..options.clone() }
}

/// A dataset outlives its videos, so the command that built it still works once they are deleted.
fn without_those_that_are_gone(videos: &[PathBuf], dataset: &Path) -> Result<Vec<PathBuf>> {
    let manifest = Manifest::read(&dataset.join(layout::MANIFEST)).ok().flatten();
    let earlier = manifest.map(|manifest| manifest.sources.videos).unwrap_or_default();
    let mut places = sources::places(videos)?;
    places.retain(|place| {
        let is_gone = earlier.contains(&Sources::name_of(place)) && storage::is_gone(place);
        if is_gone {
            note(format_args!(
                "warning: {} is not there; the videos that came from it stay as they are",
                place.display()
            ));
        }
        !is_gone
    });
    Ok(places)
}

impl Packed {
    fn new(dataset: &Path, Published { accounts, token_prefix }: Published) -> Self {
        let shards = dataset.join(layout::SHARDS);
        let trainer_paths = TrainerPaths {
            train_path: Split::Train.list(dataset),
            val_path: Split::Val.list(dataset),
            tfeat_dir: token_prefix.map(|prefix| shards.join(prefix)),
            vfeat_dir: shards,
        };
        Self { accounts, trainer_paths }
    }
}

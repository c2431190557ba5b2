//! Videos in, one feature file each out.
//!
//! [`decide`] compares the plan with the folder's [`holdings`], [`work`] takes what is left through a worker
//! process, and the [`recorder`] writes each outcome.

mod adopt;
mod agreement;
pub mod convert;
mod copies;
mod decide;
mod holdings;
mod network;
mod options;
mod recorder;
mod status;
mod summary;
mod washed_out;
mod work;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use reelpack_dataset::id::Naming;
use reelpack_dataset::store::{self, FeaturesManifest, Records, SavedPlan};
use reelpack_dataset::{Features, Key, NewFile, Stamp};

use decide::{Action, Decider, Decision};
use holdings::Holdings;
pub(crate) use holdings::Removed;
pub(crate) use network::Network;
use network::Opened;
pub(crate) use options::model_of;
pub use options::{Options, Preset};
use recorder::{Done, Recorder, Task};
pub use status::{FailedVideo, Status};
pub use summary::{Speed, Summary};

use crate::sources::{Part, Plan, VideoFile};
pub use crate::worker::protocol::{Backend, Device, Precision};
use crate::{Error, Result, stop};

/// Extracts the videos under `videos` into the folder `out`, less those that it already has.
pub fn extract(videos: &[PathBuf], out: &Path, options: &Options) -> Result<Summary> {
    Ok(run(|| Plan::new(videos, options.ids), out, options, Mode::Extract)?.summary)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Extract,
    /// Account for every video, but only count those that are left to do.
    Survey,
}

/// A feature folder as a run has left it.
pub(crate) struct Extraction {
    pub summary: Summary,
    pub features: Features,
    pub plan: Plan,
    pub records: Records,
    /// The videos that a survey found still to do. Any rows under their ids may be other videos'.
    pub pending: HashSet<Key>,
    /// Removed videos that have turned up under another id.
    pub removed_again: Vec<store::Removed>,
}

impl Extraction {
    /// Where the file with this id lies among those that the run was given, if it does.
    pub fn source_of(&self, id: &str) -> Option<Box<str>> {
        let rejected = || self.plan.rejected_file(id)?.source.clone();
        self.plan.video(id).map(VideoFile::source).or_else(rejected)
    }

    /// Frees the rest, which is large.
    pub fn into_summary_and_features(self) -> (Summary, Features) {
        (self.summary, self.features)
    }
}

pub(crate) fn run(
    plan: impl FnOnce() -> Result<Plan> + Send,
    out: &Path,
    options: &Options,
    mode: Mode,
) -> Result<Extraction> {
    options.recipe()?;
    let mut features = Features::open(out)?;
    let (plan, holdings) = rayon::join(plan, || Holdings::read(&features));
    let mut plan = plan?;
    let mut holdings = holdings?;
    if let Some(place) = plan.places.first().filter(|_| plan.is_empty() && holdings.file_count() == 0) {
        let problem = format!("has no file with a video's extension ({} others); check --videos", plan.passed_over);
        return Err(Error::invalid(place, problem));
    }
    holdings.fill_gaps(&features)?;
    if options.ids == Naming::Name {
        plan.fit_members_to(&holdings.records);
    }
    for video in &mut plan.videos {
        if let Some(id) = holdings.other_spelling(video.id()) {
            video.respell(id);
        }
    }
    let opened = claim(&mut features, &plan, &holdings, options)?;

    let run = Run { features: &features, plan: &plan, holdings: &holdings, options };
    let (Done { mut summary, records: added, removed_again }, pending) = run.carry_out(opened, mode)?;
    let mut records = holdings.records;
    records.extend(added);
    if options.is_whole() {
        copies::hash_those_of_one_size(&features, &mut records)?;
    }
    summary.passed_over = plan.passed_over;
    let weights = &features.manifest().expect("the folder has been claimed").settings.weights;
    summary.stand_in_weights = weights.stand_in;
    summary.sha1_matches = weights.sha1_matches.clone();
    Ok(Extraction { summary, features, plan, records, pending, removed_again })
}

/// Sees to it that the folder has a manifest, and that the options fit it. Returns the network if that took it.
/// A new folder is claimed only once the weights have proved to load.
fn claim<'a>(
    features: &mut Features,
    plan: &Plan,
    holdings: &Holdings,
    options: &'a Options,
) -> Result<Option<Opened<'a>>> {
    if let Some(manifest) = features.manifest() {
        // A run that finds nothing to do needs no weights.
        let can_wait = options.weights.is_none() && options.fit(&manifest.settings)?;
        return if can_wait { Ok(None) } else { open_for(features, options).map(Some) };
    }
    let has_files = holdings.file_count() > 0;
    let mut opened = Network::open(options, features, !has_files)?;
    if has_files {
        let candidates = plan.videos.iter().filter(|video| holdings.has_file(video.key())).collect();
        if let Some(manifest) = adopt::examine(&opened.network, features, &opened.settings, candidates)? {
            features.claim(manifest)?;
            return Ok(Some(opened));
        }
        opened.supervisor = Some(opened.network.start(opened.settings.recipe, options.precision)?);
    }
    let libraries = opened.supervisor.as_ref().expect("one was started").engine.libraries.clone();
    features.claim(FeaturesManifest::new(opened.settings.clone(), options.model.card().subfolders, libraries))?;
    Ok(Some(opened))
}

/// The network for a folder that has a manifest.
fn open_for<'a>(features: &Features, options: &'a Options) -> Result<Opened<'a>> {
    let manifest = features.manifest().expect("the folder has been claimed");
    let mut opened = Network::open(options, features, false)?;
    if manifest.adopted && options.scaler.is_none() {
        opened.settings.recipe.scaler = manifest.settings.recipe.scaler;
    }
    opened.settings.must_match(&manifest.settings, features.folder())?;
    Ok(opened)
}

/// What stays the same once the folder is claimed.
struct Run<'a> {
    features: &'a Features,
    plan: &'a Plan,
    holdings: &'a Holdings,
    options: &'a Options,
}

impl<'a> Run<'a> {
    /// Also returns the videos that are left to do.
    fn carry_out(&self, mut opened: Option<Opened<'a>>, mode: Mode) -> Result<(Done, HashSet<Key>)> {
        let Self { features, plan, holdings, options } = *self;
        let manifest = features.manifest().expect("the folder has been claimed");
        let part = options.split.unwrap_or(Part::WHOLE);
        let decider = Decider::new(features, manifest, plan, holdings, options, mode);
        let ours = plan.videos.par_iter().filter(|video| part.holds(video.id()));
        let mut decisions: Vec<Decision> =
            ours.map(|video| stop::check().map(|()| decider.decide(video))).collect::<Result<_>>()?;
        if mode == Mode::Extract {
            washed_out::redo(&mut decisions, options.thread_count())?;
        }
        let needs_network = decisions.iter().any(|decision| matches!(decision.action, Action::Extract(_)));
        if needs_network && mode == Mode::Extract && opened.is_none() {
            opened = Some(open_for(features, options)?);
        }

        // Nothing can refuse the run from here on.
        let recorder = Recorder::new(features, &holdings.records, options);
        recorder.count(|summary| summary.other_parts = plan.videos.len() - decisions.len());
        holdings.temporary_files.iter().for_each(|path| NewFile::remove_if_leftover(path));
        self.save_plan()?;
        if let Some(opened) = &opened {
            features.set_last_weights(&opened.network.weights)?;
        }
        for rejected in &plan.rejected {
            if !part.holds(&rejected.id) {
                recorder.count(|summary| summary.other_parts += 1);
            } else if holdings.removed.has(Key::of(&rejected.id)) {
                recorder.count(|summary| summary.removed += 1);
            } else {
                recorder.fail(&rejected.id, &rejected.path, Stamp::default(), rejected.failure.clone())?;
            }
        }
        let applied = decisions.into_par_iter().map(|decision| recorder.apply(decision));
        let tasks: Vec<Task> = applied.filter_map(Result::transpose).collect::<Result<_>>()?;

        if mode == Mode::Survey || tasks.is_empty() {
            recorder.count(|summary| summary.pending = tasks.len());
            return Ok((recorder.into_done(), tasks.iter().map(|task| task.video.key()).collect()));
        }
        let Opened { network, supervisor, .. } = opened.map_or_else(|| open_for(features, options), Ok)?;
        let supervisor = supervisor.map_or_else(|| network.start(manifest.settings.recipe, options.precision), Ok)?;
        let speed = work::work_through(&tasks, features, supervisor, &recorder, options.thread_count())?;
        recorder.count(|summary| summary.speed = Some(speed));
        Ok((recorder.into_done(), HashSet::new()))
    }

    /// A run that is given no place leaves the last plan as it is.
    fn save_plan(&self) -> Result<()> {
        if self.plan.places.is_empty() {
            return Ok(());
        }
        // The plan that is replaced may be all that says where some videos were.
        let part = self.options.split.unwrap_or(Part::WHOLE);
        let journal = Records::journal(self.features);
        let located = self.holdings.located.iter().filter_map(|&key| self.holdings.records.get(key)?.latest());
        located.filter(|record| part.holds(&record.id)).try_for_each(|record| journal.append(record))?;

        let rejected: Vec<&str> = self.plan.rejected.iter().map(|rejected| &*rejected.id).collect();
        Ok(SavedPlan(self.features).write(&self.plan.videos, VideoFile::id, VideoFile::path, &rejected)?)
    }
}

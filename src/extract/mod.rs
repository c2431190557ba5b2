//! Videos in, one feature file each out.
//!
//! [`resume`] compares the plan with the folder's [`records`], the [`supervisor`] takes what is left
//! through a worker process, and [`store`] writes each outcome.

mod adopt;
pub mod convert;
pub mod folder;
pub(crate) mod last_weights;
mod options;
mod records;
mod resume;
mod status;
mod store;
mod summary;
mod supervisor;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use folder::{Manifest, Settings};
pub use options::{Options, Preset};
use resume::Holdings;
pub use status::{FailedVideo, Status};
use store::Store;
pub use summary::{Speed, Summary};
use supervisor::{Supervisor, Update};

use crate::media::Recipe;
use crate::models::Checkpoint;
use crate::plan::{Key, Plan, Video};
use crate::progress::Progress;
use crate::worker::protocol::Setup;
pub use crate::worker::protocol::{Backend, Device, Precision};
use crate::{Error, Result};
use reelpack_dataset::Stamp;

/// Threads that write features: each waits for the disk, which on a cluster is far away.
const WRITERS: usize = 8;
/// A row of more video than this gets more time in proportion before it counts as a stall.
const LONG_ROW_SECONDS: f64 = 10.0;

/// Extracts the videos under `videos` into the folder `out`, less those that it already has.
pub fn extract(videos: &[PathBuf], out: &Path, options: &Options) -> Result<Summary> {
    run(|| Plan::new(videos), videos, out, options, true)
}

/// The same for the videos with these ids alone. Also returns those of them that are not there.
pub(crate) fn extract_only(
    videos: &[PathBuf],
    ids: &HashSet<&str>,
    out: &Path,
    options: &Options,
) -> Result<(Summary, HashSet<String>)> {
    let mut plan = Plan::new(videos)?;
    plan.videos.retain(|video| ids.contains(video.id()));
    plan.rejected.retain(|rejected| ids.contains(&*rejected.id) || rejected.path.is_dir());
    let found: HashSet<&str> =
        plan.videos.iter().map(Video::id).chain(plan.rejected.iter().map(|file| &*file.id)).collect();
    let absent: HashSet<String> = ids.difference(&found).map(|&id| id.to_owned()).collect();
    if found.is_empty() && !out.exists() {
        let example = ids.iter().min().unwrap_or(&"ID");
        let problem = format!("has none of the annotated videos, such as {example}.mp4; check --videos");
        return Err(Error::invalid(videos.first().map_or(Path::new(""), PathBuf::as_path), problem));
    }
    Ok((run(|| Ok(plan), videos, out, options, true)?, absent))
}

/// Accounts for every video as [`extract`] does, but only counts those that are left to do.
pub(crate) fn survey(videos: &[PathBuf], out: &Path, options: &Options) -> Result<Summary> {
    // What the parts did is final: whether they retried, or which arithmetic they asked for, is past.
    let options = Options { retry_failed: false, keep_truncated: false, precision: Precision::Auto, ..options.clone() };
    if Manifest::read(out)?.is_none() {
        return Err(Error::invalid(out, "no video has been attempted yet; run the parts with --split first"));
    }
    run(|| Plan::new(videos), videos, out, &options, false)
}

fn run(
    plan: impl FnOnce() -> Result<Plan> + Send,
    videos: &[PathBuf],
    out: &Path,
    options: &Options,
    do_remaining: bool,
) -> Result<Summary> {
    options.recipe()?;
    let (plan, holdings) = rayon::join(plan, || Holdings::read(out));
    let (plan, holdings) = (plan?, holdings?);
    if plan.videos.is_empty() && plan.rejected.is_empty() && holdings.file_count() == 0 {
        let problem = format!("has no file with a video's extension ({} others); check --videos", plan.passed_over);
        return Err(Error::invalid(videos.first().map_or(Path::new(""), PathBuf::as_path), problem));
    }
    let weights = options.locate_weights()?;
    let checkpoint = Checkpoint::open(&weights)?;
    let run = Run { out, options, weights, width: options.width(&checkpoint)? };
    let (settings, supervisor) = run.claim(checkpoint, &plan, &holdings)?;
    let store = Store::new(&run, &settings, &holdings.records)?;
    plan.save(out)?;
    last_weights::write(out, &run.weights)?;
    let remaining = resume::remaining(&run, &plan, &holdings, &settings, &store)?;
    let mut speed = None;
    if !do_remaining {
        store.count(|summary| summary.pending = remaining.len());
    } else if !remaining.is_empty() {
        let supervisor = supervisor.map_or_else(|| run.supervisor(settings.recipe, options.precision), Ok)?;
        speed = Some(run.work_through(&remaining, &settings, supervisor, &store)?);
    }
    Ok(Summary {
        passed_over: plan.passed_over,
        stand_in_weights: settings.weights.stand_in,
        speed,
        ..store.into_summary()
    })
}

/// What stays the same throughout one extraction.
struct Run<'a> {
    out: &'a Path,
    options: &'a Options,
    weights: PathBuf,
    width: usize,
}

impl Run<'_> {
    /// The settings of the rows to be made, which the folder's manifest then has. A new folder is
    /// claimed only once the weights have proved to load, so it comes with a worker.
    fn claim(
        &self,
        checkpoint: Checkpoint,
        plan: &Plan,
        holdings: &Holdings,
    ) -> Result<(Settings, Option<Supervisor>)> {
        let (options, mut manifest) = (self.options, Manifest::read(self.out)?);
        let start = || self.supervisor(options.recipe()?, options.precision);
        // Hashing the weights takes about as long as loading them.
        let (settings, supervisor) = thread::scope(|scope| {
            let settings = scope.spawn(|| options.settings(&checkpoint));
            let supervisor = (manifest.is_none() && holdings.file_count() == 0).then(start);
            (settings.join().expect("hashing does not panic"), supervisor)
        });
        let mut settings = settings?;
        if manifest.is_none() && holdings.file_count() > 0 {
            let candidates = plan.videos.iter().filter(|video| holdings.has_file(Key::of(video.id())));
            manifest = adopt::examine(self, &settings, candidates.collect())?;
            manifest.iter().try_for_each(|manifest| manifest.claim(self.out))?;
        }
        let Some(manifest) = manifest else {
            let supervisor = supervisor.unwrap_or_else(start)?;
            Manifest::new(&settings, false, supervisor.engine.libraries.clone()).claim(self.out)?;
            return Ok((settings, Some(supervisor)));
        };
        if manifest.adopted && options.scaler.is_none() {
            settings.recipe.scaler = manifest.settings.recipe.scaler;
        }
        settings.must_match(&manifest.settings, self.out)?;
        Ok((settings, None))
    }

    fn supervisor(&self, recipe: Recipe, precision: Precision) -> Result<Supervisor> {
        let Options { model, device, backend, batch_size, stall_timeout, .. } = *self.options;
        let setup = Setup {
            model,
            weights: self.weights.clone().into(),
            recipe,
            width: self.width,
            device,
            backend,
            precision,
            threads: self.options.thread_count(),
            batch_size: batch_size.map(usize::from),
        };
        let row_seconds = recipe.window.max(recipe.stride) as f64 / recipe.fps;
        let patience = Duration::from_secs(stall_timeout.into()).mul_f64((row_seconds / LONG_ROW_SECONDS).max(1.0));
        Supervisor::start(setup, patience)
    }

    fn work_through(
        &self,
        remaining: &[(&Video, Stamp)],
        settings: &Settings,
        mut supervisor: Supervisor,
        store: &Store,
    ) -> Result<Speed> {
        let videos: Vec<&Video> = remaining.iter().map(|(video, _)| *video).collect();
        let mut meter = Meter::new(remaining);
        let fast = !supervisor.engine.is_exact;
        let (outcomes, unsaved) = crossbeam_channel::bounded::<(usize, _)>(WRITERS);
        let (report_error, errors) = crossbeam_channel::unbounded();
        let first_error = || errors.try_recv().map_or(Ok(()), Err);
        thread::scope(|scope| {
            for _ in 0..WRITERS {
                scope.spawn(|| {
                    let saved = unsaved
                        .iter()
                        .map(|(index, outcome)| store.save(remaining[index].0, remaining[index].1, outcome, fast));
                    saved.filter_map(Result::err).for_each(|error| drop(report_error.send(error)));
                });
            }
            // Moved in, so that the writers end with the run.
            let outcomes = outcomes;
            supervisor.run(&videos, settings, usize::MAX, |update| {
                meter.show(&update);
                if let Update::Finished { video, outcome } = update {
                    outcomes.send((video, outcome)).expect("we hold the receiver");
                }
                first_error()
            })
        })?;
        first_error()?;
        let (threads, seconds) = (self.options.thread_count(), meter.progress.elapsed().as_secs_f64());
        Ok(Speed { engine: supervisor.engine, usage: supervisor.usage, threads, rows: meter.rows, seconds })
    }
}

/// Drives the progress bar. It counts bytes of video, the one measure known before any is opened.
struct Meter<'a> {
    videos: &'a [(&'a Video, Stamp)],
    progress: Progress,
    /// Bytes not yet shown, of each video in flight.
    unshown: HashMap<usize, u64>,
    finished: usize,
    rows: usize,
}

impl<'a> Meter<'a> {
    fn new(videos: &'a [(&'a Video, Stamp)]) -> Self {
        let progress = Progress::described("extract", videos.iter().map(|(_, stamp)| stamp.bytes).sum());
        Self { videos, progress, unshown: HashMap::new(), finished: 0, rows: 0 }
    }

    fn show(&mut self, update: &Update) {
        let bytes = match *update {
            Update::Progress { video, rows, expected_rows } => {
                let size = self.videos[video].1.bytes;
                let unshown = self.unshown.entry(video).or_insert(size);
                let share =
                    expected_rows.map_or(0, |expected| (size as f64 * rows as f64 / expected) as u64).min(*unshown);
                *unshown -= share;
                self.rows += rows;
                share
            }
            Update::Finished { video, .. } => {
                self.finished += 1;
                self.unshown.remove(&video).unwrap_or(self.videos[video].1.bytes)
            }
        };
        let rate = self.rows as f64 / self.progress.elapsed().as_secs_f64();
        self.progress.describe(format!("{}/{} videos, {rate:.1} rows/s", self.finished, self.videos.len()));
        self.progress.advance(bytes);
    }
}

//! The weights that a run has found, and the check that they go with a folder's rows.

use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use reelpack_dataset::Features;

use super::Options;
use crate::Result;
use crate::media::Recipe;
use crate::models::Checkpoint;
use crate::supervisor::Supervisor;
use crate::worker::protocol::{Precision, Setup};
use reelpack_dataset::store::Settings;

/// A row of more video than this gets more time in proportion before it counts as a stall.
const LONG_ROW_SECONDS: f64 = 10.0;

pub struct Network<'a> {
    pub options: &'a Options,
    pub weights: PathBuf,
    /// Of a row.
    pub width: usize,
}

/// A network, with what it makes.
pub struct Opened<'a> {
    pub network: Network<'a>,
    pub settings: Settings,
    /// A worker that has loaded it, if one has been started.
    pub supervisor: Option<Supervisor>,
}

impl<'a> Network<'a> {
    /// `checkpoint` is the one at `weights`.
    pub fn new(options: &'a Options, weights: PathBuf, checkpoint: &Checkpoint) -> Result<Self> {
        Ok(Self { options, weights, width: options.width(checkpoint)? })
    }

    /// `needs_worker` starts one meanwhile, since hashing the weights takes about as long as loading them.
    pub fn open(options: &'a Options, features: &Features, needs_worker: bool) -> Result<Opened<'a>> {
        let weights = options.locate_weights(features)?;
        let checkpoint = Checkpoint::open(&weights)?;
        let network = Self::new(options, weights, &checkpoint)?;
        let recipe = options.recipe()?;
        let (settings, supervisor) = thread::scope(|scope| {
            let settings = scope.spawn(|| options.settings(&checkpoint));
            let supervisor = needs_worker.then(|| network.start(recipe, options.precision));
            (settings.join().expect("hashing does not panic"), supervisor)
        });
        Ok(Opened { network, settings: settings?, supervisor: supervisor.transpose()? })
    }

    pub fn setup(&self, recipe: Recipe, precision: Precision) -> Setup {
        let Options { model, device, backend, batch_size, .. } = *self.options;
        Setup {
            model,
            weights: self.weights.clone().into(),
            recipe,
            width: self.width,
            device,
            backend,
            precision,
            threads: self.options.thread_count(),
            batch_size: batch_size.map(usize::from),
        }
    }

    pub fn start(&self, recipe: Recipe, precision: Precision) -> Result<Supervisor> {
        let row_seconds = recipe.window.max(recipe.stride) as f64 / recipe.fps;
        let patience =
            Duration::from_secs(self.options.stall_timeout.into()).mul_f64((row_seconds / LONG_ROW_SECONDS).max(1.0));
        Supervisor::start(self.setup(recipe, precision), patience)
    }
}

//! A model that stays loaded, and gives the rows that [`extract`](crate::extract) would store.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reelpack_dataset::npy::RowType;
use reelpack_dataset::store::{Identity, Settings};

use crate::extract::{Network, Options};
use crate::models::{Checkpoint, Model, Setup};
use crate::supervisor::encode;
use crate::text::TextTower;
use crate::worker::encoding::{self, Answer, Question, Refusal};
use crate::worker::launch::{Launcher, Worker};
use crate::{Error, Result};

pub struct Encoder {
    model: Model,
    weights: PathBuf,
    /// The weights are not hashed, so these do not name them.
    settings: Settings,
    setup: Setup,
    /// `None` after an input has brought it down.
    worker: Option<Worker<Answer>>,
    tower: Option<TextTower>,
}

/// Rows as a feature file holds them.
pub struct Rows {
    pub row_type: RowType,
    pub bytes: Vec<u8>,
}

impl Encoder {
    pub fn open(options: &Options) -> Result<Self> {
        let weights = options.model.locate_weights(options.weights.as_deref())?;
        let network = Network::new(options, weights.clone(), &Checkpoint::open(&weights)?)?;
        let settings = options.settings_with(Identity::default(), network.width)?;
        let setup = network.setup(settings.recipe, options.precision);
        let worker = Some(start(&setup)?);
        Ok(Self { model: options.model, weights, settings, setup, worker, tower: None })
    }

    pub fn rows_per_second(&self) -> f64 {
        self.settings.recipe.rows_per_second()
    }

    pub fn video(&mut self, path: &Path) -> Result<Rows> {
        self.part_of_video(path, 0..usize::MAX)
    }

    /// Those of these `rows` that the video has.
    pub fn part_of_video(&mut self, path: &Path, rows: Range<usize>) -> Result<Rows> {
        self.ask(&Question::Video { path: path.into(), rows }, path)
    }

    /// The file holds bytes as `[frame][row][column][rgb]`. Its frames are taken to come at the recipe's rate.
    pub fn frames(&mut self, file: &Path, width: u32, height: u32) -> Result<Rows> {
        self.ask(&Question::Frames { path: file.into(), width, height }, "the frames".as_ref())
    }

    /// An embedding for each text, in the space of the rows. `vocabulary` is as for `--dictionary`.
    pub fn texts(&mut self, texts: &[&str], vocabulary: Option<&Path>) -> Result<Vec<Vec<f32>>> {
        let open =
            || TextTower::open(self.model, &self.weights, &self.model.locate_vocabulary(&self.weights, vocabulary)?);
        let tower = self.tower.take().map_or_else(open, Ok)?;
        self.tower.insert(tower).embed(texts)
    }

    fn ask(&mut self, question: &Question, input: &Path) -> Result<Rows> {
        let mut worker = self.worker.take().map_or_else(|| start(&self.setup), Ok)?;
        let answer = worker.ask(question, Duration::MAX)?;
        self.worker = Some(worker);
        let mut bytes = Vec::new();
        for row in answer.map_err(|refusal| to_error(refusal, input))? {
            let not_finite =
                || Error::invalid(input, "the network gave NaN, or more than the stored type holds; check the weights");
            bytes.extend(encode(row, &self.settings).ok_or_else(not_finite)?);
        }
        Ok(Rows { row_type: self.settings.row_type(), bytes })
    }
}

fn start(setup: &Setup) -> Result<Worker<Answer>> {
    let mut worker: Worker<Answer> = Launcher::choose(setup)?.start(encoding::TASK)?;
    worker.ask(setup, Duration::MAX)?.map_err(|refusal| to_error(refusal, setup.weights.as_ref()))?;
    Ok(worker)
}

fn to_error(refusal: Refusal, input: &Path) -> Error {
    match refusal {
        Refusal::Input(failure) => Error::invalid(input, failure.to_string()),
        Refusal::Network(message) => Error::Worker(message),
    }
}

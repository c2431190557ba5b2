//! Speech models: where their files are, and what a loaded one can do, whichever executor runs it.

mod config;
mod files;

use std::ffi::OsString;

use reelpack_runtime::Result;
use serde::{Deserialize, Serialize};

pub use config::SpeechConfig;
pub use files::{SpeechModel, VOCABULARY_FILES};

use crate::executor::Engine;
use crate::setup::{Backend, Device, Precision};

/// The encoder's tokens for one window of 30 seconds. Its spectrogram has twice as many rows.
pub const POSITIONS: usize = 1500;

/// All that an executor needs to load a speech model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SpeechSetup {
    /// The model's other files lie beside it.
    pub weights: OsString,
    pub device: Device,
    pub backend: Backend,
    pub precision: Precision,
    pub threads: usize,
}

/// A speech model that is ready to run.
pub struct LoadedSpeech {
    pub engine: Engine,
    /// One for each device. Each is run by an equal share of [`Engine::lanes`] threads.
    pub networks: Vec<Box<dyn SpeechNetwork>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// Of the spectrogram.
    pub bands: usize,
    pub vocabulary: usize,
    /// The most steps for one window.
    pub longest: usize,
    /// What each window of a batch takes.
    pub bytes_per_window: usize,
}

pub trait SpeechNetwork: Send + Sync {
    fn sizes(&self) -> Sizes;

    /// What the encoder makes of a spectrogram, `[position][channel]`.
    fn encode(&self, spectrogram: &[f32]) -> Vec<f32>;

    /// An empty one.
    fn batch(&self) -> Box<dyn Batch + '_>;

    /// Runs `work`, which is all that one thread does with the network.
    fn on_this_thread(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        work()
    }
}

/// Texts that are decoded together, so that each weight is read once for all. None affects another's result.
pub trait Batch {
    /// Encodes one more window from its spectrogram, `[row][band]`, and starts a text for it.
    fn add(&mut self, spectrogram: &[f32]);

    /// Takes the latest token of each text.
    fn step(&mut self, ids: &[u32]) -> Result<Vec<Step>>;

    /// Goes on with a copy of the text at each of these places. Those of one window stay together.
    fn branch(&mut self, places: &[usize]);
}

/// What the decoder makes of one text's next token.
pub struct Step {
    /// A logit for each token of the vocabulary.
    pub scores: Vec<f32>,
    /// `[watched head][position]`: where in the sound it looks.
    pub attention: Vec<f32>,
}

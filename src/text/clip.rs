//! The text tower of CLIP and X-CLIP: texts are tokenized here, and a libtorch worker runs the network.

use std::path::Path;
use std::sync::Mutex;

use reelpack_dataset::tokenizer::Plain;

use crate::models::{Model, probe};
use crate::worker::launch::{Launcher, Worker};
use crate::worker::protocol::Device;
use crate::worker::texts::{self, Embeddings};
use crate::{Error, Result};

/// Tokens of a text, between its two marks.
const MAX_TOKENS: usize = 75;

pub struct Tower {
    tokenizer: Plain,
    start_mark: u32,
    end_mark: u32,
    worker: Mutex<Worker<Embeddings>>,
}

impl Tower {
    pub fn open(model: Model, weights: &Path, tokenizer: &Path, device: Device) -> Result<Self> {
        let worker = Launcher::torch(model)?.start(texts::TASK)?;
        worker.give(&texts::Setup { weights: weights.into(), device });
        let tokenizer = Plain::read(tokenizer)?;
        let start_mark = mark(&tokenizer, "<|startoftext|>")?;
        let end_mark = mark(&tokenizer, "<|endoftext|>")?;
        Ok(Self { tokenizer, start_mark, end_mark, worker: Mutex::new(worker) })
    }

    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let texts: Vec<Vec<u32>> = texts.iter().map(|text| self.ids(text)).collect::<Result<_>>()?;
        let mut worker = self.worker.lock().expect("no holder panics");
        let mut embeddings = worker.ask(&texts, texts::PATIENCE)?.map_err(Error::Worker)?;
        embeddings.iter_mut().for_each(|embedding| probe::normalize(embedding));
        Ok(embeddings)
    }

    fn ids(&self, text: &str) -> Result<Vec<u32>> {
        let mut tokens = Vec::new();
        self.tokenizer.append(text, &mut tokens)?;
        let mut ids = vec![self.start_mark];
        ids.extend(tokens.into_iter().map(u32::from).take(MAX_TOKENS));
        ids.push(self.end_mark);
        Ok(ids)
    }
}

fn mark(tokenizer: &Plain, text: &str) -> Result<u32> {
    let problem = "is not CLIP's tokenizer; give the one that comes with the weights";
    tokenizer.inner.token_to_id(text).ok_or_else(|| Error::invalid(&tokenizer.path, problem))
}

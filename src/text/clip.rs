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
    marks: [u32; 2],
    worker: Mutex<Worker<Embeddings>>,
}

impl Tower {
    pub fn open(model: Model, weights: &Path, tokenizer: &Path, device: Device) -> Result<Self> {
        let worker = Launcher::torch(model)?.start(texts::TASK)?;
        worker.give(&texts::Setup { weights: weights.into(), device });
        let tokenizer = Plain::read(tokenizer)?;
        let [Some(start), Some(end)] =
            ["<|startoftext|>", "<|endoftext|>"].map(|mark| tokenizer.inner.token_to_id(mark))
        else {
            return Err(Error::invalid(
                &tokenizer.path,
                "is not CLIP's tokenizer; give the one that comes with the weights",
            ));
        };
        Ok(Self { tokenizer, marks: [start, end], worker: Mutex::new(worker) })
    }

    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let ids = |text: &&str| {
            let (mut tokens, [start, end]) = (Vec::new(), self.marks);
            self.tokenizer.append(text, &mut tokens)?;
            Ok([start].into_iter().chain(tokens.into_iter().map(u32::from).take(MAX_TOKENS)).chain([end]).collect())
        };
        let texts: Vec<Vec<u32>> = texts.iter().map(ids).collect::<Result<_>>()?;
        let mut worker = self.worker.lock().expect("no holder panics");
        let mut embeddings = worker.ask(&texts, texts::PATIENCE)?.map_err(Error::Worker)?;
        embeddings.iter_mut().for_each(|embedding| probe::normalize(embedding));
        Ok(embeddings)
    }
}

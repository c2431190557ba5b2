//! The network in `f32`, for the rare clip whose activations pass fp16's range.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use reelpack_models::{Checkpoint, EmbedError, Setup};
use reelpack_runtime::progress::note;

use crate::layers::{Arithmetic, Target};
use crate::networks::{self, Network};

/// It takes room on its card only once a clip has needed it.
pub struct Fallback {
    setup: Setup,
    device: tch::Device,
    network: Mutex<Option<Arc<dyn Network>>>,
}

impl Fallback {
    pub fn new(setup: &Setup, device: tch::Device) -> Self {
        Self { setup: setup.clone(), device, network: Mutex::default() }
    }

    /// Panics as libtorch does.
    pub fn network(&self) -> Result<Arc<dyn Network>, EmbedError> {
        // A load that ran out of memory has left nothing behind, and may be tried again.
        let mut loaded = self.network.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(network) = &*loaded {
            return Ok(network.clone());
        }
        let target = Target { device: self.device, arithmetic: Arithmetic::F32 };
        let network = Checkpoint::open(Path::new(&self.setup.weights))
            .and_then(|checkpoint| networks::load(&self.setup, &checkpoint, target))
            .map_err(|error| EmbedError::Other(error.to_string()))?;
        note(format_args!("note: a clip overflowed fp16; each that does is run again in f32"));
        Ok(loaded.insert(networks::finish(&self.setup, network)).clone())
    }
}

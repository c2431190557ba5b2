//! One thread's way to a device: it gathers clips as bytes, uploads them and fetches their rows.

use std::cell::Cell;
use std::sync::{Arc, RwLock};

use reelpack_models::{ClipView, EmbedError, Executor};
use reelpack_runtime::panics;
use tch::{Device, Kind, Tensor};

use crate::fallback::Fallback;
use crate::ffi;
use crate::networks::Network;

/// An exception's type does not cross the C interface, so its text is all there is. cuDNN is "unable to find an
/// engine" when none has room to work in.
const SIGNS_OF_NO_MEMORY: [&str; 5] =
    ["out of memory", "ALLOC_FAILED", "ALLOCATION_FAILED", "can't allocate memory", "unable to find an engine"];

/// What the lanes of one device have in common.
pub struct Shared {
    network: Arc<dyn Network>,
    fallback: Option<Fallback>,
    device: Device,
    /// Each batch holds it for reading. One that needs all the device's memory holds it for writing.
    memory: RwLock<()>,
}

impl Shared {
    pub fn new(network: Arc<dyn Network>, device: Device) -> Self {
        Self { network, fallback: None, device, memory: RwLock::default() }
    }

    /// A clip whose row is not finite then goes through the `fallback`, by itself.
    pub fn with_fallback(self, fallback: Option<Fallback>) -> Self {
        Self { fallback, ..self }
    }
}

pub struct Lane {
    shared: Arc<Shared>,
    batch_size: usize,
    /// Bytes that are pinned if the device is a card. It grows as needed.
    staging: Tensor,
}

impl Lane {
    pub fn new(shared: Arc<Shared>, batch_size: usize) -> Self {
        Self { shared, batch_size, staging: Tensor::empty([0], (Kind::Uint8, Device::Cpu)) }
    }

    fn run(&mut self, clips: &[ClipView]) -> Result<Vec<Vec<f32>>, EmbedError> {
        prepare_thread(self.shared.device);
        self.stage(clips);
        let batch = self.upload(clips);
        // Fetching the rows waits for this lane's stream, so the staging buffer is free after it.
        let mut rows = fetch(&self.shared.network.embed(&batch).narrow(0, 0, clips.len() as i64));
        if let Some(fallback) = &self.shared.fallback {
            for (number, row) in rows.iter_mut().enumerate() {
                if !row.iter().all(|value| value.is_finite()) {
                    *row = fetch(&fallback.network()?.embed(&batch.narrow(0, number as i64, 1))).concat();
                }
            }
        }
        Ok(rows)
    }

    fn stage(&mut self, clips: &[ClipView]) {
        let clip_bytes = clips[0].pixels.len();
        let batch_bytes = self.batch_size * clip_bytes;
        if self.staging.numel() < batch_bytes {
            let device = self.shared.device;
            let bytes = Tensor::zeros([batch_bytes as i64], (Kind::Uint8, Device::Cpu));
            self.staging = if device.is_cuda() { bytes.pin_memory(device) } else { bytes };
        }
        for (number, clip) in clips.iter().enumerate() {
            ffi::write_bytes(&mut self.staging, number * clip_bytes, clip.pixels);
        }
    }

    /// The staged `clips` on the device, as `[clip][frame][row][column][rgb]`.
    fn upload(&self, clips: &[ClipView]) -> Tensor {
        // A card always gets a whole batch: cuDNN tunes anew for each shape, and might pick another
        // algorithm, which would make a row depend on its neighbours.
        let count = if self.shared.device.is_cuda() { self.batch_size } else { clips.len() };
        let clip = clips[0];
        let shape = [count, clip.frames(), clip.height, clip.width, 3].map(|len| len as i64);
        let batch = self.staging.narrow(0, 0, shape.iter().product()).view(shape);
        batch.to_device_(self.shared.device, Kind::Uint8, /* non_blocking */ true, /* copy */ false)
    }
}

impl Executor for Lane {
    fn embed(&mut self, clips: &[ClipView]) -> Result<Vec<Vec<f32>>, EmbedError> {
        let shared = self.shared.clone();
        let beside_others = shared.memory.read();
        let rows = guarded(|| self.run(clips)).flatten();
        drop(beside_others);
        if self.batch_size > 1 || !matches!(rows, Err(EmbedError::OutOfMemory)) {
            return rows;
        }
        // Another lane's batch may be all that is in the way.
        let _alone = shared.memory.write();
        guarded(|| self.run(clips)).flatten()
    }

    fn batch_size(&self) -> usize {
        self.batch_size
    }

    fn shrink(&mut self) -> bool {
        let can_shrink = self.batch_size > 1;
        self.batch_size = self.batch_size.div_ceil(2);
        can_shrink
    }
}

fn fetch(rows: &Tensor) -> Vec<Vec<f32>> {
    Vec::try_from(rows.to_kind(Kind::Float).to_device(Device::Cpu)).expect("a matrix of floats")
}

pub fn prepare_thread(device: Device) {
    thread_local!(static PREPARED: Cell<bool> = const { Cell::new(false) });
    if !PREPARED.replace(true) {
        tch::set_num_threads(1);
        if let Device::Cuda(card) = device {
            ffi::use_own_stream(card);
        }
    }
}

/// Runs libtorch code without gradients, and turns the panic in which `tch` wraps an exception
/// into an error.
pub fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, EmbedError> {
    let _no_gradients = tch::no_grad_guard();
    panics::catch(work).map_err(|message| {
        if SIGNS_OF_NO_MEMORY.iter().any(|sign| message.contains(sign)) {
            return EmbedError::OutOfMemory;
        }
        // A C++ backtrace follows, with its line breaks escaped.
        let first_line = message.split("\\n").next().unwrap_or(&message);
        let first_line = first_line.split_once("Torch(\"").map_or(first_line, |(_, exception)| exception);
        EmbedError::Other(first_line.to_owned())
    })
}

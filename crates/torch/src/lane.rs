//! One thread's way to a device: it gathers clips as bytes, uploads them and fetches their rows.

use std::cell::Cell;
use std::sync::Arc;

use reelpack_models::{ClipView, EmbedError, Executor};
use reelpack_runtime::panics;
use tch::{Device, Kind, Tensor};

use crate::ffi;
use crate::networks::Network;

pub struct Lane {
    network: Arc<dyn Network>,
    device: Device,
    batch_size: usize,
    /// Bytes that are pinned if the device is a card. It grows as needed.
    staging: Tensor,
}

impl Lane {
    pub fn new(network: Arc<dyn Network>, device: Device, batch_size: usize) -> Self {
        Self { network, device, batch_size, staging: Tensor::empty([0], (Kind::Uint8, Device::Cpu)) }
    }

    fn run(&mut self, clips: &[ClipView]) -> Vec<Vec<f32>> {
        let (device, clip_bytes) = (self.device, clips[0].pixels.len());
        prepare_thread(device);
        if self.staging.numel() < self.batch_size * clip_bytes {
            let bytes = Tensor::zeros([(self.batch_size * clip_bytes) as i64], (Kind::Uint8, Device::Cpu));
            self.staging = if device.is_cuda() { bytes.pin_memory(device) } else { bytes };
        }
        for (slot, clip) in ffi::values_mut(&mut self.staging).chunks_mut(clip_bytes).zip(clips) {
            slot.copy_from_slice(clip.pixels);
        }
        // A card always gets a whole batch: cuDNN tunes anew for each shape, and might pick another
        // algorithm, which would make a row depend on its neighbours.
        let count = if device.is_cuda() { self.batch_size } else { clips.len() };
        let [frames, rows, columns] = [clips[0].frames(), clips[0].height, clips[0].width];
        let batch = self.staging.narrow(0, 0, (count * clip_bytes) as i64);
        let uploaded = batch.view([count, frames, rows, columns, 3].map(|len| len as i64)).to_device_(
            device,
            Kind::Uint8,
            true,
            false,
        );
        // Fetching the rows waits for this lane's stream, so the staging buffer is free after it.
        let rows = self.network.embed(&uploaded).narrow(0, 0, clips.len() as i64).to_device(Device::Cpu);
        Vec::try_from(rows).expect("a matrix of floats")
    }
}

impl Executor for Lane {
    fn embed(&mut self, clips: &[ClipView]) -> Result<Vec<Vec<f32>>, EmbedError> {
        guarded(|| self.run(clips))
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

fn prepare_thread(device: Device) {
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
        // The exception's type does not cross the C interface, so its text is all there is.
        if ["out of memory", "ALLOC_FAILED", "can't allocate memory"].iter().any(|sign| message.contains(sign)) {
            EmbedError::OutOfMemory
        } else {
            EmbedError::Other(message.split("\\n").next().unwrap_or(&message).to_owned())
        }
    })
}

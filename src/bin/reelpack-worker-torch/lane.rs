//! One thread's way to a device: it gathers clips as bytes, uploads them and fetches their rows.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use reelpack::video::Recipe;
use reelpack::worker::{self, EmbedError, Executor};
use tch::{Device, Kind, Tensor};

use crate::cuda;
use crate::tower::Tower;

pub struct Lane {
    tower: Tower,
    recipe: Recipe,
    batch_size: usize,
    /// `[clip][frame][row][column][rgb]`, pinned if the device is a card. Made on first use.
    staging: Option<Tensor>,
}

impl Lane {
    pub fn new(tower: Tower, recipe: Recipe, batch_size: usize) -> Self {
        Self { tower, recipe, batch_size, staging: None }
    }

    fn run(&mut self, clips: &[&[u8]]) -> Vec<Vec<f32>> {
        let device = self.tower.device();
        prepare_thread(device);
        let staging = self.staging.get_or_insert_with(|| {
            let shape =
                [self.batch_size, self.recipe.window, self.recipe.size, self.recipe.size, 3].map(|len| len as i64);
            let bytes = Tensor::zeros(shape, (Kind::Uint8, Device::Cpu));
            if device.is_cuda() { bytes.pin_memory(device) } else { bytes }
        });
        for (slot, clip) in cuda::bytes_mut(staging).chunks_mut(self.recipe.clip_bytes()).zip(clips) {
            slot.copy_from_slice(clip);
        }
        // A card always gets a whole batch: cuDNN tunes anew for each shape, and might pick another
        // algorithm, which would make a row depend on its neighbours.
        let count = if device.is_cuda() { self.batch_size } else { clips.len() };
        let uploaded = staging.narrow(0, 0, count as i64).to_device_(device, Kind::Uint8, true, false);
        // Fetching the rows waits for this lane's stream, so the staging buffer is free after it.
        let rows = self.tower.embed(&uploaded).narrow(0, 0, clips.len() as i64).to_device(Device::Cpu);
        Vec::try_from(rows).expect("a matrix of floats")
    }
}

impl Executor for Lane {
    fn embed(&mut self, clips: &[&[u8]]) -> Result<Vec<Vec<f32>>, EmbedError> {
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
        // A clip on each core is faster than all cores on one clip.
        tch::set_num_threads(1);
        if let Device::Cuda(card) = device {
            cuda::use_own_stream(card);
        }
    }
}

/// Runs libtorch code without gradients, and turns the panic in which `tch` wraps an exception
/// into an error.
pub fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, EmbedError> {
    let _no_gradients = tch::no_grad_guard();
    worker::expecting_panics(|| panic::catch_unwind(AssertUnwindSafe(work))).map_err(|panic| {
        let message = panic.downcast_ref::<String>().map_or("libtorch raised an error", String::as_str);
        // The exception's type does not cross the C interface, so its text is all there is.
        if ["out of memory", "ALLOC_FAILED", "can't allocate memory"].iter().any(|sign| message.contains(sign)) {
            EmbedError::OutOfMemory
        } else {
            EmbedError::Other(message.split("\\n").next().unwrap_or(message).to_owned())
        }
    })
}

//! The executor on libtorch, for GPUs and for the networks that our own kernels do not cover.
//!
//! It is a crate apart from `reelpack-models` because the linker takes a crate in large pieces: any program that
//! used the table of models would need libtorch to start. Only `reelpack-worker-torch` may use it.

#![cfg(feature = "torch")]

mod cuda;
mod devices;
mod fallback;
#[allow(unsafe_code)]
mod ffi;
mod lane;
mod layers;
mod networks;

use std::path::Path;
use std::sync::Arc;

use reelpack_kernels::Isa;
use reelpack_models::{Backend, Checkpoint, ClipView, Engine, Executor, Loaded, Precision, Setup};
use reelpack_models::{LIBTORCH_VERSION, native, probe};
use reelpack_runtime::Result;

use crate::fallback::Fallback;
use crate::lane::{Lane, Shared, guarded};
use crate::layers::{Arithmetic, Target};
use crate::networks::Network;
pub use crate::networks::load_speech;

/// On a CPU, batches beyond this many times the usual gain nothing, and a clip may take 300 MB.
const MAX_CPU_BATCHES: usize = 4;
/// While one lane of a card computes, the other gathers and uploads.
const LANES_PER_CARD: usize = 2;

/// Loads the network onto every card that the setup allows, or else onto the CPU.
pub fn load(setup: &Setup) -> Result<Loaded> {
    let cards = devices::cards(setup.device)?;
    if cards.usable.is_empty() && suits_native(setup)? {
        let mut loaded = native::load(setup)?;
        loaded.engine.notes.extend(cards.notes);
        return Ok(loaded);
    }
    let placement = Placement::new(setup, cards.usable);
    // A clip on each core is faster than all cores on one clip.
    tch::set_num_threads(1);
    let checkpoint = Checkpoint::open(Path::new(&setup.weights))?;
    let first_device = placement.devices[0];
    let choice = choose_arithmetic(setup, &checkpoint, first_device)?;

    let mut executors: Vec<Box<dyn Executor>> = Vec::new();
    for &device in &placement.devices {
        let network = if device == first_device {
            choice.network.clone()
        } else {
            upload(setup, &checkpoint, Target { device, arithmetic: choice.arithmetic })?
        };
        let network = networks::finish(setup, network);
        let fallback = (choice.arithmetic == Arithmetic::F16).then(|| Fallback::new(setup, device));
        let shared = Arc::new(Shared::new(network, device).with_fallback(fallback));
        for _ in 0..placement.lanes_per_device {
            executors.push(Box::new(Lane::new(shared.clone(), placement.batch_size)));
        }
    }
    let names: Vec<String> = placement.devices.iter().copied().map(devices::name).collect();
    let engine = Engine {
        description: format!("libtorch {} {}", names.join("+"), choice.arithmetic),
        is_exact: choice.arithmetic == Arithmetic::F32,
        on_gpu: first_device.is_cuda(),
        libraries: [("libtorch".into(), LIBTORCH_VERSION.into())].into(),
        notes: [cards.notes, choice.objections].concat(),
        ..Engine::default()
    };
    Ok(Loaded { engine, executors, batched: true })
}

/// Whether libtorch was started only in the hope of a card.
fn suits_native(setup: &Setup) -> Result<bool> {
    Ok(setup.model.card().runs_natively && setup.backend == Backend::Auto && native::isa()? != Isa::PORTABLE)
}

/// How the work is spread over devices.
struct Placement {
    devices: Vec<tch::Device>,
    lanes_per_device: usize,
    batch_size: usize,
}

impl Placement {
    fn new(setup: &Setup, cards: Vec<tch::Device>) -> Self {
        let usual = setup.model.card().batch_sizes;
        if cards.is_empty() {
            let batch_size = setup.batch_size.unwrap_or(usual.cpu).min(MAX_CPU_BATCHES * usual.cpu);
            Self { devices: vec![tch::Device::Cpu], lanes_per_device: setup.threads, batch_size }
        } else {
            Self { devices: cards, lanes_per_device: LANES_PER_CARD, batch_size: setup.batch_size.unwrap_or(usual.gpu) }
        }
    }
}

fn choose_arithmetic(
    setup: &Setup,
    checkpoint: &Checkpoint,
    device: tch::Device,
) -> Result<probe::Choice<Arithmetic, Arc<dyn Network>>> {
    let recipe = if device.is_cuda() { setup.recipe } else { networks::quick_probe(setup) };
    let pixels = probe::pixels(&recipe);
    let clip = ClipView { pixels: &pixels, width: recipe.size, height: recipe.size };
    probe::choose(
        &fast_arithmetics(setup, device)?,
        Arithmetic::F32,
        |arithmetic| upload(setup, checkpoint, Target { device, arithmetic }),
        |network| Ok(Lane::new(Shared::new(network.clone(), device).into(), 1).embed(&[clip])?.concat()),
    )
}

/// Those that are worth a try, fastest first.
fn fast_arithmetics(setup: &Setup, device: tch::Device) -> Result<Vec<Arithmetic>> {
    let isa = native::isa()?;
    Ok(if setup.precision == Precision::Exact {
        Vec::new()
    } else if device.is_cuda() {
        vec![Arithmetic::F16, Arithmetic::Tf32]
    } else if setup.backend == Backend::Libtorch || isa == Isa::PORTABLE {
        Vec::new()
    } else {
        vec![Arithmetic::I16(isa)]
    })
}

fn upload(setup: &Setup, checkpoint: &Checkpoint, target: Target) -> Result<Arc<dyn Network>> {
    guarded(|| networks::load(setup, checkpoint, target))?
}

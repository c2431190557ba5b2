//! The worker that links libtorch. No other program does, so all others start without it.

#[allow(unsafe_code)]
mod ffi;
mod lane;
mod layers;
mod networks;

use std::path::Path;
use std::sync::Arc;

use reelpack::model::{Checkpoint, Model, probe};
use reelpack::worker::protocol::{Backend, Device, Engine, Precision, Setup};
use reelpack::worker::{self, Executor, Loaded, extraction, native, texts};
use reelpack::{Error, LIBTORCH_VERSION, Result};
use reelpack_kernels::Isa;

use lane::Lane;
use layers::{Arithmetic, Target};
use networks::{Network, TextTower};

/// On a CPU, batches beyond this many times the usual gain nothing, and a clip may take 300 MB.
const MAX_CPU_BATCHES: usize = 4;
/// While one lane of a card computes, the other gathers and uploads.
const LANES_PER_CARD: usize = 2;

fn main() {
    match std::env::args_os().nth(1) {
        Some(task) if task == texts::TASK => texts::serve(load_text_tower),
        _ => extraction::serve(load),
    }
}

fn load_text_tower(setup: &texts::Setup) -> Result<impl Fn(&[Vec<u32>]) -> texts::Embeddings + use<>> {
    let device = cards(setup.device)?.first().map_or(tch::Device::Cpu, |&card| tch::Device::Cuda(card));
    let (checkpoint, target) =
        (Checkpoint::open(Path::new(&setup.weights))?, Target { device, arithmetic: Arithmetic::F32 });
    let tower = lane::guarded(|| TextTower::new(&checkpoint, target)).map_err(failed)??;
    Ok(move |texts: &[Vec<u32>]| lane::guarded(|| tower.embed(texts)).map_err(|error| error.to_string()))
}

fn load(setup: &Setup) -> Result<Loaded> {
    let cards = cards(setup.device)?;
    if cards.is_empty()
        && (setup.model, setup.backend) == (Model::S3d, Backend::Auto)
        && native::isa()? != Isa::PORTABLE
    {
        let mut loaded = native::load(setup)?;
        loaded.engine.notes.push("there is a GPU driver, but libtorch sees no card, so this runs on the CPU".into());
        return Ok(loaded);
    }
    let (on_gpu, [cpu_batch, gpu_batch]) = (!cards.is_empty(), networks::batch_sizes(setup.model));
    let (devices, lanes, batch_size) = match on_gpu {
        true => {
            (cards.into_iter().map(tch::Device::Cuda).collect(), LANES_PER_CARD, setup.batch_size.unwrap_or(gpu_batch))
        }
        false => (
            vec![tch::Device::Cpu],
            setup.threads,
            setup.batch_size.unwrap_or(cpu_batch).min(MAX_CPU_BATCHES * cpu_batch),
        ),
    };
    // A clip on each core is faster than all cores on one clip.
    tch::set_num_threads(1);
    let checkpoint = Checkpoint::open(Path::new(&setup.weights))?;
    let build = |device, arithmetic| -> Result<Arc<dyn Network>> {
        let network =
            lane::guarded(|| networks::load(setup, &checkpoint, Target { device, arithmetic })).map_err(failed)??;
        if let tch::Device::Cuda(card) = device {
            // Lanes read the weights from streams of their own.
            tch::Cuda::synchronize(card as i64);
        }
        Ok(network)
    };

    let (fast, recipe): (&[_], _) = match (setup.precision, native::isa()?) {
        (Precision::Exact, _) => (&[], setup.recipe),
        _ if on_gpu => (&[Arithmetic::F16, Arithmetic::Tf32], setup.recipe),
        (_, isa) if setup.backend == Backend::Libtorch || isa == Isa::PORTABLE => (&[], setup.recipe),
        (_, isa) => (&[Arithmetic::I16(isa)], networks::quick_probe(setup)),
    };
    let clip = probe::clip(&recipe);
    let probe = |network: &Arc<dyn Network>| {
        Lane::new(network.clone(), devices[0], 1).embed(&[&clip]).map(|rows| rows.concat()).map_err(failed)
    };
    let (arithmetic, first, notes) =
        probe::choose(fast, Arithmetic::F32, |arithmetic| build(devices[0], arithmetic), probe)?;

    let mut executors: Vec<Box<dyn Executor>> = Vec::new();
    for &device in &devices {
        let network =
            networks::finish(setup, if device == devices[0] { first.clone() } else { build(device, arithmetic)? });
        executors
            .extend((0..lanes).map(|_| Box::new(Lane::new(network.clone(), device, batch_size)) as Box<dyn Executor>));
    }
    let places: Vec<_> = devices
        .iter()
        .map(|device| if let tch::Device::Cuda(card) = device { format!("cuda:{card}") } else { "cpu".into() })
        .collect();
    let engine = Engine {
        description: format!("libtorch {} {arithmetic}", places.join("+")),
        is_exact: arithmetic == Arithmetic::F32,
        on_gpu,
        libraries: [("libtorch".into(), LIBTORCH_VERSION.into())].into(),
        notes,
        ..Engine::default()
    };
    Ok(Loaded { engine, executors, batched: true })
}

fn failed(error: worker::EmbedError) -> Error {
    Error::Worker(error.to_string())
}

/// The cards to use; none means the CPU.
fn cards(device: Device) -> Result<Vec<usize>> {
    let missing = |cause: String| {
        Error::Unavailable(format!(
            "CUDA was asked for, but {cause}; check nvidia-smi and CUDA_VISIBLE_DEVICES, or use --device cpu"
        ))
    };
    match device {
        Device::Cpu => Ok(Vec::new()),
        Device::Auto => Ok((0..ffi::load_cuda().unwrap_or(0)).collect()),
        Device::Cuda(wanted) => {
            match (wanted, ffi::load_cuda().map_err(|error| missing(format!("this libtorch has no CUDA ({error})")))?) {
                (_, 0) => Err(missing("no card is visible".into())),
                (Some(card), count) if card >= count => {
                    Err(missing(format!("there is no card {card} among the {count} that are visible")))
                }
                (Some(card), _) => Ok(vec![card]),
                (None, count) => Ok((0..count).collect()),
            }
        }
    }
}

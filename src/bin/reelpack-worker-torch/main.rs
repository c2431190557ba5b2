//! The worker that links libtorch. No other program does, so all others start without it.

#[allow(unsafe_code)]
mod cuda;
mod lane;
mod tower;

use std::path::Path;
use std::process::ExitCode;

use reelpack::model::{Checkpoint, probe, s3d};
use reelpack::worker::protocol::{Backend, Device, Engine, Precision, Setup};
use reelpack::worker::{self, Executor, Loaded, native};
use reelpack::{Error, LIBTORCH_VERSION, Result};
use reelpack_kernels::Isa;

use lane::Lane;
use tower::{Arithmetic, Tower};

const GPU_BATCH: usize = 32;
/// On a CPU a batch gains nothing, and each clip in it takes 300 MB.
const MAX_CPU_BATCH: usize = 4;
/// While one lane of a card computes, the other gathers and uploads.
const LANES_PER_CARD: usize = 2;

fn main() -> ExitCode {
    worker::serve(load)
}

fn load(setup: &Setup) -> Result<Loaded> {
    let cards = cards(setup.device)?;
    if cards.is_empty() && setup.backend == Backend::Auto && native::isa()? != Isa::PORTABLE {
        let mut loaded = native::load(setup)?;
        loaded.engine.notes.push("there is a GPU driver, but libtorch sees no card, so this runs on the CPU".into());
        return Ok(loaded);
    }
    let on_gpu = !cards.is_empty();
    let (devices, lanes, batch_size) = match on_gpu {
        true => {
            (cards.into_iter().map(tch::Device::Cuda).collect(), LANES_PER_CARD, setup.batch_size.unwrap_or(GPU_BATCH))
        }
        false => (vec![tch::Device::Cpu], setup.threads, setup.batch_size.unwrap_or(1).min(MAX_CPU_BATCH)),
    };
    let network = s3d::video_tower(&Checkpoint::open(Path::new(&setup.weights))?, setup.width == s3d::POOLED)?;
    let build = |device, arithmetic| lane::guarded(|| Tower::new(&network, device, arithmetic)).map_err(failed);

    let candidates: &[_] =
        if on_gpu && setup.precision == Precision::Auto { &[Arithmetic::F16, Arithmetic::Tf32] } else { &[] };
    let clip = probe::clip(&setup.recipe);
    let probe_row = |arithmetic| {
        Lane::new(build(devices[0], arithmetic)?, setup.recipe, 1)
            .embed(&[&clip])
            .map_err(failed)
            .map(|rows| rows.concat())
    };
    let (arithmetic, notes) = probe::choose(candidates, Arithmetic::F32, probe_row)?;

    let mut executors: Vec<Box<dyn Executor>> = Vec::new();
    for &device in &devices {
        let tower = build(device, arithmetic)?;
        executors.extend(
            (0..lanes).map(|_| Box::new(Lane::new(tower.share(), setup.recipe, batch_size)) as Box<dyn Executor>),
        );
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
        Device::Auto => Ok((0..cuda::load().unwrap_or(0)).collect()),
        Device::Cuda(wanted) => {
            match (wanted, cuda::load().map_err(|error| missing(format!("this libtorch has no CUDA ({error})")))?) {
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

//! The executor on our own kernels. It runs one clip on each core, in the fastest arithmetic that the weights allow.

mod ops;
mod run;
mod speech;
mod steps;
mod text;
mod vision;

use std::path::Path;
use std::sync::Arc;

use reelpack_dataset::store::Recipe;
use reelpack_kernels::{Arithmetic, Isa};
use reelpack_runtime::{Error, Result};

use crate::card::Architecture;
use crate::checkpoint::Checkpoint;
use crate::executor::{ClipView, EmbedError, Engine, Executor, Loaded};
use crate::network::Network;
use crate::probe::Choice;
use crate::setup::{Precision, Setup};
use crate::{probe, s3d};
use run::{Compiled, Workspace};
pub use speech::load_speech;
pub use text::TextTower;

/// Frames of the probe clip. Fewer frames average less error away, so a short clip is no easier.
const PROBE_FRAMES: usize = 8;

/// The fastest instruction set, or the one that `REELPACK_ISA` names.
pub fn isa() -> Result<Isa> {
    let available = Isa::available();
    let Ok(wanted) = std::env::var("REELPACK_ISA") else { return Ok(available[0]) };
    available.iter().copied().find(|isa| isa.name() == wanted).ok_or_else(|| {
        let names: Vec<_> = available.iter().map(|isa| isa.name()).collect();
        Error::Unavailable(format!("REELPACK_ISA is {wanted:?}, but this processor has only: {}", names.join(", ")))
    })
}

pub fn load(setup: &Setup) -> Result<Loaded> {
    let isa = isa()?;
    let checkpoint = Checkpoint::open(Path::new(&setup.weights))?;
    let fast: &[Arithmetic] = match setup.precision {
        Precision::Auto => &[Arithmetic::I16],
        Precision::Exact => &[],
    };
    match setup.model.card().architecture {
        Architecture::S3d => {
            let choice = choose_s3d(&s3d::video_tower(&checkpoint, setup.is_raw())?, &setup.recipe, isa, fast)?;
            Ok(loaded(choice, isa, setup, |compiled| {
                Box::new(Native { compiled: compiled.clone(), workspace: Workspace::new(&setup.recipe) })
            }))
        }
        Architecture::Transformer(family) => {
            let choice = vision::choose(&checkpoint, family, &setup.recipe, isa, fast)?;
            Ok(loaded(choice, isa, setup, |vision| Box::new(vision.clone())))
        }
        _ => Err(Error::Usage(format!("our own kernels cannot run the model {}; use libtorch", setup.model))),
    }
}

/// With an executor for each thread.
fn loaded<N>(
    choice: Choice<Arithmetic, N>,
    isa: Isa,
    setup: &Setup,
    executor: impl Fn(&N) -> Box<dyn Executor>,
) -> Loaded {
    let engine = Engine {
        description: format!("native {} {}", isa.name(), choice.arithmetic),
        is_exact: choice.arithmetic == Arithmetic::F32,
        notes: choice.objections,
        ..Engine::default()
    };
    Loaded { engine, executors: (0..setup.threads).map(|_| executor(&choice.network)).collect(), batched: false }
}

fn choose_s3d(
    network: &Network,
    recipe: &Recipe,
    isa: Isa,
    fast: &[Arithmetic],
) -> Result<Choice<Arithmetic, Arc<Compiled>>> {
    let short = Recipe { window: recipe.window.min(PROBE_FRAMES), ..*recipe };
    probe::choose(
        fast,
        Arithmetic::F32,
        |arithmetic| Ok(Arc::new(Compiled::new(network, recipe, isa, arithmetic))),
        |compiled| Ok(compiled.embed(&probe::pixels(&short), &mut Workspace::new(&short))),
    )
}

struct Native {
    compiled: Arc<Compiled>,
    workspace: Workspace,
}

impl Executor for Native {
    fn embed(&mut self, clips: &[ClipView]) -> Result<Vec<Vec<f32>>, EmbedError> {
        Ok(clips.iter().map(|clip| self.compiled.embed(clip.pixels, &mut self.workspace)).collect())
    }
}

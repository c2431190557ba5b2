//! Loads a model onto our own kernels, in the fastest arithmetic that its weights allow.

use std::path::Path;
use std::sync::Arc;

use reelpack_kernels::{Arithmetic, Isa};

use super::protocol::{Engine, Precision, Setup};
use super::{EmbedError, Executor, Loaded};
use crate::model::native::{Compiled, Workspace};
use crate::model::{Checkpoint, probe, s3d};
use crate::video::{Clip, Recipe};
use crate::{Error, Result};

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
    let (isa, recipe) = (isa()?, setup.recipe);
    let network = s3d::video_tower(&Checkpoint::open(Path::new(&setup.weights))?, setup.width == s3d::POOLED)?;
    let short = Recipe { window: recipe.window.min(PROBE_FRAMES), ..recipe };
    let (arithmetic, compiled, notes) = probe::choose(
        if setup.precision == Precision::Exact { &[] } else { &[Arithmetic::I16] },
        Arithmetic::F32,
        |arithmetic| Ok(Compiled::new(&network, &recipe, isa, arithmetic)),
        |compiled| Ok(compiled.embed(&probe::clip(&short).pixels, &mut Workspace::new(&short))),
    )?;
    let (is_exact, description) = (arithmetic == Arithmetic::F32, format!("native {} {arithmetic}", isa.name()));
    let compiled = Arc::new(compiled);
    let executor =
        |_| Box::new(Native { compiled: compiled.clone(), workspace: Workspace::new(&recipe) }) as Box<dyn Executor>;
    Ok(Loaded {
        engine: Engine { description, is_exact, notes, ..Engine::default() },
        executors: (0..setup.threads).map(executor).collect(),
        batched: false,
    })
}

struct Native {
    compiled: Arc<Compiled>,
    workspace: Workspace,
}

impl Executor for Native {
    fn embed(&mut self, clips: &[&Clip]) -> Result<Vec<Vec<f32>>, EmbedError> {
        Ok(clips.iter().map(|clip| self.compiled.embed(&clip.pixels, &mut self.workspace)).collect())
    }
}

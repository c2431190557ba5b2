//! A vision transformer on our own kernels.

use std::sync::Arc;

use reelpack_dataset::store::Recipe;
use reelpack_kernels::{Arithmetic, Isa};
use reelpack_runtime::Result;

use super::ops::{Kernels, Tokens};
use crate::checkpoint::Checkpoint;
use crate::executor::{ClipView, EmbedError, Executor};
use crate::probe::{self, Choice};
use crate::transformer::{Family, Patching, Shape, Vision};

#[derive(Clone)]
pub struct NativeVision {
    kernels: Kernels,
    vision: Arc<Vision<Kernels>>,
}

/// Loads the tower in the first of the `fast` arithmetics that is exact enough, else in `f32`.
pub fn choose(
    checkpoint: &Checkpoint,
    family: &Family,
    recipe: &Recipe,
    isa: Isa,
    fast: &[Arithmetic],
) -> Result<Choice<Arithmetic, NativeVision>> {
    let load = |arithmetic| -> Result<NativeVision> {
        let kernels = Kernels { isa, arithmetic };
        Ok(NativeVision { kernels, vision: Arc::new(Vision::load(&kernels, checkpoint, family, recipe)?) })
    };
    let pixels = probe::pixels(&Recipe { window: 1, ..*recipe });
    let frame = ClipView { pixels: &pixels, width: recipe.size, height: recipe.size };
    // The tower in `f32` is twice as large and seldom needed, so the probe never has all of it in memory.
    let exact = Kernels { isa, arithmetic: Arithmetic::F32 };
    let Choice { arithmetic, network, objections } = probe::choose(
        fast,
        Arithmetic::F32,
        |arithmetic| (arithmetic != Arithmetic::F32).then(|| load(arithmetic)).transpose(),
        |loaded| match loaded {
            Some(loaded) => Ok(loaded.row(frame)),
            None => Ok(Vision::embed_once(&exact, checkpoint, family, recipe, |patching| patches(frame, patching))?
                .into_rows()
                .concat()),
        },
    )?;
    Ok(Choice { arithmetic, network: network.map_or_else(|| load(arithmetic), Ok)?, objections })
}

impl NativeVision {
    fn row(&self, clip: ClipView) -> Vec<f32> {
        self.vision.embed(&self.kernels, &patches(clip, self.vision.patching()), clip.frames()).into_rows().concat()
    }
}

impl Executor for NativeVision {
    fn embed(&mut self, clips: &[ClipView]) -> Result<Vec<Vec<f32>>, EmbedError> {
        Ok(clips.iter().map(|&clip| self.row(clip)).collect())
    }
}

fn patches(clip: ClipView, Patching { side, across, pixels }: Patching) -> Tokens {
    let factors = pixels.factors().repeat(side);
    let offsets = pixels.offsets().repeat(side);
    let shape = Shape { sequences: clip.frames(), tokens: across * across };
    Tokens::from_fn(shape, 3 * side * side, |frame, patch, values| {
        for (row, values) in values.chunks_mut(3 * side).enumerate() {
            let top = frame * clip.height + patch / across * side;
            let bytes = &clip.pixels[3 * ((top + row) * clip.width + patch % across * side)..][..3 * side];
            for (value, (&byte, (factor, offset))) in
                values.iter_mut().zip(bytes.iter().zip(factors.iter().zip(&offsets)))
            {
                *value = f32::from(byte) * factor + offset;
            }
        }
    })
}

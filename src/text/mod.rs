//! Sets texts against stored features, through the text tower of the model that made them.

mod tower;

use std::path::{Path, PathBuf};

use reelpack_dataset::Features;
use reelpack_dataset::npy::Npy;
use reelpack_dataset::store::Settings;

pub use tower::TextTower;

use crate::extract::model_of;
use crate::models::{Checkpoint, Model, RawKind, STAND_IN_WARNING, sha1_verdict};
use crate::progress::note;
use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The model that made the features [default: as their manifest says, else s3d]
    pub model: Option<Model>,
    /// The weights that made them [default: those that were last used there, else the model's]
    pub weights: Option<PathBuf>,
    /// S3D's s3d_dict.npy, or CLIP's tokenizer.json [default: beside the weights, or found as they are]
    pub dictionary: Option<PathBuf>,
}

impl Options {
    /// The model of the features in `folder`, which were `made` so if anything says.
    pub(crate) fn model_for(&self, folder: &Path, made: Option<&Settings>) -> Result<Model> {
        let Some(made) = made else { return Ok(self.model.unwrap_or_default()) };
        let recorded = model_of(made)?;
        match self.model {
            None => Ok(recorded),
            // The check of the weights tells models of one family apart.
            Some(asked)
                if asked == recorded
                    || (made.family.is_some() && asked.recorded_family() == made.family.as_deref()) =>
            {
                Ok(asked)
            }
            Some(asked) => {
                Err(Error::invalid(folder, format!("holds features of {recorded}, not of {asked}; leave out --model")))
            }
        }
    }

    pub(crate) fn weights_for(&self, folder: &Path, model: Model) -> Result<PathBuf> {
        let last_weights = || Features::find(folder).ok()?.last_weights().filter(|_| !self.names_its_weights());
        model.locate_weights(self.weights.clone().or_else(last_weights).as_deref())
    }

    fn names_its_weights(&self) -> bool {
        self.model.is_some_and(|model| model.recorded_family().is_some())
    }
}

/// The text tower that belongs to a folder of features.
pub struct Matcher {
    pub model: Model,
    pub tower: TextTower,
    /// The file that turns texts into ids.
    pub vocabulary: PathBuf,
}

impl Matcher {
    /// `folder` holds features, or is the `--out` of a build.
    pub fn open(folder: &Path, options: &Options) -> Result<Self> {
        let made = Settings::find(folder)?;
        let model = options.model_for(folder, made.as_ref())?;
        model.text()?;
        let weights = options.weights_for(folder, model)?;
        let vocabulary = model.locate_vocabulary(&weights, options.dictionary.as_deref())?;
        let (identity, tower) = rayon::join(
            || model.identity(&Checkpoint::open(&weights)?, Some(&vocabulary)),
            || TextTower::open(model, &weights, &vocabulary),
        );
        let identity = identity?;
        made.map_or(Ok(()), |made| made.weights.must_be(&identity, &weights))?;
        if identity.stand_in {
            note(STAND_IN_WARNING);
        } else {
            let mismatches = identity.sha1_matches.iter().filter(|(_, matches)| !**matches);
            mismatches.for_each(|(file, _)| note(sha1_verdict(file, false)));
        }
        Ok(Self { model, tower: tower?, vocabulary })
    }
}

/// Fails unless the file's rows are in the same space as this `embedding` by the `model`.
pub(crate) fn check_width(model: Model, file: &Npy, embedding: &[f32]) -> Result<()> {
    let problem = match file.row_type.float_width(&file.path)? {
        width if width == embedding.len() => return Ok(()),
        width if model.card().raw_kind_at(width) == Some(RawKind::Pooled) => {
            "holds S3D's 1024-d vectors, which texts cannot be set against; run `reelpack convert` first".into()
        }
        width => format!("has rows of {width}, and the model {model} of {}; check --model", embedding.len()),
    };
    Err(Error::invalid(&file.path, problem))
}

/// The mean of some rows of a file.
pub(crate) fn mean_row(file: &Npy, rows: std::ops::Range<usize>) -> Result<Vec<f32>> {
    let values = file.floats(rows.clone())?;
    let mut sum = vec![0.0; file.row_type.float_width(&file.path)?];
    for row in values.chunks(sum.len()) {
        sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
    }
    if sum.iter().any(|sum| !sum.is_finite()) {
        return Err(Error::invalid(&file.path, "holds NaN or infinity; delete it and make it again"));
    }
    Ok(sum.into_iter().map(|sum| sum / rows.len() as f32).collect())
}

//! Turns S3D's 1024-d pooled vectors, such as its authors released, into its 512-d embeddings.

use std::fmt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use reelpack_dataset::id::without_video_extension;
use reelpack_dataset::npy::Npy;
use reelpack_dataset::store::{FeaturesManifest, Settings};
use reelpack_dataset::{Features, is_same_file, write_file};

use super::model_of;
use crate::models::network::Linear;
use crate::models::{Checkpoint, Model, RawKind, s3d};
use crate::progress::{Progress, counted, note};
use crate::{Error, Result, stop, supervisor};

/// How near to 1 the length of a normalised fp16 row is.
const UNIT_TOLERANCE: f32 = 2e-3;
const NORMALISED: &str = "its rows were divided by their L2 norm, which S3D's last layer cannot undo; extract the videos again without --pooled";

#[derive(Debug, Default)]
pub struct Summary {
    pub converted: usize,
    pub failed: usize,
    pub stand_in_weights: bool,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "convert: {} converted, {} failed", counted(self.converted, "video"), self.failed)?;
        if self.stand_in_weights {
            write!(f, "\n  {}", crate::models::STAND_IN_WARNING)?;
        }
        Ok(())
    }
}

/// Writes normalised fp16 embeddings into `out`. A file named `ID.mp4.npy` becomes `ID.npy`.
pub fn convert(features: &Path, out: &Path, weights: Option<&Path>) -> Result<Summary> {
    let source = Features::find(features)?;
    if is_same_file(out, source.folder()) {
        return Err(Error::Usage("--out must not be the folder that is converted".into()));
    }
    let weights = weights.map(PathBuf::from).or_else(|| source.last_weights());
    let weights = Model::with_raw(RawKind::Pooled).locate_weights(weights.as_deref())?;
    let checkpoint = Checkpoint::open(&weights)?;
    let head = s3d::head(&checkpoint)?;
    let mut settings = super::Options::default().settings(&checkpoint)?;
    let names = source.ids()?;
    let has_own_names = source.manifest().is_some();
    if names.is_empty() {
        return Err(Error::invalid(features, "has no .npy file; check --features"));
    }
    let id_of: fn(&str) -> &str = if has_own_names { |name| name } else { without_video_extension };
    let mut ids: Vec<&str> = names.iter().map(|name| id_of(name)).collect();
    ids.sort_unstable();
    let is_foreign = |present: Vec<String>| present.iter().any(|id| ids.binary_search(&&**id).is_err());
    let mut target = Features::open(out)?;
    let would_mix = match target.manifest() {
        // How others' rows were made is not known, so they get no manifest and may not join ours.
        Some(_) => !has_own_names,
        None => target.ids().is_ok_and(is_foreign),
    };
    if would_mix {
        return Err(Error::invalid(out, "has other features, which these must not mix with; choose another --out"));
    }
    if let Some(FeaturesManifest { settings: made, adopted, libraries, .. }) = source.manifest().cloned() {
        if model_of(&made)?.card().raw_kind_at(made.width) != Some(RawKind::Pooled) {
            return Err(Error::invalid(features, "does not hold S3D's 1024-d vectors, so there is nothing to convert"));
        } else if made.l2_normalize {
            return Err(Error::invalid(features, NORMALISED));
        }
        made.weights.must_be(&settings.weights, &weights)?;
        settings.recipe = made.recipe;
        target.claim(FeaturesManifest { adopted, ..FeaturesManifest::new(settings.clone(), 0, libraries) })?;
    }

    let progress = Progress::described("convert", names.len() as u64);
    let one = |name: &String| {
        stop::check()?;
        progress.advance(1);
        let id = id_of(name);
        let path = source.file(name);
        let embeddings = match ids.get(ids.partition_point(|other| *other < id) + 1) {
            Some(&next) if next == id => {
                Err(Error::invalid(&path, format!("another file has the id {id:?} too; remove one")))
            }
            _ => embed(&path, &head, &settings),
        };
        let error = match (embeddings, std::fs::read(target.file(id))) {
            (Ok(bytes), Ok(present)) if bytes == present => return Ok(1),
            (Ok(_), Ok(_)) => {
                Error::invalid(target.file(id), "is there already, with other rows; choose another --out")
            }
            (Ok(bytes), Err(_)) => return Ok(write_file(&target.file(id), &bytes).map(|_| 1)?),
            (Err(error), _) => error,
        };
        note(format_args!("failed: {error}"));
        Ok(0)
    };
    let converted = names.par_iter().map(one).sum::<Result<usize>>()?;
    if converted > 0 {
        target.set_last_weights(&weights)?;
    }
    Ok(Summary { converted, failed: names.len() - converted, stand_in_weights: settings.weights.stand_in })
}

/// The converted file's content.
fn embed(path: &Path, head: &Linear, settings: &Settings) -> Result<Vec<u8>> {
    let file = Npy::open(path)?;
    if file.row_type.float_width(path)? != s3d::POOLED {
        return Err(Error::invalid(path, format!("holds {}, not S3D's 1024-d vectors; move it away", file.row_type)));
    }
    let pooled = file.floats(0..file.rows)?;
    let is_unit = |row: &[f32]| (row.iter().map(|x| x * x).sum::<f32>().sqrt() - 1.0).abs() < UNIT_TOLERANCE;
    if file.rows > 0 && pooled.chunks(s3d::POOLED).all(is_unit) {
        return Err(Error::invalid(path, NORMALISED));
    }
    let mut bytes = settings.row_type().header(file.rows);
    for row in head.apply_to_rows(&pooled).rows() {
        bytes.extend(
            supervisor::encode(row.to_vec(), settings)
                .ok_or_else(|| Error::invalid(path, "holds NaN or infinity; get it again"))?,
        );
    }
    Ok(bytes)
}

//! What a search looks for, as an embedding in the space of the rows.

use std::path::{Path, PathBuf};

use reelpack_dataset::store::Settings;

use crate::encoder::{Encoder, Rows};
use crate::models::{Checkpoint, Model, Values, probe};
use crate::text::{self, Matcher};
use crate::{Error, Result, extract};

#[derive(Clone, Debug)]
pub enum Wanted {
    Text(String),
    /// Its row `at` so many seconds, or else the mean of all its rows.
    Video {
        path: PathBuf,
        at: Option<f64>,
    },
}

pub(super) struct Likeness {
    pub embedding: Vec<f32>,
    pub model: Model,
}

impl Wanted {
    /// By the model that made the features in `folder`.
    pub(super) fn embed(&self, folder: &Path, options: &text::Options) -> Result<Likeness> {
        match self {
            Self::Text(text) => of_text(text, &Matcher::open(folder, options)?),
            Self::Video { path, at } => of_video(path, *at, folder, options),
        }
    }
}

fn of_text(text: &str, matcher: &Matcher) -> Result<Likeness> {
    if !matcher.tower.understands(text) {
        return Err(Error::invalid(&matcher.vocabulary, format!("has none of the words of {text:?}; try others")));
    }
    Ok(Likeness { embedding: matcher.tower.embed(&[text])?.concat(), model: matcher.model })
}

fn of_video(video: &Path, at: Option<f64>, folder: &Path, given: &text::Options) -> Result<Likeness> {
    let made = Settings::find(folder)?;
    let model = given.model_for(folder, made.as_ref())?;
    if model.card().row.values == Values::Ids {
        return Err(Error::invalid(
            folder,
            format!("holds ids of {model}, which have no likeness; search other features"),
        ));
    }
    let weights = given.weights_for(folder, model)?;
    let mut options = made.as_ref().map_or(Ok(extract::Options::default()), extract::Options::continuing)?;
    options.model = model;
    options.weights = Some(weights.clone());
    options.half_precision = false;
    let check = |made: &Settings| -> Result<()> {
        Ok(made.weights.must_be(&model.identity(&Checkpoint::open(&weights)?, None)?, &weights)?)
    };
    let (checked, encoder) = rayon::join(|| made.iter().try_for_each(check), || Encoder::open(&options));
    checked?;
    let mut encoder = encoder?;

    let row = at.map(|seconds| (seconds * encoder.rows_per_second()) as usize);
    let Rows { row_type, bytes } =
        encoder.part_of_video(video, row.map_or(0..usize::MAX, |row| row..row.saturating_add(1)))?;
    if bytes.is_empty() {
        return Err(Error::invalid(video, format!("ends before {} s; give an earlier --at", at.unwrap_or(0.0))));
    }
    let mut embedding = vec![0.0; row_type.shape.iter().product()];
    for row in bytemuck::pod_collect_to_vec::<u8, f32>(&bytes).chunks(embedding.len()) {
        embedding.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
    }
    probe::normalize(&mut embedding);
    Ok(Likeness { embedding, model })
}

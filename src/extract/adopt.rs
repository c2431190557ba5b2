//! Takes over a folder of features that MMPT made, once a few of them have been made again and agree.

use std::path::Path;

use half::f16;
use reelpack_dataset::Features;
use reelpack_dataset::npy::{Dtype, Npy};

use super::Run;
use super::folder::{Manifest, Settings};
use super::supervisor::Update;
use crate::media::{Recipe, Scaler};
use crate::plan::{Key, Video};
use crate::progress::{counted, note};
use crate::worker::protocol::Precision;
use crate::{Error, Result};

const SAMPLE_VIDEOS: usize = 4;
const SAMPLE_ROWS: usize = 3;
/// The relative distance that a row may have. MMPT's own TF32 on a GPU accounts for 2e-2;
/// another scaler or other weights, for ten times that.
const TOLERANCE: f32 = 5e-2;

/// Returns the manifest that the folder's features fit, or `None` if it has no whole file.
/// `candidates` are the planned videos that have a feature file.
pub fn examine(run: &Run, wanted: &Settings, mut candidates: Vec<&Video>) -> Result<Option<Manifest>> {
    let refuse = |problem: String| {
        Error::invalid(
            run.out,
            format!("has features that Reelpack did not make, and {problem}, or choose another --out"),
        )
    };
    if wanted.model.card().subfolders > 0 {
        return Err(refuse(format!("those of --model {} belong in subfolders; move them away", wanted.model)));
    }
    if candidates.is_empty() {
        return Err(refuse("none of their videos is here to check them by; add some to --videos".into()));
    }
    candidates.sort_by_cached_key(|video| Key::of(video.id()));
    let features = Features::open(run.out)?;
    let whole = candidates.into_iter().filter_map(|video| Some((video, Npy::open(&features.file(video.id())).ok()?)));
    let samples: Vec<_> = whole.take(SAMPLE_VIDEOS).collect();
    if samples.is_empty() {
        return Ok(None);
    }
    if let Some((_, file)) = samples.iter().find(|(_, file)| file.row_type != wanted.row_type()) {
        let (found, wanted) = (&file.row_type, wanted.row_type());
        return Err(refuse(format!(
            "their dtype or width differs: {found}, not {wanted}; give the same --half-precision and --model"
        )));
    }
    note(format_args!(
        "Checking {} of the features that are already in {}",
        counted(samples.len(), "video"),
        run.out.display()
    ));
    let mut trials = Vec::new();
    for scaler in [Scaler::Bicubic, Scaler::Bilinear] {
        let settings = Settings { recipe: Recipe { scaler, ..wanted.recipe }, ..wanted.clone() };
        trials.push(trial(run, &settings, &samples)?);
    }
    let distances = trials
        .iter()
        .map(|(distance, manifest)| format!("{distance:.1e} with {}", manifest.settings.recipe.scaler.name()));
    let distances = distances.collect::<Vec<_>>().join(", ");
    trials.sort_by(|a, b| a.0.total_cmp(&b.0).then((a.1.settings != *wanted).cmp(&(b.1.settings != *wanted))));
    let (distance, manifest) = trials.remove(0);
    let scaler = manifest.settings.recipe.scaler;
    if distance > TOLERANCE {
        Err(refuse(format!(
            "they do not agree with ours (distance {distances}); \
             give the --weights, --hflip and --l2-normalize that made them"
        )))
    } else if run.options.scaler.is_some_and(|asked| asked != scaler) {
        Err(refuse(format!("they fit another scaler (distance {distances}); give --scaler {}", scaler.name())))
    } else {
        note(format_args!("Adopting them: they fit the {} scaler", scaler.name()));
        Ok(Some(manifest))
    }
}

/// The largest distance of a sample's row from what `settings` give.
fn trial(run: &Run, settings: &Settings, samples: &[(&Video, Npy)]) -> Result<(f32, Manifest)> {
    let mut supervisor = run.supervisor(settings.recipe, Precision::Exact)?;
    let mut distances = Vec::new();
    let videos: Vec<&Video> = samples.iter().map(|(video, _)| *video).collect();
    supervisor.run(&videos, settings, SAMPLE_ROWS, |update| {
        // MMPT distorts some videos and conceals damage at random, so those prove nothing.
        if let Update::Finished { video, outcome: Ok(ours) } = update
            && !ours.findings.reshaped
            && ours.findings.errors == 0
        {
            let theirs = floats(&samples[video].1.read()?, settings.dtype);
            let ours = floats(&ours.data, settings.dtype);
            let pairs = ours.chunks(settings.width).zip(theirs.chunks(settings.width));
            distances.extend(pairs.map(|(ours, theirs)| relative_distance(ours, theirs)));
        }
        Ok(())
    })?;
    let worst = distances.into_iter().reduce(f32::max).unwrap_or(f32::INFINITY);
    Ok((worst, Manifest::new(settings, true, supervisor.engine.libraries)))
}

fn floats(bytes: &[u8], dtype: Dtype) -> Vec<f32> {
    match dtype {
        Dtype::F16 => bytemuck::pod_collect_to_vec::<_, f16>(bytes).into_iter().map(f16::to_f32).collect(),
        _ => bytemuck::pod_collect_to_vec(bytes),
    }
}

fn relative_distance(ours: &[f32], theirs: &[f32]) -> f32 {
    let difference: f32 = ours.iter().zip(theirs).map(|(a, b)| (a - b).powi(2)).sum();
    // `min` turns a NaN into infinity.
    (difference / ours.iter().map(|a| a * a).sum::<f32>()).sqrt().min(f32::INFINITY)
}

/// The rows of a feature file that has no record, if it is whole and fits the folder.
pub fn whole_rows(path: &Path, settings: &Settings) -> Option<usize> {
    let file = Npy::open(path).ok()?;
    (file.row_type == settings.row_type() && file.rows > 0).then_some(file.rows)
}

//! Takes over a folder of features that MMPT made, once a few of them have been made again and agree.

use reelpack_dataset::npy::Npy;
use reelpack_dataset::store::{FeaturesManifest, Settings};
use reelpack_dataset::{Features, IoContext};

use super::agreement::{TOLERANCE, largest_distance};
use super::network::Network;
use crate::media::{Recipe, Scaler};
use crate::progress::{counted, note};
use crate::sources::VideoFile;
use crate::supervisor::{Update, Work};
use crate::worker::protocol::Precision;
use crate::{Error, Result};

const SAMPLE_VIDEOS: usize = 4;
const SAMPLE_ROWS: usize = 3;

/// A video, and the rows that it has in the folder.
struct Sample<'a> {
    video: &'a VideoFile,
    file: Npy,
}

/// How the samples compare with what some settings give.
struct Trial {
    distance: f32,
    manifest: FeaturesManifest,
}

impl Trial {
    fn scaler(&self) -> Scaler {
        self.manifest.settings.recipe.scaler
    }
}

/// Returns the manifest that the folder's features fit, or `None` if it has no whole file.
/// `candidates` are the planned videos that have a feature file.
pub fn examine(
    network: &Network,
    features: &Features,
    wanted: &Settings,
    mut candidates: Vec<&VideoFile>,
) -> Result<Option<FeaturesManifest>> {
    let refuse = |problem: String| {
        let problem = format!("has features that Reelpack did not make, and {problem}, or choose another --out");
        Err(Error::invalid(features.folder(), problem))
    };
    if network.options.model.card().subfolders > 0 {
        return refuse(format!("those of --model {} belong in subfolders; move them away", wanted.model));
    }
    if candidates.is_empty() {
        return refuse("none of their videos is here to check them by; add some to --videos".into());
    }
    candidates.sort_by_cached_key(|video| video.key());
    let whole = |video| Some(Sample { video, file: Npy::open(&features.file(video.id())).ok()? });
    let samples: Vec<Sample> = candidates.into_iter().filter_map(whole).take(SAMPLE_VIDEOS).collect();
    if samples.is_empty() {
        return Ok(None);
    }
    if let Some(Sample { file, .. }) = samples.iter().find(|sample| sample.file.row_type != wanted.row_type()) {
        let difference = format!("their dtype or width differs: {}, not {}", file.row_type, wanted.row_type());
        return refuse(format!("{difference}; give the same --half-precision and --model"));
    }

    let count = counted(samples.len(), "video");
    note(format_args!("Checking {count} of the features that are already in {}", features.folder().display()));
    let mut trials = Vec::new();
    for scaler in [Scaler::Bicubic, Scaler::Bilinear] {
        let settings = Settings { recipe: Recipe { scaler, ..wanted.recipe }, ..wanted.clone() };
        trials.push(trial(network, features, settings, &samples)?);
    }
    let distances = trials.iter().map(|trial| format!("{:.1e} with {}", trial.distance, trial.scaler().name()));
    let distances = distances.collect::<Vec<_>>().join(", ");
    let is_other = |trial: &Trial| trial.scaler() != wanted.recipe.scaler;
    let best = trials.into_iter().min_by(|a, b| a.distance.total_cmp(&b.distance).then(is_other(a).cmp(&is_other(b))));
    let best = best.expect("there are two");
    let scaler = best.scaler();
    if best.distance > TOLERANCE {
        let remedy = "give the --weights, --hflip and --l2-normalize that made them";
        refuse(format!("they do not agree with ours (distance {distances}); {remedy}"))
    } else if network.options.scaler.is_some_and(|asked| asked != scaler) {
        refuse(format!("they fit another scaler (distance {distances}); give --scaler {}", scaler.name()))
    } else {
        note(format_args!("Adopting them: they fit the {} scaler", scaler.name()));
        Ok(Some(best.manifest))
    }
}

fn trial(network: &Network, features: &Features, settings: Settings, samples: &[Sample]) -> Result<Trial> {
    let mut supervisor = network.start(settings.recipe, Precision::Exact)?;
    let videos: Vec<&VideoFile> = samples.iter().map(|sample| sample.video).collect();
    let work = Work {
        videos: &videos,
        settings: &settings,
        enough_rows: SAMPLE_ROWS,
        analyze: false,
        folder: features.folder(),
    };
    let mut distances = Vec::new();
    supervisor.run(work, |update| {
        // MMPT distorts some videos, washes HDR out and conceals damage at random, so those prove nothing.
        if let Update::Finished { video, outcome: Ok(mut made) } = update
            && !made.findings.reshaped
            && !made.findings.tone_mapped
            && made.findings.errors == 0
        {
            let theirs = &samples[video].file;
            let mut bytes = Vec::new();
            made.rows.copy_to(&mut bytes).or_cannot("read in", features.folder())?;
            distances.push(largest_distance(&bytes, &theirs.read()?, &settings.row_type()));
        }
        Ok(())
    })?;
    let distance = distances.into_iter().reduce(f32::max).unwrap_or(f32::INFINITY);
    let manifest =
        FeaturesManifest { adopted: true, ..FeaturesManifest::new(settings, 0, supervisor.engine.libraries) };
    Ok(Trial { distance, manifest })
}

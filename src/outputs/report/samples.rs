//! The few videos that the page shows on a timeline.

use std::collections::HashMap;

use rayon::prelude::*;
use reelpack_dataset::store::{Records, SavedPlan};
use reelpack_dataset::tables::Shot;
use reelpack_dataset::{Features, Key};

use crate::captions::mask::mask;
use crate::captions::{Cue, Pass, Reading, Source, Track, Tracks};
use crate::media::Thumbnail;
use crate::models::probe;
use crate::{Result, stop, worker};

pub const THUMBNAILS: usize = 6;
/// Points on the line of change.
const MAX_CHANGES: usize = 300;

pub struct Sample {
    pub id: String,
    pub seconds: f64,
    /// Or why there are none.
    pub thumbnails: Result<Vec<Thumbnail>, String>,
    /// How far each row is from the one before, at most, in equal parts of the video.
    pub changes: Vec<f32>,
    pub shots: Vec<Shot>,
    /// Whether another file has claimed its id since, which the raw captions may then be for.
    pub is_contested: bool,
    pub before: Option<Vec<Cue>>,
    pub after: Option<Vec<Cue>>,
}

/// By a hash of the id, so that they are a fair draw and mostly stay as a dataset grows.
pub fn choose(seconds: &HashMap<String, f64>, count: usize) -> Vec<Sample> {
    let mut ids: Vec<&String> = seconds.keys().collect();
    ids.sort_by_cached_key(|id| Key::of(id));
    let sample = |id: &String| Sample {
        id: id.clone(),
        seconds: seconds[id],
        thumbnails: Err("The video file is not where it was extracted from.".into()),
        changes: Vec::new(),
        shots: Vec::new(),
        is_contested: false,
        before: None,
        after: None,
    };
    ids.into_iter().take(count).map(sample).collect()
}

pub fn add_pictures(samples: &mut [Sample], features: &Features, records: &mut Records) -> Result<()> {
    if samples.iter().any(|sample| records.made(Key::of(&sample.id)).is_some_and(|made| made.path.is_none())) {
        records.locate(SavedPlan(features).video_paths()?);
    }
    samples.par_iter_mut().for_each(|sample| {
        let history = records.get(Key::of(&sample.id));
        sample.is_contested = history.is_some_and(|history| history.failed.is_some());
        sample.changes = changes(features, &sample.id).unwrap_or_default();
        if let Some(path) = history.and_then(|history| history.made.as_ref()?.video_at_hand()) {
            let thumbnails = worker::thumbnails::make(path, sample.seconds, THUMBNAILS);
            sample.thumbnails = thumbnails.map_err(|error| format!("No thumbnails: {error}."));
        }
    });
    stop::check()
}

fn changes(features: &Features, id: &str) -> Option<Vec<f32>> {
    let file = features.get(id).ok()?.filter(|file| file.data_len() < 1 << 28)?;
    let width = file.row_type.float_width(&file.path).ok()?;
    let values = file.floats(0..file.rows).ok()?;
    let rows = || values.chunks(width);
    let all: Vec<f32> =
        [0.0].into_iter().chain(rows().zip(rows().skip(1)).map(|(a, b)| probe::distance(a, b))).collect();
    Some(all.chunks(all.len().div_ceil(MAX_CHANGES)).map(|part| part.iter().copied().fold(0.0, f32::max)).collect())
}

pub fn add_raw_captions(mut samples: Vec<&mut Sample>, captions: &Source, mask_contacts: bool) -> Result<()> {
    let places: HashMap<Key, usize> = samples.iter().map(|sample| Key::of(&sample.id)).zip(0..).collect();
    let take = |Track { id, mut cues, .. }| {
        for cue in cues.iter_mut().filter(|_| mask_contacts) {
            mask(&mut cue.text);
        }
        samples[places[&Key::of(&id)]].before = Some(cues);
        Ok(())
    };
    let pass = Pass { stage: "report", reading: Reading::WithoutMarkup, is_quiet: true };
    captions.for_each_in(pass, |id| places.contains_key(&Key::of(id)), |track| track, take).map(drop)
}

//! One self-contained page by which a person can judge a dataset.
//!
//! This module gathers the facts, [`samples`] those of a few videos, and [`page`] and [`timeline`] show them.

mod histogram;
mod page;
mod samples;
mod timeline;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use reelpack_dataset::id::Naming;
use reelpack_dataset::layout::{CAPTIONS, Shards, Split};
use reelpack_dataset::{Features, list, write_file};
use serde_json::Value;

use histogram::Histogram;
use samples::Sample;

use crate::captions::stats::Stats;
use crate::captions::{Source, Track, Tracks};
use crate::extract::Status;
use crate::extract::folder::{Lengths, Manifest, Settings};
use crate::{Error, Result, build};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The page [default: report.html in the folder]
    pub out: Option<PathBuf>,
    /// Videos to show on a timeline
    pub samples: u8,
    /// The captions before dedup [default: where the build found them]
    pub captions: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self { out: None, samples: 6, captions: None }
    }
}

/// What the page shows.
struct Facts {
    name: String,
    settings: Option<Settings>,
    /// The `counts` of a build's manifest; null for a folder of features.
    counts: Value,
    status: Option<Status>,
    /// Over the listed videos, or all if there are no lists.
    durations: Histogram,
    cue_lengths: Histogram,
    words_a_second: Histogram,
    samples: Vec<Sample>,
}

/// Writes the page for the `--out` of a build or of an extraction, and returns its path.
pub fn report(folder: &Path, options: &Options) -> Result<PathBuf> {
    let features = Features::folder_in(folder);
    let manifest: Value = reelpack_dataset::json::read(&folder.join("manifest.json"))?.unwrap_or_default();
    let is_build = manifest.get("counts").is_some();
    let has_features = features != folder || !is_build;
    let (settings, status) = match has_features.then(|| Manifest::read(&features)).transpose()?.flatten() {
        Some(made) => (Some(made.settings), Some(Status::of(&features)?)),
        None => (serde_json::from_value(manifest["settings"]["extract"].clone()).ok(), None),
    };
    let mut seconds = if has_features { Lengths::read(&features)?.seconds } else { seconds_in_shards(folder)? };
    if is_build {
        let lists = Split::BOTH.iter().map(|split| list::read(&split.list(folder)));
        let listed = lists.collect::<Result<Vec<_>, _>>()?.into_iter().flatten();
        seconds = listed.filter_map(|id| seconds.remove_entry(&id)).collect();
    }
    if seconds.is_empty() && status.is_none() {
        return Err(Error::invalid(
            folder,
            "has no features; give the --out of `reelpack build` or `reelpack extract`",
        ));
    }

    let mut facts = Facts {
        name: std::path::absolute(folder).unwrap_or_default().file_name().unwrap_or_default().display().to_string(),
        settings,
        counts: manifest["counts"].clone(),
        status,
        durations: Histogram::new(1.0),
        cue_lengths: Histogram::new(0.1),
        words_a_second: Histogram::new(0.1),
        samples: samples::choose(&seconds, options.samples.into()),
    };
    seconds.values().for_each(|&seconds| facts.durations.add(seconds));
    if has_features {
        samples::add_pictures(&mut facts.samples, &Features::open(&features)?)?;
    }
    let deduplicated = folder.join(CAPTIONS);
    if deduplicated.exists() {
        facts.add_captions(&Source::open(&deduplicated, None, Naming::Name)?, &seconds)?;
    }
    let raw = match &options.captions {
        Some(path) => Some(Source::open(path, None, Naming::Name)?),
        None => build::raw_captions(folder).and_then(Result::ok),
    };
    // What a build has masked must not come back on its page.
    let mask = manifest["settings"]["curate"]["mask_contacts"] == true;
    raw.map_or(Ok(()), |raw| samples::add_raw_captions(&mut facts.samples, &raw, mask))?;

    let out = options.out.clone().unwrap_or_else(|| folder.join("report.html"));
    write_file(&out, page::render(&facts).as_bytes())?;
    Ok(out)
}

impl Facts {
    fn add_captions(&mut self, captions: &Source, seconds: &HashMap<String, f64>) -> Result<()> {
        let shown: Vec<String> = self.samples.iter().map(|sample| sample.id.clone()).collect();
        let measure = |Track { id, cues, .. }| {
            let lengths: Vec<f64> = cues.iter().map(|cue| cue.end - cue.start).collect();
            let rate = Stats::of(&cues).words as f64 / seconds[&id];
            (lengths, rate, shown.iter().position(|other| *other == id).map(|place| (place, cues)))
        };
        let take = |(lengths, rate, sample): (Vec<f64>, _, Option<(usize, _)>)| {
            lengths.into_iter().for_each(|length| self.cue_lengths.add(length));
            self.words_a_second.add(rate);
            if let Some((place, cues)) = sample {
                self.samples[place].after = Some(cues);
            }
            Ok(())
        };
        captions.for_each("report", |id| seconds.contains_key(id), measure, take).map(drop)
    }
}

/// For a dataset that has been copied without its feature files.
fn seconds_in_shards(folder: &Path) -> Result<HashMap<String, f64>> {
    let folder = Shards::folder_in(folder);
    let (rate, mut seconds) = (Shards(&folder).rows_per_second()?, HashMap::new());
    for (tensor, ids) in Shards(&folder).open_features()? {
        seconds.extend(ids.into_iter().zip(tensor.lengths().map(|rows| rows as f64 / rate)));
    }
    Ok(seconds)
}

//! One self-contained page by which a person can judge a dataset.
//!
//! This module gathers the facts, [`samples`] those of a few videos and [`pictures`] those of the analysis. [`page`],
//! [`timeline`] and [`gallery`] show them.

mod gallery;
mod histogram;
mod page;
mod pictures;
mod samples;
mod timeline;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use reelpack_dataset::generation::Generation;
use reelpack_dataset::layout::{self, Split};
use reelpack_dataset::shards::{FeatureShard, Shards};
use reelpack_dataset::store::{Manifest, Records, Settings};
use reelpack_dataset::{Features, Key, Stats, write_file};
use serde_json::Value;

use histogram::Histogram;
use pictures::Pictures;
use samples::Sample;

use crate::captions::{Source, Track, Tracks};
use crate::corpus::Lengths;
use crate::extract::{Removed, Status};
use crate::stages::corpus::curate;
use crate::stages::corpus::text::Captions;
use crate::{Error, Result};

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
    /// Over all videos that have rows, listed or not.
    durations: Histogram,
    cue_lengths: Histogram,
    words_a_second: Histogram,
    samples: Vec<Sample>,
    pictures: Option<Pictures>,
}

/// Writes the page for the `--out` of a build or of an extraction, and returns its path.
pub fn report(folder: &Path, options: &Options) -> Result<PathBuf> {
    let facts = Generation::open(folder, |generation| Facts::gather(folder, generation, options))?;
    let out = options.out.clone().unwrap_or_else(|| folder.join(layout::REPORT));
    write_file(&out, page::render(&facts).as_bytes())?;
    Ok(out)
}

impl Facts {
    fn gather(folder: &Path, generation: &Generation, options: &Options) -> Result<Self> {
        let manifest = Manifest::read(&generation.path(layout::MANIFEST))?;
        let has_features = manifest.is_none() || folder.join(layout::FEATURES).is_dir();
        let features = has_features.then(|| Features::find(folder)).transpose()?;
        let recorded = features.as_ref().filter(|features| features.manifest().is_some());
        let status = recorded.map(|features| Status::of(features.folder())).transpose()?;
        let seconds = match &features {
            Some(features) => seconds_in_files(features)?,
            None => seconds_in_shards(Shards(&generation.path(layout::SHARDS)))?,
        };
        if seconds.is_empty() && status.is_none() {
            return Err(Error::invalid(
                folder,
                "has no features; give the --out of `reelpack build` or `reelpack extract`",
            ));
        }

        let mut facts = Self {
            name: std::path::absolute(folder).unwrap_or_default().file_name().unwrap_or_default().display().to_string(),
            settings: Settings::find(folder)?,
            counts: manifest.as_ref().map_or(Value::Null, |manifest| manifest.counts.clone().into()),
            status,
            durations: Histogram::new(1.0),
            cue_lengths: Histogram::new(0.1),
            words_a_second: Histogram::new(0.1),
            samples: samples::choose(&seconds, options.samples.into()),
            pictures: None,
        };
        seconds.values().for_each(|&seconds| facts.durations.add(seconds));
        facts.pictures = Pictures::gather(generation, &mut facts.samples)?;
        if let Some(features) = &features {
            let mut records = Records::read(features)?;
            samples::add_pictures(&mut facts.samples, features, &mut records)?;
            facts.pictures.iter_mut().for_each(|pictures| pictures.add_thumbnails(&records));
        }
        let published = generation.path(layout::CAPTIONS);
        if published.exists() {
            facts.add_captions(&Source::open(&published, &Default::default())?, &seconds)?;
        }
        let raw = match &options.captions {
            Some(path) => Some(Source::open(path, &Default::default())?),
            None => Captions::last_given(folder).and_then(Result::ok),
        };
        if let Some(raw) = raw {
            // What a build has masked or held back must not come back on its page.
            let curation = manifest.as_ref().and_then(|manifest| manifest.settings.others.get(curate::NAME));
            let masks_contacts = curation.is_some_and(|curation| curation["mask_contacts"] == true);
            let is_shown =
                |sample: &&mut Sample| manifest.is_none() || (sample.after.is_some() && !sample.is_contested);
            samples::add_raw_captions(facts.samples.iter_mut().filter(is_shown).collect(), &raw, masks_contacts)?;
        }
        Ok(facts)
    }

    fn add_captions(&mut self, captions: &Source, seconds: &HashMap<String, f64>) -> Result<()> {
        struct Measured {
            track: Track,
            words_a_second: f64,
        }
        let measure =
            |track: Track| Measured { words_a_second: Stats::of(&track.cues).words as f64 / seconds[&track.id], track };
        let take = |Measured { track, words_a_second }| {
            track.cues.iter().for_each(|cue| self.cue_lengths.add(cue.end - cue.start));
            self.words_a_second.add(words_a_second);
            if let Some(sample) = self.samples.iter_mut().find(|sample| sample.id == track.id) {
                sample.after = Some(track.cues);
            }
            Ok(())
        };
        captions.for_each("report", |id| seconds.contains_key(id), measure, take).map(drop)
    }
}

fn seconds_in_files(features: &Features) -> Result<HashMap<String, f64>> {
    let removed = Removed::of(features)?;
    let files = Lengths::read(features)?.files.into_iter().filter(|file| !removed.has(Key::of(&file.id)));
    Ok(files.filter_map(|file| Some((file.id, file.rows.ok()? as f64 / features.rows_per_second()))).collect())
}

/// For a dataset that has been copied without its feature files.
fn seconds_in_shards(shards: Shards) -> Result<HashMap<String, f64>> {
    let rate = shards.rows_per_second()?;
    let mut seconds = HashMap::new();
    for FeatureShard { ids, tensor, .. } in shards.open_features(&Split::BOTH)? {
        seconds.extend(ids.into_iter().zip(tensor.lengths().map(|rows| rows as f64 / rate)));
    }
    Ok(seconds)
}

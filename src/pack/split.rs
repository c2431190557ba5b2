//! Assigns each video to training or validation, once and for all.
//!
//! A seeded hash of the id decides. Videos that are in the lists already keep their side and their
//! place, and newcomers follow them, so that earlier shards stay as they are.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;
use std::path::Path;

use rayon::prelude::*;
use reelpack_dataset::layout::{Split, feature_file, id_problem};
use reelpack_dataset::npy::Npy;
use reelpack_dataset::{list, remove_if_present};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::reuse::Written;
use crate::captions::Track;
use crate::captions::read::{Losses, Source};
use crate::extract::{Status, folder};
use crate::progress::{counted, note};
use crate::{Error, Result, files, stop};

const SETTINGS_FILE: &str = "split.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Train and validation")]
#[group(id = "splitting")]
#[non_exhaustive]
pub struct Options {
    /// Share of the videos that goes to validation
    #[arg(long, value_name = "F", default_value_t = Self::default().val_fraction, value_parser = crate::files::fraction)]
    pub val_fraction: f64,
    /// Seed of the hash that picks them
    #[arg(long, value_name = "N", default_value_t)]
    pub split_seed: u64,
    /// Go on even though some planned videos have not been attempted
    #[arg(long)]
    #[serde(skip)]
    pub allow_incomplete: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { val_fraction: 0.01, split_seed: 0, allow_incomplete: false }
    }
}

/// Why a video is in neither list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    NoCaptions,
    NoFeatures,
    NoCueInVideo,
    BadFeatures,
}

impl Reason {
    fn text(self) -> &'static str {
        match self {
            Self::NoCaptions => "with features but no captions",
            Self::NoFeatures => "with captions but no features",
            Self::NoCueInVideo => "with no cue that starts before the video ends",
            Self::BadFeatures => "with an unusable feature file",
        }
    }
}

pub struct Lists {
    pub train: Vec<String>,
    pub val: Vec<String>,
    left_out: BTreeSet<(Reason, String)>,
    losses: Losses,
    options: Options,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub train: usize,
    pub val: usize,
    pub left_out: std::collections::BTreeMap<Reason, usize>,
    #[serde(skip)]
    pub losses: Losses,
}

impl Summary {
    pub fn failures(&self) -> usize {
        self.losses.total() + self.left_out.get(&Reason::BadFeatures).unwrap_or(&0)
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "split: {} to train, {} to val{}", counted(self.train, "video"), self.val, self.losses)?;
        for (reason, &count) in &self.left_out {
            write!(f, "\n  {} {} (listed in left_out.jsonl)", counted(count, "video"), reason.text())?;
        }
        Ok(())
    }
}

/// Writes `train.lst`, `val.lst` and `left_out.jsonl` into `out`. With `captions`, only videos that
/// have a cue are listed.
pub fn split(features: &Path, captions: Option<&Path>, out: &Path, options: &Options) -> Result<Summary> {
    let lists = Lists::decide(features, captions, out, options, false)?;
    lists.save(out)?;
    Ok(lists.summary())
}

impl Lists {
    /// `keep_late_cues` accepts a video whose cues all start after its end, as MMPT does.
    pub(crate) fn decide(
        features: &Path,
        captions: Option<&Path>,
        out: &Path,
        options: &Options,
        keep_late_cues: bool,
    ) -> Result<Self> {
        if !options.allow_incomplete && folder::Manifest::read(features)?.is_some() {
            refuse_pending(features, Status::of(features)?.pending)?;
        }
        let mut lists = Self {
            train: Vec::new(),
            val: Vec::new(),
            left_out: BTreeSet::new(),
            losses: Losses::default(),
            options: options.clone(),
        };
        let mut seconds = lists.durations(features)?;
        let usable = match captions {
            None => seconds.into_keys().collect(),
            Some(captions) => {
                let mut usable = HashSet::new();
                let first_start = |Track { id, cues }| {
                    (id, cues.iter().filter(|cue| !cue.text.trim().is_empty()).map(|cue| cue.start).reduce(f64::min))
                };
                lists.losses = Source::new(captions).for_each(
                    "split",
                    |_| true,
                    first_start,
                    |(id, start): (String, _)| {
                        match (seconds.remove(&id), start) {
                            (Some(end), Some(start)) if start < end || keep_late_cues => usable.insert(id),
                            (Some(_), Some(_)) => lists.left_out.insert((Reason::NoCueInVideo, id)),
                            (Some(_), None) => lists.left_out.insert((Reason::NoCaptions, id)),
                            (None, _) if lists.left_out.contains(&(Reason::BadFeatures, id.clone())) => false,
                            (None, _) => lists.left_out.insert((Reason::NoFeatures, id)),
                        };
                        Ok(())
                    },
                )?;
                lists.left_out.extend(seconds.into_keys().map(|id| (Reason::NoCaptions, id)));
                usable
            }
        };
        if usable.is_empty() {
            return Err(lists.nothing_usable(features));
        }
        lists.assign(usable, out)?;
        Ok(lists)
    }

    /// The length in seconds of each video that has a whole feature file.
    fn durations(&mut self, features: &Path) -> Result<HashMap<String, f64>> {
        let (mut ids, rate) = (Vec::new(), folder::rows_per_second(features)?);
        folder::for_each_id(features, |id| ids.push(id.to_owned()))?;
        let rows = |id: &str| match (id_problem(id), Npy::open(&feature_file(features, id))?) {
            (Some(problem), file) => Err(Error::invalid(file.path, format!("its id {problem}; rename it"))),
            (None, file) if file.rows == 0 => {
                Err(Error::invalid(file.path, "has no rows; delete it and make it again"))
            }
            (None, file) => Ok(file.rows),
        };
        let opened = ids.into_par_iter().map(|id| stop::check().map(|()| (rows(&id).map_err(Box::new), id)));
        let mut seconds = HashMap::new();
        for (rows, id) in opened.collect::<Result<Vec<_>>>()? {
            match rows {
                Ok(rows) => drop(seconds.insert(id, rows as f64 / rate)),
                Err(error) => {
                    note(format_args!("left out: {error}"));
                    self.left_out.insert((Reason::BadFeatures, id));
                }
            }
        }
        Ok(seconds)
    }

    fn nothing_usable(&self, features: &Path) -> Error {
        let example = |(&reason, &count): (&Reason, &usize)| {
            let (_, id) = self.left_out.range((reason, String::new())..).next().expect("it was counted");
            format!("\n  {} {}, such as {id:?}", counted(count, "video"), reason.text())
        };
        let reasons: String = self.summary().left_out.iter().map(example).collect();
        Error::invalid(
            features,
            format!(
                "no video is left for the lists; check the folder, and that caption ids are the videos' names less the extension{reasons}"
            ),
        )
    }

    fn assign(&mut self, mut newcomers: HashSet<String>, out: &Path) -> Result<()> {
        let Options { val_fraction, split_seed, .. } = self.options;
        let earlier: Option<Options> = files::read_json(&out.join(SETTINGS_FILE))?;
        if earlier.is_none_or(|earlier| (earlier.val_fraction, earlier.split_seed) == (val_fraction, split_seed)) {
            for (split, ids) in [(Split::Val, &mut self.val), (Split::Train, &mut self.train)] {
                match list::read(&split.list(out)) {
                    Err(error) if error.is_not_found() => {}
                    listed => ids.extend(listed?.into_iter().filter(|id| newcomers.remove(id))),
                }
            }
        } else {
            note("note: the validation share or seed has changed, so every video is assigned anew");
        }
        let draw = |id: &str| xxh3_64_with_seed(id.as_bytes(), split_seed) as f64 / 2_f64.powi(64);
        let mut newcomers: Vec<(f64, String)> = newcomers.into_iter().map(|id| (draw(&id), id)).collect();
        newcomers.sort_by(|a, b| a.partial_cmp(b).expect("no draw is NaN"));
        let mut to_val = newcomers.partition_point(|(draw, _)| *draw < val_fraction);
        if self.train.len() + self.val.len() + newcomers.len() >= 2 && val_fraction > 0.0 && val_fraction < 1.0 {
            to_val = to_val
                .max(usize::from(self.val.is_empty()))
                .min(newcomers.len().saturating_sub(usize::from(self.train.is_empty())));
        } else if val_fraction < 1.0 {
            to_val = 0;
        }
        let to_train = newcomers.split_off(to_val);
        for (ids, additions) in [(&mut self.val, newcomers), (&mut self.train, to_train)] {
            ids.extend(additions.into_iter().map(|(_, id)| id).collect::<BTreeSet<_>>());
        }
        Ok(())
    }

    pub(crate) fn save(&self, out: &Path) -> Result<Written> {
        let mut written = Vec::new();
        for (split, ids) in [(Split::Train, &self.train), (Split::Val, &self.val)] {
            written.push((split.list(out), list::write(&split.list(out), ids)?));
        }
        let lines: String = self
            .left_out
            .iter()
            .map(|(reason, id)| format!("{}\n", serde_json::json!({"id": id, "reason": reason})))
            .collect();
        match out.join("left_out.jsonl") {
            path if lines.is_empty() => remove_if_present(&path)?,
            path => drop(reelpack_dataset::write_file(&path, lines.as_bytes())?),
        }
        files::write_json(&out.join(SETTINGS_FILE), &self.options).map(|()| written)
    }

    pub(crate) fn summary(&self) -> Summary {
        let mut summary =
            Summary { train: self.train.len(), val: self.val.len(), losses: self.losses, ..Summary::default() };
        self.left_out.iter().for_each(|(reason, _)| *summary.left_out.entry(*reason).or_default() += 1);
        summary
    }
}

pub(crate) fn refuse_pending(features: &Path, pending: usize) -> Result<()> {
    if pending == 0 {
        return Ok(());
    }
    let problem = format!(
        "{} still pending, never attempted; finish the extraction, or pass --allow-incomplete",
        counted(pending, "video")
    );
    Err(Error::invalid(features, problem))
}

//! Assigns each video to training or validation, once and for all.
//!
//! A seeded hash of the id decides. Videos that are in the lists already keep their side and their
//! place, and newcomers follow them, so that earlier shards stay as they are.

mod assign;
mod exclude;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use reelpack_dataset::layout::Split;
use reelpack_dataset::{list, remove_if_present, write_file};
use serde::{Deserialize, Serialize};

use assign::Video;
pub(crate) use exclude::Excluded;

use super::reuse::Written;
use crate::captions::minhash::{self, Signature};
use crate::captions::stats::{Stats, ratio};
use crate::captions::{Losses, Source, Track};
use crate::extract::Status;
use crate::extract::folder::{Lengths, Manifest};
use crate::plan::Key;
use crate::progress::{counted, note};
use crate::{Error, Result, files};

const SETTINGS_FILE: &str = "split.json";
/// Different 5-grams that a transcript needs before a match says anything about its video:
/// unrelated videos do share a few stock words.
const LEAST_GRAMS: usize = 16;

#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Train and validation")]
#[group(id = "splitting")]
#[non_exhaustive]
pub struct Options {
    /// Share of the videos that goes to validation
    #[arg(long, value_name = "F", default_value_t = Self::default().val_fraction, value_parser = files::fraction)]
    pub val_fraction: f64,
    /// Seed of the hash that picks them
    #[arg(long, value_name = "N", default_value_t)]
    pub split_seed: u64,
    /// Leave out a benchmark's videos, and their near-duplicates. Repeatable.
    #[arg(long, value_name = "LIST")]
    #[serde(skip)]
    pub exclude: Vec<PathBuf>,
    /// Go on even though some planned videos have not been attempted
    #[arg(long)]
    #[serde(skip)]
    pub allow_incomplete: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { val_fraction: 0.01, split_seed: 0, exclude: Vec::new(), allow_incomplete: false }
    }
}

/// Why a video is in neither list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    NoCaptions,
    NoFeatures,
    NoCueInVideo,
    BadFeatures,
    Curated,
    Excluded,
    DuplicateOfExcluded,
    BridgesSplits,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::NoCaptions => "with features but no captions",
            Self::NoFeatures => "with captions but no features",
            Self::NoCueInVideo => "with no cue that starts before the video ends",
            Self::BadFeatures => "with an unusable feature file",
            Self::Curated => "removed by curation",
            Self::Excluded => "on an --exclude list",
            Self::DuplicateOfExcluded => "nearly the same as an excluded one",
            Self::BridgesSplits => "nearly the same as videos on both sides",
        })
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub train: usize,
    pub val: usize,
    pub left_out: BTreeMap<Reason, usize>,
    /// Over the videos that have both features and captions.
    pub video_seconds: f64,
    pub captions: Stats,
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
            write!(f, "\n  {} {reason} (listed in left_out.jsonl)", counted(count, "video"))?;
        }
        if self.video_seconds > 0.0 {
            let [words, covered] =
                [self.captions.words as f64, self.captions.covered_seconds].map(|part| ratio(part, self.video_seconds));
            write!(
                f,
                "\n  {words:.1} words a second of video; captions last {:.0}% as long as the videos",
                100.0 * covered
            )?;
        }
        Ok(())
    }
}

/// Writes `train.lst`, `val.lst` and `left_out.jsonl` into `out`. With `captions`, only videos that
/// have a cue are listed, and near-duplicates stay together.
pub fn split(features: &Path, captions: Option<&Source>, out: &Path, options: &Options) -> Result<Summary> {
    if !options.allow_incomplete && Manifest::read(features)?.is_some() {
        refuse_pending(features, Status::of(features)?.pending)?;
    }
    let (excluded, lengths) = (Excluded::read(&options.exclude)?, Lengths::read(features)?);
    let lists = Lists::decide(
        Candidates { features, lengths, captions, excluded, curated: HashSet::new(), keep_late_cues: false },
        out,
        options,
    )?;
    lists.save(out)?;
    Ok(lists.summary)
}

/// What the lists are chosen from.
pub(crate) struct Candidates<'a> {
    pub features: &'a Path,
    pub lengths: Lengths,
    pub captions: Option<&'a Source>,
    pub excluded: Excluded,
    /// Videos that curation removed.
    pub curated: HashSet<Key>,
    /// Whether a video whose cues all start after its end will do, as it does for MMPT.
    pub keep_late_cues: bool,
}

impl Candidates<'_> {
    /// Every video that has features or captions, with any reason why it cannot be listed.
    fn videos(mut self, summary: &mut Summary) -> Result<Vec<Video>> {
        let (mut videos, mut signatures) = (Vec::new(), Vec::new());
        let mut add = |id: String, reason: Option<Reason>, signature| {
            let left_out = match reason {
                _ if self.excluded.has(&id) => Some(Reason::Excluded),
                None if self.curated.contains(&Key::of(&id)) => Some(Reason::Curated),
                reason => reason,
            };
            videos.push(Video { id, group: 0, earlier: None, left_out });
            signatures.push(signature);
        };
        self.lengths.unusable.values().take(100).for_each(|problem| note(format_args!("left out: {problem}")));
        let examine = |Track { id, cues }| {
            let first_start =
                cues.iter().filter(|cue| !cue.text.trim().is_empty()).map(|cue| cue.start).reduce(f64::min);
            (id, first_start, Stats::of(&cues), Signature::of(&cues, LEAST_GRAMS))
        };
        if let Some(captions) = self.captions {
            summary.losses = captions.for_each(
                "split",
                |_| true,
                examine,
                |(id, first_start, stats, signature): (String, _, _, _)| {
                    let reason = match (self.lengths.seconds.remove(&id), first_start) {
                        (Some(end), Some(start)) => {
                            summary.video_seconds += end;
                            summary.captions += stats;
                            (start >= end && !self.keep_late_cues).then_some(Reason::NoCueInVideo)
                        }
                        (Some(_), None) => Some(Reason::NoCaptions),
                        (None, _) => {
                            Some(self.lengths.unusable.remove(&id).map_or(Reason::NoFeatures, |_| Reason::BadFeatures))
                        }
                    };
                    add(id, reason, signature);
                    Ok(())
                },
            )?;
        }
        self.lengths.seconds.into_keys().for_each(|id| add(id, self.captions.map(|_| Reason::NoCaptions), None));
        self.lengths.unusable.into_keys().for_each(|id| add(id, Some(Reason::BadFeatures), None));
        videos.iter_mut().zip(minhash::groups(&signatures)).for_each(|(video, group)| video.group = group);
        Ok(videos)
    }
}

pub(crate) struct Lists<'a> {
    /// Train, then val.
    pub ids: [Vec<String>; 2],
    pub summary: Summary,
    left_out: Vec<(Reason, String)>,
    options: &'a Options,
}

impl<'a> Lists<'a> {
    pub fn decide(candidates: Candidates, out: &Path, options: &'a Options) -> Result<Self> {
        let (features, mut summary) = (candidates.features, Summary::default());
        let mut videos = candidates.videos(&mut summary)?;
        let earlier = earlier_places(out, options)?;
        videos.iter_mut().for_each(|video| video.earlier = earlier.get(&Key::of(&video.id)).copied());
        let ids = assign::assign(&mut videos, options);
        let mut left_out: Vec<_> = videos.into_iter().filter_map(|video| Some((video.left_out?, video.id))).collect();
        left_out.sort_unstable();
        let by_reason = || left_out.chunk_by(|a, b| a.0 == b.0);
        if ids.iter().all(Vec::is_empty) {
            let examples = by_reason()
                .map(|all| format!("\n  {} {}, such as {:?}", counted(all.len(), "video"), all[0].0, all[0].1));
            let problem = "no video is left for the lists; check the folder, \
                           and that caption ids are the videos' names less the extension";
            return Err(Error::invalid(features, format!("{problem}{}", examples.collect::<String>())));
        }
        summary.left_out = by_reason().map(|all| (all[0].0, all.len())).collect();
        (summary.train, summary.val) = (ids[0].len(), ids[1].len());
        Ok(Self { ids, summary, left_out, options })
    }

    pub fn save(&self, out: &Path) -> Result<Written> {
        let mut written = Vec::new();
        for (split, ids) in Split::BOTH.into_iter().zip(&self.ids) {
            written.push((split.list(out), list::write(&split.list(out), ids)?));
        }
        let lines: String = self
            .left_out
            .iter()
            .map(|(reason, id)| format!("{}\n", serde_json::json!({"id": id, "reason": reason})))
            .collect();
        match out.join("left_out.jsonl") {
            path if lines.is_empty() => remove_if_present(&path)?,
            path => drop(write_file(&path, lines.as_bytes())?),
        }
        files::write_json(&out.join(SETTINGS_FILE), self.options).map(|()| written)
    }
}

/// Each video's side and place in the lists that `out` has, unless those were drawn otherwise.
fn earlier_places(out: &Path, options: &Options) -> Result<HashMap<Key, (Split, usize)>> {
    let mut places = HashMap::new();
    let earlier: Option<Options> = files::read_json(&out.join(SETTINGS_FILE))?;
    if earlier
        .is_some_and(|earlier| (earlier.val_fraction, earlier.split_seed) != (options.val_fraction, options.split_seed))
    {
        note("note: the validation share or seed has changed, so every video is assigned anew");
        return Ok(places);
    }
    for split in Split::BOTH {
        match list::read(&split.list(out)) {
            Err(error) if error.is_not_found() => {}
            ids => places.extend(ids?.iter().enumerate().map(|(place, id)| (Key::of(id), (split, place)))),
        }
    }
    Ok(places)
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

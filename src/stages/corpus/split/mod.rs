//! Assigns each video to training or validation, once and for all.
//!
//! A seeded hash of the id decides, unless the metadata does. Videos that are in the lists already keep their
//! side and their place, and new ones follow them, so that earlier shards stay as they are.

mod assign;
mod candidates;
mod exclude;
mod loose;
mod summary;
mod wish;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use reelpack_dataset::Fingerprint;
use reelpack_dataset::id::Naming;
use reelpack_dataset::layout::Split;
use reelpack_dataset::store::{Place, Reason, Sources, Video};
use serde_json::{Value, json};

use candidates::{Candidates, Rules, Transcript};
pub(crate) use exclude::names_of;
pub use loose::split;
pub use summary::Summary;
pub(crate) use wish::Wish;

use super::CorpusStage;
use crate::account::Account;
use crate::corpus::Corpus;
pub use crate::corpus::Drawing;
use crate::ledger::Ledger;
use crate::progress::{counted, note};
use crate::{Error, Result};

pub(crate) const NAME: &str = "split";

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    pub drawing: Drawing,
    /// Lists or folders of videos to leave out, with their duplicates.
    pub exclude: Vec<PathBuf>,
    /// Go on even though some planned videos have not been attempted.
    pub allow_incomplete: bool,
}

impl Options {
    /// Those of [`Self::exclude`] that hold videos, and do not list them.
    pub(crate) fn excluded_folders(&self) -> Vec<PathBuf> {
        self.exclude.iter().filter(|path| exclude::is_folder(path)).cloned().collect()
    }
}

pub(crate) struct SplitStage {
    options: Options,
    excluded: exclude::Lists,
    keep_late_cues: bool,
    /// The folder to blame if no video is left; `None` where that is no mistake.
    features: Option<PathBuf>,
}

impl SplitStage {
    pub fn new(options: &Options, naming: Naming, keep_late_cues: bool, features: Option<&Path>) -> Result<Self> {
        let excluded = exclude::Lists::read(&options.exclude, naming)?;
        Ok(Self { options: options.clone(), excluded, keep_late_cues, features: features.map(Into::into) })
    }
}

impl CorpusStage for SplitStage {
    fn name(&self) -> &'static str {
        NAME
    }

    fn settings(&self) -> Option<Value> {
        Some(json!(self.options.drawing))
    }

    fn record(&self, corpus: &mut Corpus, _: &Ledger) -> Result<()> {
        corpus.state.excluded.extend(self.excluded.ids());
        Sources::add(&mut corpus.state.sources.excluded, &self.options.exclude);
        let earlier = corpus.drawn_with.replace(self.options.drawing);
        forget_places_if_changed(corpus.videos_mut(), earlier, self.options.drawing);
        Ok(())
    }

    fn fingerprint(&self, corpus: &Corpus) -> Result<Fingerprint> {
        let videos = corpus.fingerprint_of(|video| {
            let names = (&video.former_ids, &video.source);
            let rows = (video.content, video.rows, video.has_bad_features, video.failure);
            let text = (video.text.as_ref().map(|text| (text.span.xxh3, text.subset)), video.is_curated_out());
            let copies = (&video.duplicate_of, video.bar);
            (names, rows, text, copies, &video.metadata, video.place, video.left_out)
        });
        let lists: Vec<String> = self.excluded.ids().collect();
        let rules = (json!(self.options.drawing).to_string(), self.keep_late_cues, corpus.has_captions());
        Ok(Fingerprint::of((videos, rules, &corpus.state.excluded, lists, self.features.is_some())))
    }

    fn run(&mut self, corpus: &mut Corpus) -> Result<Account> {
        let excluded = corpus.state.excluded.clone();
        let mut candidates = Candidates::new(Rules {
            needs_captions: corpus.has_captions(),
            keep_late_cues: self.keep_late_cues,
            excluded: &excluded,
            rows_per_second: corpus.rows_per_second,
        });
        // The split sees all text: a video that curation removed may be what shows another to be a leak.
        let examine = |video: &Video, cues: Vec<_>| {
            let subset = video.text.as_ref().and_then(|text| text.subset);
            (corpus.find(&video.id).expect("it is there"), Transcript::of(&cues, video.kind(), subset))
        };
        corpus.deduplicated().for_each_video(
            NAME,
            |_| true,
            examine,
            |(at, transcript)| {
                candidates.add(at, &corpus.videos()[at], transcript);
                Ok(())
            },
        )?;
        let mut summary = decide(corpus.videos_mut(), candidates, self.options.drawing);
        summary.matches = self.excluded.matches(corpus.videos());
        if let Some(features) = &self.features {
            must_list_any(corpus.videos(), features)?;
        }
        Ok(Account::new(&summary, summary.failures()))
    }
}

fn forget_places_if_changed(videos: &mut [Video], earlier: Option<Drawing>, drawing: Drawing) {
    if earlier.is_some_and(|earlier| earlier != drawing) {
        note("note: the validation share or seed has changed, so every video is assigned anew");
        videos.iter_mut().for_each(|video| video.place = None);
    }
}

/// Gives each video a place, or a reason to have none.
fn decide(videos: &mut [Video], candidates: Candidates, drawing: Drawing) -> Summary {
    let (mut candidates, mut summary) = candidates.finish(videos);
    let lists = assign::assign(&mut candidates, drawing);
    let reasons: Vec<Option<Reason>> = candidates.iter().map(|candidate| candidate.left_out).collect();
    for (video, reason) in videos.iter_mut().zip(reasons) {
        video.place = None;
        video.left_out = reason;
        reason.into_iter().for_each(|reason| *summary.left_out.entry(reason).or_default() += 1);
    }
    for split in Split::BOTH {
        for (index, &at) in lists[split].iter().enumerate() {
            videos[at].place = Some(Place { split, index });
        }
    }
    Summary { train: lists.train.len(), val: lists.val.len(), ..summary }
}

fn must_list_any(videos: &[Video], features: &Path) -> Result<()> {
    // A test set has no lists, but its features and tables are of use.
    if videos.iter().any(|video| video.place.is_some() || video.left_out == Some(Reason::TestSplit)) {
        return Ok(());
    }
    let mut by_reason = BTreeMap::<Reason, Vec<&str>>::new();
    for video in videos {
        video.left_out.into_iter().for_each(|reason| by_reason.entry(reason).or_default().push(&video.id));
    }
    let mut problem = String::from(
        "no video is left for the lists; check the folder, and that caption ids are the videos' names less the extension",
    );
    for (reason, ids) in by_reason {
        let example = ids.iter().min().expect("a reason has a video");
        problem += &format!("\n  {} {reason}, such as {example:?}", counted(ids.len(), "video"));
    }
    Err(Error::invalid(features, problem))
}

pub(crate) fn refuse_pending(features: &Path, pending: usize) -> Result<()> {
    if pending == 0 {
        return Ok(());
    }
    let remedy = "finish the extraction, or pass --allow-incomplete";
    Err(Error::invalid(features, format!("{} still pending, never attempted; {remedy}", counted(pending, "video"))))
}

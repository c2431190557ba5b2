//! Curates a corpus in two passes. The first judges every video and finds the near-duplicates among those that
//! pass; the second masks the rest, and drops any cues that do not match their pictures.

use std::collections::{HashMap, HashSet};

use rayon::iter::Either;
use rayon::prelude::*;
use reelpack_dataset::Key;
use reelpack_runtime::{Error, Result};

use super::decision::{Decision, Kept, Outcome, Removal};
use super::judge::Judge;
use super::options::Options;
use super::picture::{Mismatches, PictureJudge, drop_mismatches};
use super::summary::Summary;
use super::videos::Videos;
use crate::mask::{Masked, mask};
use crate::minhash::{self, Signature};
use crate::track::{Pass, Track, Tracks};

const STAGE: &str = "curate";

pub struct Curator<'a> {
    options: &'a Options,
    judge: Judge<'a>,
}

/// What the first pass finds of one video.
struct Examined {
    id: String,
    removal: Option<Removal>,
    signature: Option<Signature>,
}

/// A video that only another one can still remove.
struct Passed {
    id: String,
    signature: Option<Signature>,
}

/// What the caller made of a decision, and the decision's share of the summary.
struct Worked<T> {
    result: T,
    counts: Summary,
}

impl<'a> Curator<'a> {
    /// Checks the options and reads the block list, but no caption.
    pub fn new(options: &'a Options) -> Result<Self> {
        Ok(Self { options, judge: Judge::new(options)? })
    }

    /// The removals among videos that have no text, by the rules that need none.
    pub fn removals_without_text(&self, ids: &[&str], videos: &dyn Videos) -> Vec<Decision> {
        let judge = |id: &&str| {
            let licence = (!self.options.licence.is_empty()).then(|| videos.facts(id).licence).flatten();
            match self.judge.removal_without_text(licence.as_deref(), &videos.pictures(id)) {
                Some(removal) => Either::Left(Decision::removed(id.to_string(), removal)),
                None => Either::Right(Passed { id: id.to_string(), signature: None }),
            }
        };
        let (mut removals, mut passed): (Vec<Decision>, Vec<Passed>) = ids.par_iter().partition_map(judge);
        removals.extend(self.take_copies(&mut passed, videos));
        removals
    }

    /// Leaves one of each group of copies: the one to keep if that has passed, or else the first.
    fn take_copies(&self, passed: &mut Vec<Passed>, videos: &dyn Videos) -> Vec<Decision> {
        let original = |video: &Passed| videos.duplicate_of(&video.id).filter(|_| self.options.drop_duplicates);
        let mut staying = HashMap::<&str, String>::new();
        for video in passed.iter() {
            if let Some(of) = original(video) {
                staying.entry(of).or_insert_with(|| video.id.clone());
            }
        }
        for video in passed.iter() {
            staying.get_mut(&*video.id).into_iter().for_each(|id| id.clone_from(&video.id));
        }
        let copies = passed.extract_if(.., |video| original(video).is_some_and(|of| staying[of] != video.id));
        let removal = |copy: Passed| {
            let of = staying[original(&copy).expect("it is a copy")].clone();
            Decision::removed(copy.id, Removal::Copy { of })
        };
        copies.map(removal).collect()
    }

    /// Decides about each of the deduplicated `tracks`. `pictures` are needed for [`Options::min_picture_match`].
    ///
    /// `work` runs on each decision, mostly in parallel, and `take` gets the results: first for the videos that
    /// break a rule by themselves, then for copies and near-duplicates, and then for the rest, in their order.
    pub fn for_each<T: Send>(
        &self,
        tracks: &impl Tracks,
        videos: &dyn Videos,
        pictures: Option<&dyn PictureJudge>,
        work: impl Fn(Decision) -> T + Sync,
        mut take: impl FnMut(T) -> Result<()>,
    ) -> Result<Summary> {
        if self.options.min_picture_match.is_some() && pictures.is_none() {
            let message = "--min-picture-match needs the videos' features; give their folder with --features";
            return Err(Error::Usage(message.into()));
        }
        let mut summary = Summary::default();
        let mut removed = HashSet::new();
        let mut remove = |decision: Decision| {
            removed.insert(Key::of(&decision.id));
            summary.count(&decision);
            take(work(decision))
        };

        let mut passed = Vec::new();
        let sort_out = |Examined { id, removal, signature }| match removal {
            Some(removal) => remove(Decision::removed(id, removal)),
            None => {
                passed.push(Passed { id, signature });
                Ok(())
            }
        };
        let losses = tracks.for_each(STAGE, |_| true, |track| self.examine(track, videos), sort_out)?;
        self.take_copies(&mut passed, videos).into_iter().try_for_each(&mut remove)?;
        remove_near_duplicates(passed, videos, remove)?;

        let is_left = |id: &str| !removed.contains(&Key::of(id));
        let finish = |track| {
            let decision = self.finish(track, videos, pictures)?;
            let mut counts = Summary::default();
            counts.count(&decision);
            Ok(Worked { result: work(decision), counts })
        };
        tracks.for_each_in(Pass { is_quiet: true, ..Pass::new(STAGE) }, is_left, finish, |worked: Result<_>| {
            let Worked { result, counts } = worked?;
            summary.add(counts);
            take(result)
        })?;
        Ok(Summary { losses, ..summary })
    }

    fn examine(&self, track: Track, videos: &dyn Videos) -> Examined {
        let removal = self.judge.removal(&track, videos);
        let is_compared = removal.is_none() && self.options.drop_duplicates;
        let signature = if is_compared { Signature::of(&track.cues, track.kind) } else { None };
        Examined { id: track.id, removal, signature }
    }

    fn finish(&self, mut track: Track, videos: &dyn Videos, pictures: Option<&dyn PictureJudge>) -> Result<Decision> {
        // Masking comes first, since the dropped cues are listed.
        let mut masked = Masked::default();
        if self.options.mask_contacts {
            for cue in &mut track.cues {
                masked += mask(&mut cue.text);
            }
        }
        let mismatches = match pictures.zip(self.options.min_picture_match) {
            // A video without usable features cannot be judged, and the split accounts for it.
            Some((judge, limit)) if videos.feature_seconds(&track.id).is_some() => {
                drop_mismatches(&mut track, judge, limit)?
            }
            _ => Mismatches::default(),
        };
        let Track { id, source, cues, kind, .. } = track;
        let outcome = if mismatches.took_all {
            Outcome::Removed(Removal::PictureMatch)
        } else {
            let is_changed = masked != Masked::default() || !mismatches.dropped.is_empty();
            Outcome::Kept(Kept { source: source.to_string(), cues, kind, is_changed, masked })
        };
        Ok(Decision { id, outcome, dropped_cues: mismatches.dropped })
    }
}

fn remove_near_duplicates(
    mut passed: Vec<Passed>,
    videos: &dyn Videos,
    mut remove: impl FnMut(Decision) -> Result<()>,
) -> Result<()> {
    // A group keeps its first, so those with features go before those without.
    passed.sort_by_cached_key(|video| videos.feature_seconds(&video.id).is_none());
    let (ids, signatures): (Vec<_>, Vec<_>) = passed.into_iter().map(|video| (video.id, video.signature)).unzip();
    for (video, first) in minhash::groups(&signatures).into_iter().enumerate() {
        if video != first
            && let Some((own, theirs)) = signatures[video].zip(signatures[first])
        {
            let removal = Removal::NearDuplicate { of: ids[first].clone(), shared_bands: own.shared_bands(&theirs) };
            remove(Decision::removed(ids[video].clone(), removal))?;
        }
    }
    Ok(())
}

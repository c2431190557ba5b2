//! Finds each video's duplicates, and any reason of its own to be left out.

use std::collections::{BTreeSet, HashMap};

use reelpack_dataset::store::{Bar, Content, Reason, Video};
use reelpack_dataset::{Cue, Kind, Stats, Subset};
use reelpack_runtime::Groups;

use super::assign::Candidate;
use super::exclude::is_excluded;
use super::{Summary, Wish};
use crate::captions::minhash::{self, Signature};

/// What the split needs to know of a video's text.
pub struct Transcript {
    first_cue: FirstCue,
    stats: Stats,
    signature: Option<Signature>,
    subset: Option<Subset>,
}

/// The first cue that has any text.
#[derive(Clone, Copy, PartialEq)]
enum FirstCue {
    StartsAt(f64),
    AllAreBlank,
}

impl Transcript {
    pub fn of(cues: &[Cue], kind: Kind, subset: Option<Subset>) -> Self {
        let first_start = cues.iter().filter(|cue| !cue.is_blank()).map(|cue| cue.start).reduce(f64::min);
        let first_cue = first_start.map_or(FirstCue::AllAreBlank, FirstCue::StartsAt);
        Self { first_cue, stats: Stats::of(cues), signature: Signature::of(cues, kind), subset }
    }
}

/// What makes a video fit for the lists.
pub struct Rules<'a> {
    pub needs_captions: bool,
    /// Whether a video whose cues all start after its end will do, as it does for MMPT.
    pub keep_late_cues: bool,
    pub excluded: &'a BTreeSet<String>,
    pub rows_per_second: f64,
}

/// Gathers the videos' transcripts, in any order.
pub struct Candidates<'a> {
    rules: Rules<'a>,
    /// `None` for a video that has no transcript.
    first_cues: Vec<Option<FirstCue>>,
    signatures: Vec<Option<Signature>>,
    subsets: Vec<Option<Subset>>,
    pub summary: Summary,
}

impl<'a> Candidates<'a> {
    pub fn new(rules: Rules<'a>) -> Self {
        Self { rules, first_cues: Vec::new(), signatures: Vec::new(), subsets: Vec::new(), summary: Summary::default() }
    }

    /// `at` is the video's place among all.
    pub fn add(&mut self, at: usize, video: &Video, transcript: Transcript) {
        self.make_room(at + 1);
        if video.rows > 0 && transcript.first_cue != FirstCue::AllAreBlank {
            self.summary.video_seconds += video.rows as f64 / self.rules.rows_per_second;
            self.summary.captions += transcript.stats;
        }
        self.first_cues[at] = Some(transcript.first_cue);
        self.signatures[at] = transcript.signature;
        self.subsets[at] = transcript.subset;
    }

    /// One for each video.
    pub fn finish(mut self, videos: &[Video]) -> (Vec<Candidate<'_>>, Summary) {
        self.make_room(videos.len());
        let originals = originals(videos);
        let copies = originals.iter().enumerate().map(|(copy, &original)| [copy, original]);
        let groups = minhash::groups_with(&self.signatures, copies);
        let candidate = |at: usize| {
            let video = &videos[at];
            // It was checked when it was read.
            let wish =
                (!video.metadata.is_empty()).then(|| Wish::of(&video.metadata.to_map()).ok()).flatten().flatten();
            let wish = wish.or(self.subsets[at].map(Wish::from));
            let left_out = self.reason(video, self.first_cues[at], wish);
            Candidate {
                id: &video.id,
                group: groups[at],
                original: originals[at],
                wish,
                earlier: video.place,
                left_out,
            }
        };
        let candidates = (0..videos.len()).map(candidate).collect();
        (candidates, self.summary)
    }

    fn make_room(&mut self, videos: usize) {
        let len = self.signatures.len().max(videos);
        self.first_cues.resize(len, None);
        self.signatures.resize(len, None);
        self.subsets.resize(len, None);
    }

    fn reason(&self, video: &Video, first_cue: Option<FirstCue>, wish: Option<Wish>) -> Option<Reason> {
        let Rules { needs_captions, keep_late_cues, excluded, rows_per_second } = self.rules;
        let end = video.rows as f64 / rows_per_second;
        Some(match first_cue {
            _ if is_excluded(video, excluded) => Reason::Excluded,
            _ if video.bar == Some(Bar::Excluded) => Reason::DuplicateOfExcluded,
            _ if video.bar == Some(Bar::Removed) => Reason::CopyOfRemoved,
            _ if video.has_bad_features => Reason::BadFeatures,
            None if video.rows == 0 && video.failure.is_some() => Reason::Failed,
            _ if video.rows == 0 => Reason::NoFeatures,
            None | Some(FirstCue::AllAreBlank) if needs_captions => Reason::NoCaptions,
            Some(FirstCue::StartsAt(start)) if start >= end && !keep_late_cues => Reason::NoCueInVideo,
            _ if video.is_curated_out() => Reason::Curated,
            _ if wish == Some(Wish::Test) => Reason::TestSplit,
            _ => return None,
        })
    }
}

/// For each video, the first of its copies.
fn originals(videos: &[Video]) -> Vec<usize> {
    let mut groups = Groups::new(videos.len());
    let mut by_content = HashMap::<Content, usize>::new();
    let mut by_pictures = HashMap::<&str, usize>::new();
    for (at, video) in videos.iter().enumerate() {
        if let Some(content) = video.content.filter(|content| content.xxh3.is_some()) {
            groups.join(at, *by_content.entry(content).or_insert(at));
        }
        groups.join(at, *by_pictures.entry(video.original()).or_insert(at));
    }
    groups.firsts()
}

//! Finds the videos that show the same pictures, names the one of each group to keep, and marks the copies of
//! videos that must stay out.

mod benchmark;
mod keeper;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;

use reelpack_dataset::store::{Bar, Content, Removed, Video};
use reelpack_dataset::{Features, Fingerprint};
use reelpack_pictures::copies::{self, Prints};
use reelpack_pictures::{Anchor, Print};
use reelpack_runtime::Groups;
use serde::Serialize;

pub use benchmark::Benchmarks;

use super::CorpusStage;
use crate::Result;
use crate::account::Account;
use crate::corpus::Corpus;
use crate::ledger::Ledger;
use crate::progress::counted;
use crate::stages::analysis::{Analyses, Saved};

pub struct CopiesStage {
    pub features: PathBuf,
    pub benchmarks: Benchmarks,
}

#[derive(Debug, Default, Serialize)]
pub struct Summary {
    /// Videos that have another as their `duplicate_of`.
    pub duplicates: usize,
    pub groups: usize,
    pub of_excluded: usize,
    pub of_removed: usize,
}

impl Summary {
    pub fn is_empty(&self) -> bool {
        self.duplicates + self.of_excluded + self.of_removed == 0
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { duplicates, groups, of_excluded, of_removed } = *self;
        let parts = [
            (duplicates, format!("of {} (see duplicate_of in videos.parquet)", counted(groups, "other video"))),
            (of_excluded, "of a video in an --exclude folder".into()),
            (of_removed, "of a removed video".into()),
        ];
        let parts = parts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"));
        if self.is_empty() { Ok(()) } else { write!(f, "copies: {}", Vec::from_iter(parts).join(", ")) }
    }
}

impl CorpusStage for CopiesStage {
    fn name(&self) -> &'static str {
        "copies"
    }

    fn record(&self, corpus: &mut Corpus, _: &Ledger) -> Result<()> {
        self.benchmarks.add_to(&mut corpus.state.excluded_videos, &self.features)
    }

    fn fingerprint(&self, corpus: &Corpus) -> Result<Fingerprint> {
        let videos = corpus.fingerprint_of(|video| {
            let given = (video.content, video.analysis, video.rows > 0, video.text.is_some());
            (given, &video.duplicate_of, video.bar)
        });
        Ok(Fingerprint::of((videos, &corpus.state.removed, &corpus.state.excluded_videos)))
    }

    fn run(&mut self, corpus: &mut Corpus) -> Result<Account> {
        let analyses = Analyses::read(&Features::open(&self.features)?)?;
        let state = &corpus.state;
        let removed = state.removed.iter().map(|video| Barred { video: video.clone(), bar: Bar::Removed });
        let excluded = state.excluded_videos.iter().map(|video| Barred { video: video.clone(), bar: Bar::Excluded });
        let barred: Vec<Barred> = removed.chain(excluded).collect();
        Ok(Account::new(&mark(corpus.videos_mut(), &barred, &analyses)?, 0))
    }
}

/// A video that is no part of the corpus, and whose copies must not be either.
pub struct Barred {
    video: Removed,
    bar: Bar,
}

/// The videos of the corpus, and then the barred ones.
struct Everyone<'a> {
    analyses: &'a Analyses,
    saved: Vec<Option<&'a Saved>>,
}

impl Prints for Everyone<'_> {
    fn count(&self) -> usize {
        self.saved.len()
    }

    fn anchors(&self, video: usize) -> Result<Vec<Anchor>> {
        self.saved[video].map_or(Ok(Vec::new()), |saved| self.analyses.anchors(saved))
    }

    fn print(&self, video: usize) -> Result<Print> {
        self.saved[video].map_or(Ok(Print::default()), |saved| self.analyses.print(saved))
    }
}

/// Sets each video's `duplicate_of` and `bar`.
pub(crate) fn mark(videos: &mut [Video], barred: &[Barred], analyses: &Analyses) -> Result<Summary> {
    let of_videos = videos.iter().map(|video| video.analysis.filter(|_| is_usable(video)));
    let keys = of_videos.chain(barred.iter().map(|barred| barred.video.analysis));
    let everyone = Everyone { analyses, saved: keys.map(|key| analyses.get(key?)).collect() };
    let mut groups = copies::find(&everyone)?.groups;
    join_equal_files(videos, barred, &mut groups);
    let is_lost = |at: usize, video: &Video| video.analysis.is_some() && everyone.saved[at].is_none();
    keep_lost_ties(videos, is_lost, &mut groups);
    let firsts = groups.firsts();

    let mut bars: HashMap<usize, Bar> =
        firsts[videos.len()..].iter().copied().zip(barred.iter().map(|it| it.bar)).collect();
    for (at, video) in videos.iter().enumerate().filter(|(at, video)| is_lost(*at, video)) {
        bars.extend(video.bar.filter(|&bar| barred.iter().any(|it| it.bar == bar)).map(|bar| (firsts[at], bar)));
    }
    let mut summary = Summary::default();
    let mut members = HashMap::<usize, Vec<usize>>::new();
    for (at, video) in videos.iter_mut().enumerate() {
        video.duplicate_of = None;
        video.bar = bars.get(&firsts[at]).copied();
        summary.of_excluded += usize::from(video.bar == Some(Bar::Excluded));
        summary.of_removed += usize::from(video.bar == Some(Bar::Removed));
        if firsts[at] != at {
            members.entry(firsts[at]).or_insert_with(|| vec![firsts[at]]).push(at);
        }
    }
    for group in members.into_values() {
        let measures = |at: usize| everyone.saved[at].map(|saved| saved.measures);
        let keeper =
            keeper::choose(group.iter().map(|&at| keeper::Rival::new(at, &videos[at], measures(at))).collect());
        let id: Box<str> = videos[keeper].id.as_str().into();
        group.iter().filter(|&&at| at != keeper).for_each(|&at| videos[at].duplicate_of = Some(id.clone()));
        summary.groups += 1;
        summary.duplicates += group.len() - 1;
    }
    Ok(summary)
}

/// One that has lost its rows is no video to keep.
fn is_usable(video: &Video) -> bool {
    video.rows > 0 || (video.failure.is_none() && !video.has_bad_features && video.source.is_some())
}

/// They are copies even if they show nothing that moves.
fn join_equal_files(videos: &[Video], barred: &[Barred], groups: &mut Groups) {
    let of_videos = videos.iter().map(|video| video.content.filter(|_| is_usable(video)));
    let contents = of_videos.chain(barred.iter().map(|barred| barred.video.content));
    let mut firsts = HashMap::<Content, usize>::new();
    for (at, content) in contents.enumerate() {
        if let Some(content) = content.filter(|content| content.xxh3.is_some()) {
            groups.join(at, *firsts.entry(content).or_insert(at));
        }
    }
}

/// A dataset that was copied without its features has lost their prints, but not what was found by them.
fn keep_lost_ties(videos: &[Video], is_lost: impl Fn(usize, &Video) -> bool, groups: &mut Groups) {
    let mut firsts = HashMap::<&str, usize>::new();
    for (at, video) in videos.iter().enumerate().filter(|(at, video)| is_lost(*at, video)) {
        groups.join(at, *firsts.entry(video.original()).or_insert(at));
    }
}

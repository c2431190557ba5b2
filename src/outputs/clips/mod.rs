//! Exports an MP4 file for each shot or each cue, as a video folder of Hugging Face's `datasets`.
//!
//! A clip's name says which video and which span it shows, and a file gets it only once it is whole. So whatever an
//! earlier export has left is good, and only the missing clips are cut.

mod metadata;
mod plan;
mod shelf;

use std::collections::HashSet;
use std::fmt;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use reelpack_runtime::scan;

use plan::{Clip, PlannedVideo};
use shelf::Shelf;

use crate::media::{CutClip, Cutting};
use crate::progress::{MAX_NAMED, Progress, counted, note};
use crate::worker::clips::{Job, TASK};
use crate::worker::jobs::{Crew, Report};
use crate::{Error, Result, storage};

const CLIPS: &str = "clips";
const METADATA: &str = "metadata.csv";

/// What a clip shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    #[default]
    Shot,
    Cue,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    pub per: Unit,
    /// Shorter shots and cues are passed over.
    pub min_seconds: f64,
    /// A longer shot is cut into equal parts. A longer cue is passed over, since its text is about all of it.
    pub max_seconds: f64,
    /// Cores to use; by default all.
    pub threads: Option<NonZeroUsize>,
}

impl Default for Options {
    fn default() -> Self {
        Self { per: Unit::default(), min_seconds: 1.0, max_seconds: 60.0, threads: None }
    }
}

#[derive(Debug, Default)]
pub struct Summary {
    pub metadata: PathBuf,
    pub clips: usize,
    pub done_before: usize,
    /// Shots or cues outside the lengths.
    pub passed_over: usize,
    /// Videos that have no shots, since their pictures have not been analysed.
    pub unanalyzed: usize,
    /// Videos that could not be cut.
    pub failed: usize,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "export: {}", counted(self.clips, "clip"))?;
        let remarks = [
            (self.done_before, "done before"),
            (self.passed_over, "passed over for their length"),
            (self.unanalyzed, "of the videos without shots, which `reelpack build --analyze` finds"),
            (self.failed, "of the videos failed"),
        ];
        remarks.iter().filter(|(count, _)| *count > 0).try_for_each(|(count, remark)| write!(f, "; {count} {remark}"))
    }
}

/// `folder` is the `--out` of a build or of `analyze`.
pub fn export(folder: &Path, out: &Path, options: &Options) -> Result<Summary> {
    if options.min_seconds > options.max_seconds {
        return Err(Error::Usage("--min-seconds must not be more than --max-seconds".into()));
    }
    let shelf = &Shelf::open(out)?;
    let mut summary = Summary { metadata: out.join(METADATA), ..Summary::default() };
    let videos = plan::videos(folder, options, &mut summary)?;
    claim(shelf)?;

    let missing = |video: &PlannedVideo| -> Vec<[f64; 2]> {
        let mut spans: Vec<_> = video.clips.iter().map(|clip| clip.span).collect();
        spans.dedup();
        spans.retain(|&span| !shelf.has(&out.join(video.file_name(span))));
        spans
    };
    let wanted: Vec<Vec<[f64; 2]>> = videos.par_iter().map(missing).collect();
    let is_there = |video: &PlannedVideo, clip: &Clip| shelf.has(&out.join(video.file_name(clip.span)));
    summary.done_before =
        videos.par_iter().map(|video| video.clips.iter().filter(|clip| is_there(video, clip)).count()).sum();
    summary.failed = cut(&videos, wanted, shelf, options)?;
    summary.clips = shelf.write(&summary.metadata, |path| metadata::write(&videos, is_there, path))?;
    remove_others(&videos, shelf)?;
    Ok(summary)
}

/// Marks the folder as an export, so that no build takes the clips for new videos.
fn claim(shelf: &Shelf) -> Result<()> {
    let out = shelf.out;
    let files = [out.join(CLIPS), out.join(METADATA)];
    let mark = out.join(scan::EXPORT_MARK);
    if scan::export_mark(out, &[]) != scan::export_mark(out, &files)
        && let Some(file) = files.iter().find(|file| shelf.has(file))
    {
        return Err(Error::invalid(file, "is there already, and is no earlier export; choose another --out"));
    }
    shelf.put(&mark, &scan::export_mark(out, &files))
}

/// Cuts the `wanted` spans of each video. Returns how many videos failed.
fn cut(videos: &[PlannedVideo], wanted: Vec<Vec<[f64; 2]>>, shelf: &Shelf, options: &Options) -> Result<usize> {
    let failed = AtomicUsize::new(0);
    let fail = |video: &PlannedVideo, problem: &dyn fmt::Display| {
        if failed.fetch_add(1, Ordering::Relaxed) < MAX_NAMED {
            note(format_args!("failed: {}: {problem}", video.id));
        }
    };
    let mut jobs = Vec::new();
    let mut owners = Vec::new();
    for (video, spans) in videos.iter().zip(wanted).filter(|(_, spans)| !spans.is_empty()) {
        match video.record.as_ref().and_then(|record| record.video_at_hand()) {
            Some(path) => {
                jobs.push(Job { path: path.into(), cutting: Cutting { spans, max_seconds: options.max_seconds } });
                owners.push(video);
            }
            None => fail(video, &"its file has moved or changed; give its place to the command that read it"),
        }
    }
    let progress = Progress::described("export", jobs.iter().map(|job| job.cutting.spans.len() as u64).sum());
    Crew::of(options.threads).run(
        TASK,
        &jobs,
        |job| job.path.as_ref(),
        |at, report| {
            match report {
                Report::Part(CutClip { span, mp4 }) => {
                    shelf.put(&shelf.out.join(owners[at].file_name(jobs[at].cutting.spans[span])), &mp4)?;
                    progress.advance(1);
                }
                Report::Done(ending) => ending.unwrap_or_else(|failure| fail(owners[at], &failure)),
            }
            Ok(())
        },
    )?;
    Ok(failed.into_inner())
}

/// Deletes the clips of earlier exports that this one does not have, such as those of a removed video.
fn remove_others(videos: &[PlannedVideo], shelf: &Shelf) -> Result<()> {
    let out = shelf.out;
    let ours: HashSet<PathBuf> =
        videos.iter().flat_map(|video| video.clips.iter().map(|clip| out.join(video.file_name(clip.span)))).collect();
    let top = out.join(CLIPS);
    storage::names_in(&top)?.par_iter().map(|name| top.join(name)).try_for_each(|folder| {
        shelf.clear(&folder, |name| plan::is_clip_name(name) && !ours.contains(&folder.join(name)))
    })
}

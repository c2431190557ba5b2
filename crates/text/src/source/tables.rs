//! Reads the files that have rows of many videos, and decides once for each what its rows mean.

use reelpack_runtime::progress::note;
use reelpack_runtime::{Error, Result};

use super::Context;
use super::file::CaptionFile;
use super::format::{Annotations, Format};
use super::grouped::{Gatherer, Grouped};
use crate::formats::parsed::{Clues, Parsed, Sink, Times};
use crate::formats::table::Scope;
use crate::meaning::{Sample, UNKNOWN_UNIT, Verdict};
use crate::options::TimeUnit;
use crate::track::{Kind, Reading};

/// Videos from which a table's unit and kind of text are told.
const SAMPLED_VIDEOS: usize = 256;

pub fn gather<'a>(files: &'a [CaptionFile], context: Context) -> Result<Grouped<'a>> {
    let mut gatherer = Gatherer::new(files, context.options.naming)?;
    for file in files {
        gatherer.turn_to(file)?;
        let read = match file.format {
            Format::TimedTable(container) | Format::Written(Annotations::Table(container)) => {
                container.read(&file.path, Scope::ManyVideos, context.options, &mut gatherer)
            }
            Format::Written(Annotations::Benchmark(benchmark)) => benchmark.read(&file.path, &mut gatherer),
            _ => unreachable!("only files of rows are gathered"),
        };
        if let Some(problem) = context.own_problem(file, read)? {
            gatherer.video("")?.problems.push(problem);
        }
    }
    gatherer.finish()
}

pub fn survey(groups: &Grouped, file: &CaptionFile, context: Context) -> Result<Verdict> {
    let mut sampled = Vec::new();
    if !file.format.is_written() {
        sampled = groups.sample(SAMPLED_VIDEOS, |_| true)?;
        // A table may list far more videos than are at hand, and only their lengths tell the unit.
        if sampled.iter().all(|group| context.lengths.seconds(&group.id).is_none()) {
            sampled.extend(groups.sample(SAMPLED_VIDEOS, |id| context.lengths.seconds(id).is_some())?);
        }
    }
    let videos: Vec<(Parsed, Option<f64>)> = sampled
        .into_iter()
        .filter_map(|group| Some((group.runs.ok()?.unpack(), context.lengths.seconds(&group.id))))
        .collect();
    let mut clues = Clues::default();
    videos.iter().for_each(|(parsed, _)| clues.add(parsed.clues));
    let samples: Vec<Sample> =
        videos.iter().map(|(parsed, seconds)| Sample { cues: &parsed.cues, video_seconds: *seconds }).collect();

    let verdict = context.interpreter().survey(&samples, clues);
    if verdict.unit.is_none() {
        return Err(Error::invalid(&file.path, UNKNOWN_UNIT));
    }
    let is_told = !context.pass.is_quiet && context.pass.reading == Reading::WithoutMarkup;
    if is_told && !samples.is_empty() && !(clues.times != Times::Known && context.lengths.are_awaited()) {
        tell(file, verdict, clues, context);
    }
    Ok(verdict)
}

/// Says what was decided, unless the user did.
fn tell(file: &CaptionFile, verdict: Verdict, clues: Clues, context: Context) {
    let Verdict { kind, reason, unit } = verdict;
    let name = &file.source;
    if context.options.hints.kind.is_none() {
        let kind = if kind == Kind::Speech { "speech" } else { "written captions" };
        note(format_args!("{name}: taken as {kind}, since {reason}; --caption-kind overrides that"));
    }
    if context.options.hints.time_unit.is_none() && clues.times != Times::Known && unit == Some(TimeUnit::Milliseconds)
    {
        note(format_args!("{name}: its times fit only as milliseconds; --time-unit overrides that"));
    }
}

//! Which clips an export has, and what each is called.

use std::path::Path;

use reelpack_dataset::generation::Generation;
use reelpack_dataset::store::{Record, Records};
use reelpack_dataset::tables::{Shot, for_each_video};
use reelpack_dataset::{Catalogue, Cue, Cursor, Features, Fingerprint, Key, layout};
use serde::Deserialize;

use super::{CLIPS, Options, Summary, Unit};
use crate::{Error, Result, stop};

/// In seconds. A shot of just the least or the greatest length may be a rounding error off it.
const SLACK: f64 = 1e-6;

pub struct PlannedVideo {
    pub id: String,
    pub split: Option<String>,
    pub record: Option<Record>,
    /// Stands for the id and the content. The id itself would not do: `datasets` takes "test" in a name for a split.
    folder: String,
    /// In the order of their spans.
    pub clips: Vec<Clip>,
}

pub struct Clip {
    pub span: [f64; 2],
    pub text: String,
    /// That of the shot in which its middle lies.
    pub motion: Option<f64>,
}

impl PlannedVideo {
    /// From the export's folder.
    pub fn file_name(&self, span: [f64; 2]) -> String {
        let [start, end] = span.map(|seconds| (seconds * 1e3).round() as u64);
        format!("{CLIPS}/{}/{start:08}-{end:08}.mp4", self.folder)
    }
}

/// Whether [`PlannedVideo::file_name`] ends so.
pub fn is_clip_name(name: &str) -> bool {
    let times = name.strip_suffix(".mp4").and_then(|stem| stem.split_once('-'));
    times.is_some_and(|(start, end)| [start, end].iter().all(|time| time.len() >= 8 && time.parse::<u64>().is_ok()))
}

/// What is needed of a row of `videos.parquet`.
#[derive(Deserialize)]
struct Row {
    id: String,
    split: Option<String>,
    failure: Option<String>,
    duration: Option<f64>,
    fps: Option<f64>,
}

/// Of a dataset, the videos in its lists. Counts in the `summary` what gets no clip.
pub fn videos(folder: &Path, options: &Options, summary: &mut Summary) -> Result<Vec<PlannedVideo>> {
    let is_dataset = !folder.join(layout::ANALYSIS).is_dir() || folder.join(layout::MANIFEST).exists();
    let (rows, catalogue) = Generation::open(folder, |generation| {
        let table = generation.path(layout::VIDEOS_TABLE);
        if !table.exists() {
            return Err(Error::invalid(
                folder,
                "has no videos.parquet; run `reelpack build` or `reelpack analyze` first",
            ));
        }
        let mut rows: Vec<Row> = Vec::new();
        let columns = ["id", "split", "failure", "duration", "fps"];
        for_each_video(&table, &columns, |row| rows.extend(serde_json::from_value(row.into()).ok()))?;
        Ok((rows, Catalogue::open(generation, None, None)?))
    })?;
    let records =
        Records::read(&Features::open(&folder.join(if is_dataset { layout::FEATURES } else { layout::ANALYSIS }))?)?;

    let mut cursor = Cursor::default();
    let mut videos = Vec::new();
    let mut has_any_cue = false;
    for row in rows.into_iter().filter(|row| if is_dataset { row.split.is_some() } else { row.failure.is_none() }) {
        stop::check()?;
        let shots = catalogue.shots(&row.id, &mut cursor)?;
        let cues = catalogue.cues(&row.id, &mut cursor)?;
        has_any_cue |= !cues.is_empty();
        let mut clips = match options.per {
            Unit::Shot => of_shots(&shots, &cues, row.fps, options),
            Unit::Cue => of_cues(cues, &shots, row.duration),
        };
        let lengths = options.min_seconds - SLACK..=options.max_seconds + SLACK;
        let is_unfit = |Clip { span: [start, end], .. }: &mut Clip| end <= start || !lengths.contains(&(*end - *start));
        summary.passed_over += clips.extract_if(.., is_unfit).count();
        summary.unanalyzed += usize::from(options.per == Unit::Shot && shots.is_empty());
        let record = records.made(Key::of(&row.id)).cloned();
        let folder = Fingerprint::of((&row.id, record.as_ref().map(Record::content))).to_string()[..16].to_owned();
        videos.push(PlannedVideo { id: row.id, split: row.split, record, folder, clips });
    }
    match options.per {
        Unit::Shot if summary.unanalyzed == videos.len() => Err(Error::invalid(
            folder,
            "has no video with shots; run `reelpack build --analyze` with its videos at hand",
        )),
        Unit::Cue if !has_any_cue => Err(Error::invalid(folder, "has no cues; give it captions, or use --per shot")),
        _ => Ok(videos),
    }
}

fn of_shots(shots: &[Shot], cues: &[Cue], fps: Option<f64>, options: &Options) -> Vec<Clip> {
    let clips_of = |shot: &Shot| {
        let clip = |&span: &[f64; 2]| Clip { span, text: text_within(span, cues), motion: Some(shot.motion) };
        Vec::from_iter(edges(shot, fps.unwrap_or(1e3), options).array_windows().map(clip))
    };
    shots.iter().flat_map(clips_of).collect()
}

/// Of the fewest equal parts that are short enough, each of whole frames. Where those would be too short, all but
/// the last are as long as they may be.
fn edges(&Shot { start, end, .. }: &Shot, fps: f64, options: &Options) -> Vec<f64> {
    if end - start <= options.max_seconds + SLACK {
        return vec![start, end];
    }
    // A picture may be held for longer than a clip may be.
    let fps = fps * (1.0 / (fps * options.max_seconds)).ceil();
    let frames = ((end - start) * fps - 0.05).ceil() as usize;
    let most = ((options.max_seconds * fps + SLACK) as usize).max(1);
    let parts = frames.div_ceil(most);
    let can_be_equal = (frames / parts) as f64 / fps >= options.min_seconds - SLACK;
    let first_frame = |part: usize| if can_be_equal { part * frames / parts } else { part * most };
    let last_start = start + first_frame(parts - 1) as f64 / fps;
    let starts = (0..parts).map(|part| start + first_frame(part) as f64 / fps);
    starts.chain([end.min(last_start + options.max_seconds)]).collect()
}

/// That of the cues which lie mostly within the span, or within which it mostly lies.
fn text_within([start, end]: [f64; 2], cues: &[Cue]) -> String {
    let belongs = |cue: &&Cue| {
        let shared = cue.end.min(end) - cue.start.max(start);
        shared > (cue.end - cue.start).min(end - start) / 2.0
            || (cue.start == cue.end && (start..end).contains(&cue.start))
    };
    Vec::from_iter(cues.iter().filter(belongs).map(|cue| &*cue.text)).join(" ")
}

fn of_cues(cues: Vec<Cue>, shots: &[Shot], duration: Option<f64>) -> Vec<Clip> {
    let video_end = shots.last().map(|shot| shot.end).or(duration).unwrap_or(f64::INFINITY);
    let clip = |Cue { start, end, text }| {
        let span = [start.max(0.0), f64::min(end, video_end)];
        let shot = shots.get(shots.partition_point(|shot| shot.end <= span[0].midpoint(span[1])));
        Clip { span, text, motion: shot.map(|shot| shot.motion) }
    };
    let mut clips: Vec<Clip> = cues.into_iter().filter(|cue| !cue.is_blank()).map(clip).collect();
    clips.sort_by(|a, b| a.span[0].total_cmp(&b.span[0]).then(a.span[1].total_cmp(&b.span[1])));
    clips
}

//! Moment retrieval as Lighthouse and Moment-DETR read it: `SPLIT.jsonl` with a line for each query,
//! `video_features/VID.npz` with a row for each 2 s, and `query_features/qidN.npz` with a row for each token.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use reelpack_dataset::npy::{Dtype, RowType};
use reelpack_dataset::store::Settings;
use reelpack_dataset::{Cue, Cursor, IoContext, NewFile, Rows, Video};
use serde::Serialize;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::format::{Format, Options, Videos};
use crate::progress::note;
use crate::text::{Matcher, TextTower};
use crate::{Result, storage};

const ROW_SECONDS: f64 = 2.0;
const VIDEO_FOLDER: &str = "video_features";
const QUERY_FOLDER: &str = "query_features";
/// Videos, and queries, whose files are written side by side.
const BATCH: usize = 128;
const BATCH_BYTES: u64 = 16 << 20;

pub struct Lighthouse;

impl Format for Lighthouse {
    fn name(&self) -> &'static str {
        "lighthouse"
    }

    fn description(&self) -> &'static str {
        "Queries as SPLIT.jsonl, with features of videos and queries as .npz, for Lighthouse and Moment-DETR"
    }

    fn write(&self, splits: &[Videos], folder: &Path, options: &Options) -> Result<Vec<PathBuf>> {
        splits.iter().try_for_each(|videos| videos.dataset.float_width().map(drop))?;
        let rate = splits[0].dataset.rows_per_second();
        if rate * ROW_SECONDS != 1.0 {
            note(format_args!("note: the dataset has {rate} rows a second; each 2 s get the mean of theirs"));
        }
        let tower = open_tower(&splits[0], options)?;
        let mut writer = Writer { folder, tower: tower.as_ref(), queries: 0 };
        let lists: Vec<PathBuf> = splits.iter().map(|videos| writer.write_split(videos)).collect::<Result<_>>()?;

        let mut files = vec![folder.join(VIDEO_FOLDER)];
        files.extend((tower.is_some() && writer.queries > 0).then(|| folder.join(QUERY_FOLDER)));
        files.extend(lists);
        Ok(files)
    }
}

fn open_tower(videos: &Videos, options: &Options) -> Result<Option<TextTower>> {
    if !videos.dataset.catalogue().has_text() {
        note("note: the dataset has no captions, so there are no queries");
        return Ok(None);
    }
    if !options.query_features {
        return Ok(None);
    }
    let made = Settings::find(videos.export.folder)?;
    let is_known = made.is_some() || options.text.model.is_some() || options.text.weights.is_some();
    if !is_known || options.text.model_for(videos.export.folder, made.as_ref())?.card().text.is_none() {
        note(format_args!("note: these features have no text tower, so {QUERY_FOLDER} is not written"));
        return Ok(None);
    }
    let with_remedy = |cause| format!("{cause}\nTo export without the queries' features, give --query-features=0.");
    let matcher =
        Matcher::open(videos.export.folder, &options.text).map_err(|error| error.reword_unavailable(with_remedy))?;
    Ok(Some(matcher.tower))
}

#[derive(Serialize)]
struct Query<'a> {
    qid: usize,
    query: String,
    vid: &'a str,
    duration: f64,
    relevant_windows: Vec<[f64; 2]>,
}

struct Writer<'a> {
    folder: &'a Path,
    tower: Option<&'a TextTower>,
    /// So far, in all splits.
    queries: usize,
}

impl Writer<'_> {
    fn write_split(&mut self, videos: &Videos) -> Result<PathBuf> {
        let path = self.folder.join(format!("{}.jsonl", videos.dataset.split()));
        let mut list = NewFile::create(&path)?;
        let rate = videos.dataset.rows_per_second();
        let duration_column = videos.columns()?.iter().position(|column| column.name == "duration");
        let mut cursor = Cursor::default();
        for batch in videos.parts(BATCH_BYTES).iter().flat_map(|part| part.batches(BATCH)) {
            let mut taken = Vec::new();
            let mut queries = Vec::new();
            batch.for_each(|video| {
                let description = videos.describe(video.id, &mut cursor)?;
                let by_rows = video.features.len as f64 / rate;
                let stated = duration_column.and_then(|place| description.values[place].as_f64());
                let duration = stated.map_or(by_rows, |stated| stated.min(by_rows));
                queries.extend(self.queries_of(video.id, duration, description.cues.unwrap_or_default()));
                taken.push(video);
                Ok(())
            })?;
            storage::patiently(|| taken.par_iter().try_for_each(|&video| self.write_video(video, videos)))?;
            for queries in queries.chunks(BATCH) {
                self.write_queries(queries, videos)?;
            }
            for query in &queries {
                list.append((serde_json::to_string(query).expect("plain data") + "\n").as_bytes())?;
            }
        }
        list.commit()?;
        Ok(path)
    }

    /// Cues of the same text are one query, with several windows.
    fn queries_of<'a>(&mut self, vid: &'a str, duration: f64, cues: Vec<Cue>) -> Vec<Query<'a>> {
        let mut queries: Vec<Query> = Vec::new();
        let mut places = HashMap::new();
        for Cue { start, end, text } in cues.into_iter().filter(|cue| cue.start < duration) {
            let place = *places.entry(text).or_insert_with_key(|text: &String| {
                let qid = self.queries + queries.len();
                queries.push(Query { qid, query: text.clone(), vid, duration, relevant_windows: Vec::new() });
                queries.len() - 1
            });
            queries[place].relevant_windows.push([start, end.min(duration)]);
        }
        self.queries += queries.len();
        queries
    }

    fn write_video(&self, video: Video, videos: &Videos) -> Result<()> {
        let path = self.folder.join(VIDEO_FOLDER).join(format!("{}.npz", video.id));
        let rows = resampled(video.features, videos.dataset.rows_per_second() * ROW_SECONDS);
        write_npz(&path, "features", video.features.row_type.shape[0], rows)?;
        videos.hand_over(&path)
    }

    fn write_queries(&self, queries: &[Query], videos: &Videos) -> Result<()> {
        let Some(tower) = self.tower else { return Ok(()) };
        let features = tower.embed_tokens(&Vec::from_iter(queries.iter().map(|query| &*query.query)))?;
        let write = |(query, tokens): (&Query, Vec<Vec<f32>>)| {
            let path = self.folder.join(QUERY_FOLDER).join(format!("qid{}.npz", query.qid));
            write_npz(&path, "last_hidden_state", tokens[0].len(), tokens.into_iter())?;
            videos.hand_over(&path)
        };
        storage::patiently(|| queries.par_iter().zip(features).try_for_each(write))
    }
}

/// A row for each `step` rows: the mean of those that start in it, or else the one that goes on through it.
fn resampled(rows: Rows, step: f64) -> impl ExactSizeIterator<Item = Vec<f32>> {
    // Rates such as 0.1 are not exact.
    let up = |number: f64| (number - 1e-9).ceil() as usize;
    (0..up(rows.len as f64 / step)).map(move |number| {
        let end = up((number + 1) as f64 * step).min(rows.len);
        let start = up(number as f64 * step).min(end - 1);
        let mut mean = vec![0.0; rows.row_type.shape[0]];
        let mut row = mean.clone();
        for at in start..end {
            rows.row_type.dtype.widen(rows.slice(at..at + 1).bytes, &mut row);
            mean.iter_mut().zip(&row).for_each(|(mean, value)| *mean += value / (end - start) as f32);
        }
        mean
    })
}

/// As `numpy.savez` would write one array of f32.
fn write_npz(path: &Path, name: &str, width: usize, rows: impl ExactSizeIterator<Item = Vec<f32>>) -> Result<()> {
    let row_type = RowType::new(Dtype::F32, &[width]);
    let mut file = NewFile::create(path)?;
    let write = || -> io::Result<()> {
        let is_large = row_type.bytes() * rows.len() as u64 > u64::from(u32::MAX / 2);
        let options = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored).large_file(is_large);
        let mut archive = ZipWriter::new_stream(&mut file);
        archive.start_file(format!("{name}.npy"), options)?;
        archive.write_all(&row_type.header(rows.len()))?;
        for row in rows {
            archive.write_all(bytemuck::cast_slice(&row))?;
        }
        archive.finish()?;
        Ok(())
    };
    write().or_cannot("write", path)?;
    file.commit()?;
    Ok(())
}

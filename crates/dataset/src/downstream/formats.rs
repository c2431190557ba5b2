//! Reads each kind of annotation file. A score over part of a set would mislead, so any fault is an error.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Clip;
use crate::id::problem as id_problem;
use crate::table::{Columns, Header, Quoting, reader};
use crate::{Error, Result, read_text};

fn json<T: DeserializeOwned>(path: &Path, what: &str) -> Result<T> {
    serde_json::from_str(&read_text(path)?)
        .map_err(|error| Error::invalid(path, format!("is not {what} ({error}); download it again")))
}

fn clip(video: &str, span: Option<[f64; 2]>, text: Option<&str>) -> Result<Clip, String> {
    match (id_problem(video), span, text.map(str::trim)) {
        (Some(problem), ..) => Err(format!("the video id {video:?} {problem}; correct it")),
        _ if video.starts_with("#NAME?") => Err("a spreadsheet took the id for a formula; fill it in as text".into()),
        (_, Some([start, end]), _) if start < 0.0 || end < start => {
            Err(format!("a clip of {video:?} runs from {start} to {end} s; correct it"))
        }
        (.., Some("")) => Err(format!("a clip of {video:?} has no text; give one")),
        (.., text) => Ok(Clip { video: video.to_owned(), span, texts: text.into_iter().map(Into::into).collect() }),
    }
}

/// The segments of one subset, by video id and then in their own order.
pub fn youcook2(path: &Path, subset: &str) -> Result<Vec<Clip>> {
    #[derive(Deserialize)]
    struct File {
        database: BTreeMap<String, Video>,
    }
    #[derive(Deserialize)]
    struct Video {
        subset: String,
        #[serde(default)]
        annotations: Vec<Segment>,
    }
    #[derive(Deserialize)]
    struct Segment {
        segment: [f64; 2],
        sentence: String,
    }
    let file: File = json(path, "YouCook2's annotation file")?;
    let is_in = |video: &Video, subset| video.subset.trim().eq_ignore_ascii_case(subset);
    let is_known = |video| ["training", "validation", "testing"].iter().any(|subset| is_in(video, subset));
    if let Some((id, Video { subset, .. })) = file.database.iter().find(|(_, video)| !is_known(video)) {
        return Err(Error::invalid(path, format!("the subset of {id:?} is {subset:?}; give training or validation")));
    }
    let videos = file.database.iter().filter(|(_, video)| is_in(video, subset));
    let clips = videos.flat_map(|(id, video)| {
        video.annotations.iter().map(|Segment { segment, sentence }| clip(id, Some(*segment), Some(sentence)))
    });
    clips.collect::<Result<_, _>>().map_err(|problem| Error::invalid(path, problem))
}

/// A table with a column of video ids, and perhaps with times and texts. Rows for the same stretch of
/// the same video are one clip with several texts.
pub fn table(path: &Path, needs_text: bool) -> Result<Vec<Clip>> {
    let text = read_text(path)?.replace("\r\n", "\n").replace('\r', "\n");
    let is_enough = |header: &Header| {
        let Columns { id, start, end, text } = header.columns;
        id.is_some() && start.is_some() == end.is_some() && (text.is_some() || !needs_text)
    };
    let header = Header::find(text.as_bytes(), is_enough).ok_or_else(|| {
        let columns = if needs_text {
            "columns video_id and sentence (and start and end, or neither)"
        } else {
            "column video_id"
        };
        Error::invalid(path, format!("has no row that names the {columns}; add one at the top"))
    })?;
    let (mut clips, mut places) = (Vec::<Clip>::new(), HashMap::new());
    let body = &text.as_bytes()[header.end..];
    for row in
        reader(body, header.delimiter, Quoting::On).records().flatten().filter(|row| !row.as_slice().trim().is_empty())
    {
        let Columns { id, start, end, text } = header.columns;
        let [id, start, end, text] =
            [id, start, end, text].map(|place| Some(row.get(place?).unwrap_or_default().trim()));
        let read = || {
            if row.iter().skip(header.width()).any(|extra| !extra.trim().is_empty()) {
                return Err(
                    "it has more cells than the header; put quotes around a text with the separator in it".into()
                );
            }
            if text.is_some_and(|text| {
                text.lines().skip(1).any(|line| line.split(header.delimiter as char).count() >= header.width())
            }) {
                return Err("a quote is not closed, and takes in the rows after it; close or double it".into());
            }
            let span = start.zip(end).map(|(start, end)| Ok::<_, String>([header.time(start)?, header.time(end)?]));
            clip(id.unwrap_or_default(), span.transpose()?, text)
        };
        let clip = read().map_err(|problem| {
            let (before, from) = body.split_at(row.position().map_or(0, |position| position.byte() as usize));
            let breaks =
                before.iter().chain(from.iter().take_while(|&&byte| byte == b'\n')).filter(|&&byte| byte == b'\n');
            Error::invalid(path, format!("line {}: {problem}", header.line + 1 + breaks.count() as u64))
        })?;
        let key = (clip.video.clone(), clip.span.map(|span| span.map(f64::to_bits)));
        match *places.entry(key).or_insert(clips.len()) {
            place if place < clips.len() => clips[place].texts.extend(clip.texts),
            _ => clips.push(clip),
        }
    }
    if clips.is_empty() {
        return Err(Error::invalid(path, "has no row below its header; download it again"));
    }
    Ok(clips)
}

/// What is needed of `MSRVTT_data.json` and the like.
#[derive(Default, Serialize, Deserialize)]
pub struct Msrvtt {
    #[serde(default)]
    videos: Vec<MsrvttVideo>,
    sentences: Vec<Sentence>,
}

#[derive(Serialize, Deserialize)]
struct MsrvttVideo {
    video_id: String,
    #[serde(default)]
    split: String,
}

#[derive(Serialize, Deserialize)]
struct Sentence {
    video_id: String,
    caption: String,
}

impl Msrvtt {
    /// A video that several files have keeps the captions of the first.
    pub fn read<'a>(paths: impl Iterator<Item = &'a Path>) -> Result<Self> {
        let mut all = Self::default();
        for path in paths {
            let Self { videos, sentences } = json(path, "a file of MSR-VTT's captions")?;
            let mut checks = videos.iter().map(|video| clip(&video.video_id, None, None));
            checks.try_for_each(|check| check.map(drop)).map_err(|problem| Error::invalid(path, problem))?;
            let known: HashSet<_> = all.sentences.iter().map(|sentence| sentence.video_id.clone()).collect();
            all.videos.extend(videos.into_iter().filter(|video| !known.contains(&video.video_id)));
            all.sentences.extend(sentences.into_iter().filter(|sentence| !known.contains(&sentence.video_id)));
        }
        Ok(all)
    }

    /// The test videos, or all the others.
    pub(super) fn videos(self, of_test: bool) -> Vec<String> {
        let wanted = |video: &MsrvttVideo| !video.split.is_empty() && (video.split == "test") == of_test;
        self.videos.into_iter().filter(wanted).map(|video| video.video_id).collect()
    }

    pub(super) fn captions(self) -> HashMap<String, Vec<String>> {
        let mut captions = HashMap::<_, Vec<_>>::new();
        for Sentence { video_id, caption } in self.sentences {
            captions.entry(video_id).or_default().push(caption);
        }
        captions
    }
}

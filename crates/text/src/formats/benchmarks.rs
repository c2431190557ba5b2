//! The annotation files that are no tables. Those of QVHighlights, DiDeMo and VATEX are: see [`super::table`].

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use jiter::JsonValue;
use reelpack_dataset::table::seconds;
use reelpack_runtime::{Error, Result};

use super::json::{self, as_list, as_seconds, as_text, field, text_in};
use super::parsed::{Parsed, Sink};
use crate::rows::input::lines;
use crate::rows::json::{Entries, Entry};
use crate::rows::json_lines;
use crate::track::{Cue, Kind, Subset};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Benchmark {
    /// `{"ID": {"timestamps": [[start, end], ...], "sentences": [...]}}`.
    ActivityNet,
    /// `ID start end##sentence`.
    Charades,
    /// `{"videos": [{"video_id", "split"}], "sentences": [{"video_id", "caption"}]}`.
    Msrvtt,
    /// `{"database": {"ID": {"subset", "annotations": [{"segment", "sentence"}]}}}`.
    YouCook2,
    /// `{"ID": "caption"}` or `{"ID": ["caption", ...]}`, as MSVD's are passed around.
    CaptionsById,
}

impl Benchmark {
    /// By one entry of a file's outer object. It is never [`Self::CaptionsById`], which any JSON may look like.
    pub fn of_entry(entry: &Entry) -> Option<Self> {
        let has = |key: &str| memchr::memmem::find(&entry.json, format!("\"{key}\"").as_bytes()).is_some();
        match (entry.id.to_lowercase().as_str(), entry.json.first()?) {
            ("database", b'{') if has("sentence") || has("recipe_type") => Some(Self::YouCook2),
            ("sentences", b'[') if has("video_id") && has("caption") => Some(Self::Msrvtt),
            (_, b'{') if has("timestamps") && has("sentences") => Some(Self::ActivityNet),
            _ => None,
        }
    }

    pub fn is_caption_by_id(entry: &Entry) -> bool {
        let is_text = |value: &JsonValue| matches!(value, JsonValue::Str(_));
        json::parse(&entry.json)
            .is_ok_and(|value| is_text(&value) || as_list(&value).is_some_and(|all| all.iter().all(is_text)))
    }

    /// Whether the start of a text file is that of Charades-STA.
    pub fn is_charades(start: &str) -> bool {
        lines(start).take(16).any(|line| charades_line(line).is_some_and(|(_, cue)| cue.is_some()))
    }

    pub fn read(self, path: &Path, sink: &mut dyn Sink) -> Result<()> {
        let mut rows = Rows { sink, subset: subset_in_name(path) };
        if self == Self::Charades {
            return json_lines::for_each(path, "query", |number, line| rows.charades(number, line));
        }
        let mut entries = Entries::open(path)?;
        while let Some(Entry { id, line, json }) = entries.next()? {
            let place = format!("line {}", line.unwrap_or_default());
            let value = json::parse(&json).map_err(|cause| Error::invalid(path, format!("after {place}: {cause}")))?;
            match (self, id.to_lowercase().as_str()) {
                (Self::ActivityNet, _) => rows.activity_net(&id, &value)?,
                (Self::CaptionsById, _) => rows.captions_by_id(&id, &value)?,
                (Self::Msrvtt, "videos") => rows.msrvtt_videos(&value)?,
                (Self::Msrvtt, "sentences") => rows.msrvtt_sentences(&value)?,
                (Self::YouCook2, "database") => rows.youcook2(&value)?,
                _ => {}
            }
        }
        Ok(())
    }
}

/// That of `val_1.json` or `charades_sta_test.txt`. A name with two, as `train_val.json`, gives none.
pub fn subset_in_name(path: &Path) -> Option<Subset> {
    let stem = path.file_stem()?.to_string_lossy();
    let mut subsets = stem.split(|c: char| !c.is_alphabetic()).filter_map(Subset::named);
    let first = subsets.next()?;
    subsets.all(|other| other == first).then_some(first)
}

struct Rows<'a> {
    sink: &'a mut dyn Sink,
    /// For the videos that name none of their own.
    subset: Option<Subset>,
}

impl Rows<'_> {
    fn video(&mut self, name: &str, own_subset: Option<Subset>) -> Result<&mut Parsed> {
        let parsed = self.sink.video(name.trim())?;
        parsed.clues.wording = Kind::Written.into();
        parsed.subset = parsed.subset.max(own_subset.or(self.subset));
        Ok(parsed)
    }

    fn charades(&mut self, number: u64, line: &[u8]) -> Result<()> {
        let broken = || format!("line {number}: it should be as in `ID 1.0 3.5##a sentence`, in UTF-8; mend it");
        let (video, cue) = str::from_utf8(line).ok().and_then(charades_line).unwrap_or_default();
        self.video(video, None)?.add(cue.ok_or_else(broken));
        Ok(())
    }

    fn activity_net(&mut self, id: &str, video: &JsonValue) -> Result<()> {
        let list = |name| field(video, name).and_then(as_list).unwrap_or_default();
        let windows = list("timestamps");
        let sentences = list("sentences");
        let parsed = self.video(id, None)?;
        if windows.len() != sentences.len() {
            let counts = format!("it has {} timestamps and {} sentences", windows.len(), sentences.len());
            parsed.problems.push(format!("{counts}; make the lists equally long"));
            return Ok(());
        }
        for (number, (window, sentence)) in (1..).zip(windows.iter().zip(sentences)) {
            parsed.add(cue(Some(window), as_text(sentence), format_args!("sentence {number}")));
        }
        Ok(())
    }

    fn captions_by_id(&mut self, id: &str, captions: &JsonValue) -> Result<()> {
        let parsed = self.video(id, None)?;
        for caption in as_list(captions).unwrap_or(std::slice::from_ref(captions)) {
            parsed.add(match caption {
                JsonValue::Array(_) | JsonValue::Object(_) => Err("a caption is not a text; give one".into()),
                text => Ok(Cue::untimed(as_text(text))),
            });
        }
        Ok(())
    }

    /// Their times point into the videos that the clips were cut from.
    fn msrvtt_videos(&mut self, videos: &JsonValue) -> Result<()> {
        for video in as_list(videos).unwrap_or_default() {
            self.video(&text_in(video, "video_id"), Subset::named(&text_in(video, "split")))?;
        }
        Ok(())
    }

    fn msrvtt_sentences(&mut self, sentences: &JsonValue) -> Result<()> {
        for (number, sentence) in (1..).zip(as_list(sentences).unwrap_or_default()) {
            let id = text_in(sentence, "video_id");
            let caption = field(sentence, "caption").filter(|_| !id.trim().is_empty());
            let cue = caption.map(|caption| Cue::untimed(as_text(caption)));
            let parsed = self.sink.video(id.trim())?;
            parsed.clues.wording = Kind::Written.into();
            parsed.add(cue.ok_or_else(|| format!("sentence {number} lacks its video_id or its caption; give both")));
        }
        Ok(())
    }

    fn youcook2(&mut self, database: &JsonValue) -> Result<()> {
        let JsonValue::Object(videos) = database else { return Ok(()) };
        for (id, video) in videos.iter() {
            let parsed = self.video(id, Subset::named(&text_in(video, "subset")))?;
            for (number, step) in (1..).zip(field(video, "annotations").and_then(as_list).unwrap_or_default()) {
                parsed.add(cue(field(step, "segment"), text_in(step, "sentence"), format_args!("segment {number}")));
            }
        }
        Ok(())
    }
}

/// The line's video, and its cue unless the times are broken.
fn charades_line(line: &str) -> Option<(&str, Option<Cue>)> {
    let (head, text) = line.trim_start_matches('\u{feff}').split_once("##")?;
    let [video, start, end] = head.split_whitespace().collect::<Vec<_>>().try_into().ok()?;
    Some((video, seconds(start).zip(seconds(end)).map(|(start, end)| Cue { start, end, text: text.into() })))
}

fn cue(window: Option<&JsonValue>, text: String, place: impl Display) -> Result<Cue, String> {
    let times = || match as_list(window?)? {
        [start, end] => Some(as_seconds(start)?..as_seconds(end)?),
        _ => None,
    };
    let Range { start, end } = times().ok_or_else(|| format!("{place} has no start and end; give them in seconds"))?;
    Ok(Cue { start, end, text })
}

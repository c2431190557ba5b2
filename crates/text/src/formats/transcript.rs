//! One video's JSON: what speech recognisers write, YouTube's json3, and youtube-transcript-api's list.

use std::ops::Range;

use jiter::JsonValue;

use super::json::{self, as_list, as_seconds, field, text_in};
use super::parsed::Parsed;
use super::table::ObjectRows;
use crate::options::Options;
use crate::track::{Cue, Kind};

/// Whisper's, Hugging Face's pipeline's and youtube-transcript-api's, whose items are the rows of a table.
const SEGMENT_LISTS: [&str; 3] = ["segments", "chunks", "snippets"];
const WHISPER_CPP_LIST: &str = "transcription";
const JSON3_LIST: &str = "events";

/// Whether this entry of a file's outer object holds a transcript's cues.
pub fn is_cue_list(key: &str, value: &[u8]) -> bool {
    let mut names = SEGMENT_LISTS.iter().chain(&[WHISPER_CPP_LIST, JSON3_LIST]);
    value.starts_with(b"[") && names.any(|name| key.eq_ignore_ascii_case(name))
}

pub fn parse(text: &str, options: &Options) -> Result<Parsed, String> {
    let root = json::parse(text.as_bytes())?;
    let list = |name| field(&root, name).and_then(as_list);
    if let Some(segments) = SEGMENT_LISTS.into_iter().find_map(list) {
        Ok(of_segments(segments, Parsed::of_kind(Kind::Speech), options))
    } else if let Some(segments) = list(WHISPER_CPP_LIST) {
        Ok(of_whisper_cpp(segments))
    } else if let Some(events) = list(JSON3_LIST) {
        Ok(of_json3(events))
    } else if let Some(items) = as_list(&root) {
        // youtube-transcript-api's command line puts a video's list into another.
        let segments = if let [JsonValue::Array(inner)] = items { inner } else { items };
        Ok(of_segments(segments, Parsed::default(), options))
    } else {
        Err("has neither Whisper's `segments` nor json3's `events`; download or make it again".into())
    }
}

fn of_segments(segments: &[JsonValue], mut parsed: Parsed, options: &Options) -> Parsed {
    let mut rows = ObjectRows::of_one_video(options);
    for (number, segment) in (1..).zip(segments) {
        rows.read(segment, &format_args!("segment {number}"), &mut parsed).expect("one video's sink cannot fail");
    }
    parsed
}

fn of_whisper_cpp(segments: &[JsonValue]) -> Parsed {
    let mut parsed = Parsed::of_kind(Kind::Speech);
    for (number, segment) in (1..).zip(segments) {
        let times = |name| {
            let times = field(segment, name)?;
            Some(as_seconds(field(times, "from")?)?..as_seconds(field(times, "to")?)?)
        };
        let seconds = times("offsets").map(|ms| ms.start / 1e3..ms.end / 1e3).or_else(|| times("timestamps"));
        let cue = seconds.map(|Range { start, end }| Cue { start, end, text: text_in(segment, "text") });
        parsed.add(cue.ok_or_else(|| untimed("segment", number)));
    }
    parsed
}

fn of_json3(events: &[JsonValue]) -> Parsed {
    let mut parsed = Parsed::of_kind(Kind::Speech);
    parsed.clues.lingers = true;
    for (number, event) in (1..).zip(events) {
        let Some(pieces) = field(event, "segs").and_then(as_list) else { continue };
        let text: String = pieces.iter().map(|piece| text_in(piece, "utf8")).collect();
        // Events that are only a line break make the display roll; the texts themselves do not repeat.
        if text.trim().is_empty() {
            continue;
        }
        let start_ms = field(event, "tStartMs").and_then(as_seconds);
        let duration_ms = field(event, "dDurationMs").and_then(as_seconds).unwrap_or(0.0);
        let cue = start_ms.map(|start_ms| Cue { start: start_ms / 1e3, end: (start_ms + duration_ms) / 1e3, text });
        parsed.add(cue.ok_or_else(|| untimed("event", number)));
    }
    parsed
}

fn untimed(noun: &str, number: usize) -> String {
    format!("{noun} {number} has no start and end; give them as numbers")
}

//! One video's JSON: Whisper's and WhisperX's `segments`, or the `events` of YouTube's json3.

use jiter::JsonValue;

use super::json::{as_seconds, as_text, field};
use super::parsed::Parsed;
use crate::track::Cue;

const SEGMENTS: &str = "segments";
const EVENTS: &str = "events";

/// Whether this entry of a file's outer object holds a transcript's cues.
pub fn is_cue_list(key: &str, value: &[u8]) -> bool {
    value.starts_with(b"[") && [SEGMENTS, EVENTS].iter().any(|name| key.eq_ignore_ascii_case(name))
}

pub fn parse(text: &str) -> Result<Parsed, String> {
    let root = JsonValue::parse(text.as_bytes(), true)
        .map_err(|error| format!("{}; download or make it again", error.description(text.as_bytes())))?;
    if let Some(JsonValue::Array(segments)) = field(&root, SEGMENTS) {
        Ok(of_whisper(segments))
    } else if let Some(JsonValue::Array(events)) = field(&root, EVENTS) {
        Ok(of_json3(events))
    } else {
        Err("has neither Whisper's `segments` nor json3's `events`; download or make it again".into())
    }
}

fn of_whisper(segments: &[JsonValue]) -> Parsed {
    let mut parsed = Parsed::default();
    for (number, segment) in (1..).zip(segments) {
        let start = field(segment, "start").and_then(as_seconds);
        let end = field(segment, "end").and_then(as_seconds);
        let text = field(segment, "text").map(as_text).unwrap_or_default();
        let cue = start.zip(end).map(|(start, end)| Cue { start, end, text });
        parsed.add(cue.ok_or_else(|| untimed("segment", number)));
    }
    parsed
}

fn of_json3(events: &[JsonValue]) -> Parsed {
    let mut parsed = Parsed::default();
    for (number, event) in (1..).zip(events) {
        let Some(JsonValue::Array(pieces)) = field(event, "segs") else { continue };
        let text: String = pieces.iter().filter_map(|piece| field(piece, "utf8")).map(as_text).collect();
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

//! One video's JSON: Whisper's and WhisperX's `segments`, or the `events` of YouTube's json3.

use jiter::JsonValue;

use super::Parsed;
use super::table::{as_seconds, as_text, field};
use crate::captions::Cue;

pub fn parse(text: &str) -> Result<Parsed, String> {
    let root = JsonValue::parse(text.as_bytes(), true)
        .map_err(|error| format!("{}; download or make it again", error.description(text.as_bytes())))?;
    let mut parsed = Parsed::default();
    let mut add = |kind: &str, index: usize, times: Option<(f64, f64)>, text: String| match times {
        Some((start, end)) => parsed.cues.push(Cue { start, end, text }),
        None => parsed.problems.push(format!("{kind} {} has no start and end; give them as numbers", index + 1)),
    };
    if let Some(JsonValue::Array(segments)) = field(&root, "segments") {
        for (index, segment) in segments.iter().enumerate() {
            let [start, end] = ["start", "end"].map(|name| field(segment, name).and_then(as_seconds));
            add("segment", index, start.zip(end), field(segment, "text").map(as_text).unwrap_or_default());
        }
    } else if let Some(JsonValue::Array(events)) = field(&root, "events") {
        for (index, event) in events.iter().enumerate() {
            let Some(JsonValue::Array(pieces)) = field(event, "segs") else { continue };
            let text: String = pieces.iter().filter_map(|piece| field(piece, "utf8")).map(as_text).collect();
            let [start, duration] = ["tStartMs", "dDurationMs"].map(|name| field(event, name).and_then(as_seconds));
            // Events that are only a line break make the display roll; the texts themselves do not repeat.
            if !text.trim().is_empty() {
                add("event", index, start.map(|start| (start / 1e3, (start + duration.unwrap_or(0.0)) / 1e3)), text);
            }
        }
    } else {
        return Err("has neither Whisper's `segments` nor json3's `events`; download or make it again".into());
    }
    Ok(parsed)
}

//! The captions in a WebDataset sample's `KEY.json`.

use jiter::JsonValue;

use super::parsed::Parsed;
use crate::track::{Cue, Kind};

/// The fields that may hold a caption, or a list of them. The first that does is read.
pub const FIELDS: [&str; 4] = ["caption", "captions", "text", "txt"];

pub fn parse(json: &str) -> Result<Parsed, String> {
    let Ok(JsonValue::Object(fields)) = JsonValue::parse(json.as_bytes(), true) else {
        return Err("is not a JSON object; write it again".into());
    };
    let cues_in = |name: &str| {
        let values = match fields.iter().find(|(key, _)| key == name).map(|(_, value)| value)? {
            JsonValue::Array(items) => &items[..],
            single => std::slice::from_ref(single),
        };
        let cue = |value: &JsonValue| match value {
            JsonValue::Str(text) if !text.trim().is_empty() => Some(Cue::untimed(text.to_string())),
            _ => None,
        };
        Some(values.iter().filter_map(cue).collect::<Vec<_>>()).filter(|cues| !cues.is_empty())
    };
    let cues = FIELDS.into_iter().find_map(cues_in).ok_or("has no caption; add one, or remove the file")?;
    Ok(Parsed { cues, ..Parsed::of_kind(Kind::Written) })
}

//! Takes JSON values for times and texts, whichever type they were saved with.

use jiter::JsonValue;
use reelpack_dataset::table::{seconds, storable};

pub fn parse(json: &[u8]) -> Result<JsonValue<'_>, String> {
    JsonValue::parse(json, true).map_err(|error| format!("{}; download or make it again", error.description(json)))
}

/// In any letter case.
pub fn field<'a>(value: &'a JsonValue<'a>, name: &str) -> Option<&'a JsonValue<'a>> {
    let JsonValue::Object(object) = value else { return None };
    object.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

pub fn as_list<'a>(value: &'a JsonValue<'a>) -> Option<&'a [JsonValue<'a>]> {
    match value {
        JsonValue::Array(items) => Some(items),
        _ => None,
    }
}

pub fn as_seconds(value: &JsonValue) -> Option<f64> {
    match value {
        JsonValue::Int(seconds) => Some(*seconds as f64),
        JsonValue::Float(seconds) => storable(*seconds),
        JsonValue::Str(time) => seconds(time),
        _ => None,
    }
}

/// Empty for `null` and Python's `NaN`.
pub fn as_text(value: &JsonValue) -> String {
    match value {
        JsonValue::Str(text) => text.to_string(),
        JsonValue::Int(number) => number.to_string(),
        JsonValue::Float(number) if number.is_finite() => number.to_string(),
        JsonValue::Bool(word) => word.to_string(),
        _ => String::new(),
    }
}

/// Empty if there is no such field.
pub fn text_in(value: &JsonValue, name: &str) -> String {
    field(value, name).map(as_text).unwrap_or_default()
}

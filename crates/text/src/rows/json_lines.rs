//! The lines of a JSON Lines file, each with its number.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use jiter::{JsonObject, JsonValue};
use reelpack_runtime::{Error, IoContext, Result};
use serde_json::Value;

use super::input::{MAX_RECORD_BYTES, open_text};

pub const EXTENSIONS: &[&str] = &["jsonl", "ndjson"];

/// Passes over empty lines. `noun` is what a line should hold, such as "cue".
pub fn for_each(path: &Path, noun: &str, mut take: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
    let mut reader = BufReader::with_capacity(1 << 20, open_text(path)?);
    let mut line = Vec::new();
    let mut number = 0;
    loop {
        number += 1;
        line.clear();
        let mut bounded = reader.by_ref().take(MAX_RECORD_BYTES as u64);
        match bounded.read_until(b'\n', &mut line).or_cannot("read", path)? {
            0 => return Ok(()),
            MAX_RECORD_BYTES => {
                let problem = format!("line {number} is over the limit of 64 MB; give one {noun} a line");
                return Err(Error::invalid(path, problem));
            }
            _ => {}
        }
        // Some spreadsheets on macOS end lines with CR alone.
        let mut rest = line.trim_ascii_end();
        while !rest.is_empty() {
            let (first, later) = rest.split_at(memchr::memchr(b'\r', rest).unwrap_or(rest.len()));
            if !first.trim_ascii().is_empty() {
                take(number, first)?;
            }
            number += u64::from(!later.is_empty());
            rest = later.get(1..).unwrap_or_default();
        }
    }
}

pub fn parse_object(line: &[u8]) -> Result<JsonObject<'_>, String> {
    match JsonValue::parse(line, true) {
        Ok(JsonValue::Object(object)) => Ok(object),
        Ok(_) => Err("not an object".into()),
        Err(error) => Err(error.error_type.to_string()),
    }
}

/// Python's `NaN` becomes null.
pub fn to_value(value: &JsonValue) -> Value {
    match value {
        JsonValue::Null => Value::Null,
        JsonValue::Bool(value) => (*value).into(),
        JsonValue::Int(number) => (*number).into(),
        JsonValue::Float(number) => (*number).into(),
        JsonValue::Str(text) => text.as_ref().into(),
        JsonValue::Array(items) => items.iter().map(to_value).collect(),
        JsonValue::Object(entries) => entries.iter().map(|(name, value)| (name.as_ref(), to_value(value))).collect(),
    }
}

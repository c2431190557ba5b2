//! JSON Lines with a cue on each line.

use std::path::Path;

use jiter::JsonObject;
use reelpack_dataset::table::Columns;
use reelpack_runtime::Result;

use super::cue_row::{RowSink, TypedRow};
use super::json::{as_seconds, as_text};
use crate::rows::input::start_of;
use crate::rows::json_lines::{self, parse_object};

/// Bytes in which [`has_cues`] looks for one.
const REACH: usize = 64 << 10;

/// Whether any of the first lines is a cue, as opposed to a log's or some other list's.
pub fn has_cues(path: &Path) -> Result<bool> {
    let start = start_of(path, REACH)?;
    let mut objects = start.split(|&byte| byte == b'\n').filter_map(|line| parse_object(line).ok());
    Ok(objects.any(|object| Columns::among(keys(&object)).has_cue()))
}

pub fn rows(path: &Path, take: &mut RowSink) -> Result<()> {
    // Most lines have the keys of the line before, so the columns are seldom looked for.
    let mut names = Vec::<String>::new();
    let mut columns = Columns::default();
    json_lines::for_each(path, "cue", |number, line| {
        let object = match parse_object(line) {
            Ok(object) => object,
            Err(cause) => {
                let remedy = "each line should be a JSON object with video_id, start, end and text";
                return take("", Err(format!("line {number}: {cause}; {remedy}")));
            }
        };
        if !keys(&object).eq(&names) {
            names = keys(&object).map(Into::into).collect();
            columns = Columns::among(keys(&object));
        }
        let value = |place: Option<usize>| object.get(place?).map(|(_, value)| value);
        let id = value(columns.id).map(as_text).unwrap_or_default();
        let id = id.trim();
        let start = value(columns.start).and_then(as_seconds);
        let end = value(columns.end).and_then(as_seconds);
        let cue = match value(columns.text) {
            Some(text) => TypedRow { id, start, end, text: as_text(text) }.into_cue(),
            None => Err("there is no text; give one"),
        };
        take(id, cue.map_err(|problem| format!("line {number}: {problem}")))
    })
}

fn keys<'a>(object: &'a JsonObject) -> impl Iterator<Item = &'a str> {
    object.iter().map(|(name, _)| &**name)
}

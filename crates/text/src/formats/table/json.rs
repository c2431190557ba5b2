//! Rows that are JSON objects: the lines of JSON Lines, or the items of a list.

use std::fmt::Display;
use std::path::Path;

use jiter::{JsonObject, JsonValue};
use reelpack_runtime::Result;

use super::layout::{Layout, Scope, Unfit};
use super::row::Row;
use crate::formats::json::{as_list, field};
use crate::formats::parsed::Sink;
use crate::options::Options;
use crate::rows::input::start_of;
use crate::rows::json::Entries;
use crate::rows::json_lines;

/// Bytes, and rows, in which one that is a caption is looked for.
const REACH: usize = 1 << 20;
const TELLING_ROWS: usize = 16;

pub fn layout_of_lines(path: &Path, options: &Options) -> Result<Result<Layout, Unfit>> {
    let start = start_of(path, REACH)?;
    let rows = start.split(|byte| b"\r\n".contains(byte)).filter_map(|line| JsonValue::parse(line, true).ok());
    Ok(best_fit(rows.take(TELLING_ROWS).map(|row| layout_of(&row, options))))
}

pub fn layout_of_list(path: &Path, options: &Options) -> Result<Result<Layout, Unfit>> {
    let mut entries = Entries::open(path)?;
    let mut layouts = Vec::new();
    while layouts.len() < TELLING_ROWS
        && let Some(entry) = entries.next()?
    {
        let item = JsonValue::parse(&entry.json, true).unwrap_or(JsonValue::Null);
        // youtube-transcript-api's command line puts a video's list into another.
        let row = as_list(&item).and_then(<[_]>::first).unwrap_or(&item);
        let is_numbered = matches!(field(row, "id"), Some(JsonValue::Int(_)));
        layouts.push(layout_of(row, options).and_then(|layout| {
            let numbers_segments = is_numbered && layout.has_bare_id && layout.is_timed();
            if numbers_segments { layout.of_file(path, Scope::OneVideo) } else { Ok(layout) }
        }));
    }
    Ok(best_fit(layouts))
}

fn layout_of(row: &JsonValue, options: &Options) -> Result<Layout, Unfit> {
    let JsonValue::Object(object) = row else { return Err(Unfit::NoText) };
    Layout::find(keys(object), options)
}

/// If any row has times, the others have lost theirs or have none of their own.
fn best_fit(layouts: impl IntoIterator<Item = Result<Layout, Unfit>>) -> Result<Layout, Unfit> {
    let mut reasons = Vec::new();
    let fitting = layouts.into_iter().filter_map(|layout| layout.map_err(|unfit| reasons.push(unfit)).ok());
    fitting.min_by_key(|layout| !layout.is_timed()).ok_or_else(|| Unfit::nearest(reasons))
}

pub fn read_lines(path: &Path, mut rows: ObjectRows, sink: &mut dyn Sink) -> Result<()> {
    json_lines::for_each(path, "caption", |number, line| rows.parse(line, &format_args!("line {number}"), sink))
}

pub fn read_list(path: &Path, mut rows: ObjectRows, sink: &mut dyn Sink) -> Result<()> {
    let mut entries = Entries::open(path)?;
    let mut number = 0;
    while let Some(entry) = entries.next()? {
        number += 1;
        rows.parse(&entry.json, &format_args!("line {}: item {number}", entry.line.unwrap_or_default()), sink)?;
    }
    Ok(())
}

/// Reads objects as rows. Most have the keys of the one before, so their layout is seldom looked for.
pub struct ObjectRows<'a> {
    path: &'a Path,
    scope: Scope,
    options: &'a Options,
    keys: Vec<String>,
    layout: Result<Layout, Unfit>,
    /// Whether the table's first rows have times.
    is_timed: bool,
}

impl<'a> ObjectRows<'a> {
    pub(super) fn new(path: &'a Path, scope: Scope, is_timed: bool, options: &'a Options) -> Self {
        Self { path, scope, options, keys: Vec::new(), layout: Err(Unfit::NoText), is_timed }
    }

    pub fn of_one_video(options: &'a Options) -> Self {
        Self::new(Path::new(""), Scope::OneVideo, true, options)
    }

    fn parse(&mut self, json: &[u8], place: &dyn Display, sink: &mut dyn Sink) -> Result<()> {
        match JsonValue::parse(json, true) {
            Ok(row) => self.read(&row, place, sink),
            Err(error) => refuse(place, format_args!("{}; it should be a JSON object", error.error_type), sink),
        }
    }

    pub fn read(&mut self, row: &JsonValue, place: &dyn Display, sink: &mut dyn Sink) -> Result<()> {
        let JsonValue::Object(object) = row else {
            return refuse(place, "it should be a JSON object with a text; mend it", sink);
        };
        if !keys(object).eq(&self.keys) {
            self.keys = keys(object).map(Into::into).collect();
            self.layout = layout_of(row, self.options).and_then(|layout| layout.of_file(self.path, self.scope));
        }
        match &self.layout {
            Ok(layout) if self.is_timed && !layout.is_timed() && !layout.allows_untimed => {
                refuse(place, "it has no start and end, unlike other rows; give them", sink)
            }
            Ok(layout) => layout.read(object, place, sink),
            Err(Unfit::NoText) => refuse(place, "there is no text; give one", sink),
            Err(unfit) => refuse(place, format_args!("it {unfit}"), sink),
        }
    }
}

fn refuse(place: &dyn Display, problem: impl Display, sink: &mut dyn Sink) -> Result<()> {
    sink.video("")?.problems.push(format!("{place}: {problem}"));
    Ok(())
}

fn keys<'a>(object: &'a JsonObject) -> impl Iterator<Item = &'a str> {
    object.iter().map(|(name, _)| &**name)
}

impl Row for JsonObject<'_> {
    fn value(&self, place: usize) -> Result<JsonValue<'_>, String> {
        Ok(self[place].1.clone())
    }
}

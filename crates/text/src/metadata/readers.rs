//! Gives the rows of a metadata table as named values, whatever the file's format.

use std::path::Path;

use jiter::JsonValue;
use reelpack_dataset::has_extension;
use reelpack_dataset::table::{Header, Names, Quoting, VIDEO_NAMES};
use reelpack_runtime::{Error, Result};
use serde_json::Value;

use crate::rows::input::start_of;
use crate::rows::{delimited, json_lines, parquet};

const NO_ID: &str = "has no column that names the video; call one video_id, id, file_name or path";

pub struct Row<'a> {
    /// Such as "line 3".
    pub place: &'a dyn Fn() -> String,
    /// The id or path, as it is written.
    pub video: String,
    /// The other columns.
    pub values: Vec<(&'a str, Value)>,
    /// That of a CSV file, whose values are all texts.
    pub delimiter: Option<u8>,
}

pub fn for_each(path: &Path, take: impl FnMut(Row) -> Result<()>) -> Result<()> {
    if has_extension(path, delimited::EXTENSIONS) {
        of_delimited(path, take)
    } else if has_extension(path, json_lines::EXTENSIONS) {
        of_json_lines(path, take)
    } else if has_extension(path, &["parquet"]) {
        of_parquet(path, take)
    } else {
        Err(Error::invalid(path, "is in no table format; save it as .csv, .tsv, .jsonl or .parquet"))
    }
}

fn video_column<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<usize> {
    Names::new(names).place_of(VIDEO_NAMES)
}

fn of_delimited(path: &Path, mut take: impl FnMut(Row) -> Result<()>) -> Result<()> {
    let video_in = |header: &Header| video_column(header.names.iter().map(String::as_str));
    let header = Header::find(&start_of(path, Header::REACH)?, |header| video_in(header).is_some());
    let header = header.ok_or_else(|| Error::invalid(path, NO_ID))?;
    let video_place = video_in(&header).expect("it was found by that");
    delimited::for_each(path, &header, Quoting::On, |row| {
        let place = || format!("line {}", row.line);
        let invalid = |problem: &str| Error::invalid(path, format!("{}: {problem}", place()));
        if row.repeats(&header) {
            return Ok(());
        }
        row.must_fit(&header).map_err(|problem| invalid(&problem))?;
        let mut values = Vec::with_capacity(header.width());
        for (column, name) in header.names.iter().enumerate().filter(|(column, _)| *column != video_place) {
            values.push((name.as_str(), row.cell(column).map_err(invalid)?.trim().into()));
        }
        let video = row.id(video_place).map_err(invalid)?.to_owned();
        take(Row { place: &place, video, values, delimiter: Some(header.delimiter) })
    })
}

fn of_json_lines(path: &Path, mut take: impl FnMut(Row) -> Result<()>) -> Result<()> {
    json_lines::for_each(path, "video", |number, line| {
        let place = || format!("line {number}");
        let object = json_lines::parse_object(line).map_err(|cause| {
            Error::invalid(path, format!("{}: {cause}; each line should be a JSON object with video_id", place()))
        })?;
        let video_place = video_column(object.iter().map(|(name, _)| &**name));
        let video_place = video_place.ok_or_else(|| Error::invalid(path, format!("{} {NO_ID}", place())))?;
        let mut values: Vec<_> = object.iter().map(|(name, value)| (&**name, json_lines::to_value(value))).collect();
        values.remove(video_place);
        let video = match &object[video_place].1 {
            JsonValue::Str(id) => id.to_string(),
            JsonValue::Int(id) => id.to_string(),
            _ => String::new(),
        };
        take(Row { place: &place, video, values, delimiter: None })
    })
}

fn of_parquet(path: &Path, mut take: impl FnMut(Row) -> Result<()>) -> Result<()> {
    let table = parquet::Table::open(path)?;
    let mut names: Vec<&str> = table.columns().iter().map(|column| column.name()).collect();
    let video_place = video_column(names.iter().copied()).ok_or_else(|| Error::invalid(path, NO_ID))?;
    names.remove(video_place);
    table.for_each(table.columns().to_vec(), |number, mut fields| {
        let video = parquet::as_text(fields.remove(video_place));
        let values = names.iter().copied().zip(fields.iter().map(parquet::to_value)).collect();
        take(Row { place: &|| format!("row {number}"), video, values, delimiter: None })
    })
}

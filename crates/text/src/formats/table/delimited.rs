//! CSV and TSV.

use std::cell::RefCell;
use std::path::Path;

use jiter::JsonValue;
use reelpack_dataset::id::without_video_extension;
use reelpack_dataset::table::{Header, Names, Quoting};
use reelpack_runtime::{Error, Result};

use super::layout::{Layout, Scope, Timing, Unfit};
use super::row::Row;
use crate::formats::parsed::{Sink, Times};
use crate::formats::written_list;
use crate::options::{Options, TimeUnit};
use crate::rows::delimited;
use crate::rows::input::{lines, start_of};

/// Bytes in which a TSV file shows whether it quotes its cells.
const QUOTING_REACH: usize = 1 << 20;

pub fn layout(path: &Path, options: &Options) -> Result<Result<Layout, Unfit>> {
    Ok(find(path, options)?.map(|table| table.layout))
}

pub fn read(path: &Path, scope: Scope, options: &Options, sink: &mut dyn Sink) -> Result<()> {
    let invalid = |unfit: Unfit| Error::invalid(path, unfit.to_string());
    let Table { header, layout } = find(path, options)?.map_err(invalid)?;
    let mut table = Table { header, layout: layout.of_file(path, scope).map_err(invalid)? };
    if table.is_like_whispers() {
        table.layout.bare_times = Times::LikeWhispers;
    }
    delimited::for_each(path, &table.header, quoting(path, &table.header)?, |row| {
        if table.is_header(&row) {
            return Ok(());
        }
        let line = row.line;
        table.layout.read(&Cells { table: &table, row }, &format_args!("line {line}"), sink)
    })
}

struct Table {
    header: Header,
    layout: Layout,
}

/// If no row will do for a header, the one that comes nearest says why.
fn find(path: &Path, options: &Options) -> Result<Result<Table, Unfit>> {
    let layout_of = |header: &Header| Layout::find(header.names.iter().map(String::as_str), options);
    let reasons = RefCell::new(Vec::new());
    let will_do = |header: &Header| layout_of(header).map_err(|unfit| reasons.borrow_mut().push(unfit)).is_ok();
    let Some(header) = Header::find(&start_of(path, Header::REACH)?, will_do) else {
        return Ok(Err(Unfit::nearest(reasons.into_inner())));
    };
    Ok(layout_of(&header).map(|layout| Table { header, layout }))
}

impl Table {
    fn is_like_whispers(&self) -> bool {
        let names = self.header.names.iter().map(|name| Names::plain(name)).filter(|name| !name.is_empty());
        self.header.delimiter == b'\t' && names.eq(["start", "end", "text"])
    }

    /// Tables that were joined with `cat` have theirs more than once, perhaps in another letter case.
    fn is_header(&self, row: &delimited::Row) -> bool {
        let has_name = |place: usize| {
            let cell = row.cell(place).unwrap_or_default().trim_start_matches('\u{feff}').trim();
            cell.eq_ignore_ascii_case(self.header.names[place].trim())
        };
        has_name(self.layout.texts[0]) && self.layout.places().into_iter().all(has_name)
    }

    fn looks_like_row(&self, line: &str) -> bool {
        let cells: Vec<&str> = line.split(self.header.delimiter as char).collect();
        let times = self.layout.time_places();
        if !times.is_empty() {
            return times.iter().all(|&place| cells.get(place).is_some_and(|cell| self.header.time(cell).is_ok()));
        }
        let is_id = |cell: &str| !cell.contains(' ') && cell.contains(|c: char| c.is_ascii_digit());
        let video = self.layout.video.and_then(|place| cells.get(place)).map_or("", |cell| cell.trim());
        cells.len() >= self.header.width() && (is_id(video) || without_video_extension(video) != video)
    }
}

struct Cells<'a> {
    table: &'a Table,
    row: delimited::Row<'a>,
}

impl Row for Cells<'_> {
    fn value(&self, place: usize) -> Result<JsonValue<'_>, String> {
        Ok(JsonValue::Str(self.row.cell(place)?.into()))
    }

    fn text(&self, place: usize) -> Result<JsonValue<'_>, String> {
        written_list::of_texts(self.row.cell(place)?).map_or_else(|| self.value(place), Ok)
    }

    fn video(&self, place: usize) -> String {
        self.row.id(place).unwrap_or_default().to_owned()
    }

    fn time(&self, text: &str) -> Result<f64, String> {
        self.table.header.time(text)
    }

    fn check(&self) -> Result<(), String> {
        for &place in &self.table.layout.texts {
            let later_lines = self.row.cell(place)?.lines().skip(1);
            let swallowed = later_lines.filter(|line| self.table.looks_like_row(line)).count();
            if swallowed > 0 {
                return Err(format!(
                    "a quote is not closed, and takes in the {swallowed} rows after it; close or double it"
                ));
            }
        }
        self.row.must_fit(&self.table.header)?;
        self.must_not_mark_thousands()
    }
}

impl Cells<'_> {
    /// Where semicolons separate cells, a point may mark thousands, as in `450;1.900`.
    fn must_not_mark_thousands(&self) -> Result<(), String> {
        let Table { header, layout } = self.table;
        let (Timing::Span { start, end } | Timing::Length { start, duration: end }) = layout.timing else {
            return Ok(());
        };
        if header.delimiter != b';' {
            return Ok(());
        }
        let cells = [self.row.cell(start.place)?.trim(), self.row.cell(end.place)?.trim()];
        let may_mark = |cell: &&str| delimited::may_mark_thousands(cell);
        let Some(cell) = cells.into_iter().find(may_mark).filter(|cell| !cell.contains(':')) else { return Ok(()) };
        let runs_backwards =
            matches!(layout.timing, Timing::Span { .. }) && header.time(cells[0])? > header.time(cells[1])?;
        if runs_backwards || start.unit == Some(TimeUnit::Milliseconds) {
            return Err(format!("the point in {cell:?} could mark thousands or decimals; write the time without it"));
        }
        Ok(())
    }
}

/// Whisper's TSV, like many, does not quote: a quotation mark there is part of the text, and may stay open.
fn quoting(path: &Path, header: &Header) -> Result<Quoting> {
    if header.delimiter != b'\t' {
        return Ok(Quoting::On);
    }
    let start = start_of(path, QUOTING_REACH)?;
    let body = String::from_utf8_lossy(start.get(header.end..).unwrap_or_default());
    let mut rows: Vec<&str> = lines(&body).filter(|line| !line.trim().is_empty()).collect();
    if start.len() == QUOTING_REACH {
        rows.pop();
    }
    let has_whole_rows = rows.iter().all(|row| row.split('\t').count() == header.width());
    let is_unquoted = has_whole_rows && rows.iter().flat_map(|row| row.split('\t')).any(has_stray_quote);
    Ok(if is_unquoted { Quoting::Off } else { Quoting::On })
}

/// Whether a cell starts with a quotation mark, and yet is not quoted by the rules of CSV.
fn has_stray_quote(cell: &str) -> bool {
    let Some(rest) = cell.strip_prefix('"') else { return false };
    let Some(inner) = rest.strip_suffix('"') else { return true };
    inner.replace("\"\"", "").contains('"')
}

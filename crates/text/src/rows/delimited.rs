//! The rows of a CSV or TSV file below its header, each with its line.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use csv::ByteRecord;
use reelpack_dataset::table::{Header, Quoting, reader};
use reelpack_runtime::{Error, IoContext, Result};

use super::input::{MAX_RECORD_BYTES, open_text};

pub const EXTENSIONS: &[&str] = &["csv", "tsv", "tab", "txt"];
pub const NOT_UTF8: &str = "it is not UTF-8; save the file as UTF-8";
/// What a spreadsheet saves in place of an id that starts with a dash.
const FAILED_FORMULA: &str = "#NAME?";

pub struct Row<'a> {
    pub line: u64,
    pub cells: &'a ByteRecord,
}

impl<'a> Row<'a> {
    /// Empty if the row is too short to have it.
    pub fn cell(&self, place: usize) -> Result<&'a str, &'static str> {
        str::from_utf8(self.cells.get(place).unwrap_or_default()).map_err(|_| NOT_UTF8)
    }

    /// Empty if a spreadsheet has lost it.
    pub fn id(&self, place: usize) -> Result<&'a str, &'static str> {
        let id = self.cell(place)?.trim();
        Ok(if id.starts_with(FAILED_FORMULA) { "" } else { id })
    }

    /// Tables that were joined with `cat` have their header more than once, perhaps after a byte-order mark.
    pub fn repeats(&self, header: &Header) -> bool {
        let is_name = |(place, name): (usize, &String)| {
            self.cell(place).is_ok_and(|cell| cell.trim_start_matches('\u{feff}').trim() == name.trim())
        };
        header.names.iter().enumerate().all(is_name)
    }

    pub fn must_fit(&self, header: &Header) -> Result<(), String> {
        // A quote that stays open takes in the rest of the file, with its last line break.
        let last_cell = self.cells.iter().next_back().unwrap_or_default();
        if let Some(lines) = last_cell.strip_suffix(b"\n") {
            let mut later_lines = lines.split(|&byte| byte == b'\n').skip(1);
            if later_lines.any(|line| memchr::memchr_iter(header.delimiter, line).count() + 1 == header.width()) {
                return Err("a quote is not closed, and takes in the rows after it; close or double it".into());
            }
        }
        let mut extra_cells = self.cells.iter().skip(header.width());
        if extra_cells.all(|cell| cell.trim_ascii().is_empty()) {
            return Ok(());
        }
        Err(format!(
            "it has {} cells, and the header {}; put quotes around a text that has the separator in it",
            self.cells.len(),
            header.width()
        ))
    }
}

/// Passes over empty rows.
pub fn for_each(path: &Path, header: &Header, quoting: Quoting, mut take: impl FnMut(Row) -> Result<()>) -> Result<()> {
    let mut input = BufReader::new(open_text(path)?);
    input.read_exact(&mut vec![0; header.end]).or_cannot("read", path)?;
    // The header ends at its first line break, so the LF of a CRLF is still to come.
    let is_crlf = input.fill_buf().or_cannot("read", path)?.starts_with(b"\n");
    let lines_before = header.line - u64::from(is_crlf);

    let mut reader = reader(input.take(0), header.delimiter, quoting);
    let mut cells = ByteRecord::new();
    loop {
        reader.get_mut().set_limit(MAX_RECORD_BYTES as u64);
        if !reader.read_byte_record(&mut cells).or_cannot("read", path)? {
            return Ok(());
        }
        let line = lines_before + first_line_of(&cells, reader.position().line(), is_crlf);
        if reader.get_ref().limit() == 0 {
            let problem =
                format!("line {line}: the row is over the limit of 64 MB; look for a quote that is not closed");
            return Err(Error::invalid(path, problem));
        }
        if !cells.as_slice().trim_ascii().is_empty() {
            take(Row { line, cells: &cells })?;
        }
    }
}

/// A row's own position may be blank lines too early, so this counts back from where the reader now stands:
/// after the row, or before the LF of a CRLF.
fn first_line_of(cells: &ByteRecord, line_reached: u64, is_crlf: bool) -> u64 {
    let earliest = cells.position().map_or(1, |position| position.line());
    let inner_breaks = memchr::memchr_iter(b'\n', cells.as_slice()).count() as u64;
    let final_break = u64::from(!is_crlf);
    earliest.max(line_reached.saturating_sub(inner_breaks + final_break))
}

/// Whether the point in a number could, as in `1.900`.
pub fn may_mark_thousands(number: &str) -> bool {
    number.split_once('.').is_some_and(|(whole, rest)| whole != "0" && rest.len() == 3)
}

//! CSV and TSV: one table with a column of ids, or a file for each video as HowTo100M and Whisper have.

use std::path::Path;

use reelpack_dataset::table::{Columns, Header, Quoting};
use reelpack_runtime::{Error, Result};

use super::cue_row::RowSink;
use super::parsed::Parsed;
use crate::rows::delimited::{self, Row};
use crate::rows::input::start_of;
use crate::track::Cue;

pub const NO_HEADER: &str =
    "has no row that names the columns start, end and text (and video_id, for several videos); add one at the top";
/// No spoken cue lasts this many seconds, and none this few milliseconds.
const MILLISECOND_CUE: f64 = 200.0;

/// Where a table has the parts of its cues.
pub struct Layout {
    header: Header,
    id: Option<usize>,
    start: usize,
    end: usize,
    text: usize,
}

impl Layout {
    /// `None` if it is no table of cues.
    pub fn find(path: &Path) -> Result<Option<Self>> {
        let start = start_of(path, Header::REACH)?;
        Ok(Header::find(&start, |header| header.columns.has_cue()).and_then(Self::new))
    }

    fn new(header: Header) -> Option<Self> {
        let Columns { id, start, end, text } = header.columns;
        Some(Self { header, id, start: start?, end: end?, text: text? })
    }

    fn require(path: &Path) -> Result<Self> {
        Self::find(path)?.ok_or_else(|| Error::invalid(path, NO_HEADER))
    }

    pub fn has_ids(&self) -> bool {
        self.id.is_some()
    }

    fn rows(&self, path: &Path, quoting: Quoting, take: &mut RowSink) -> Result<()> {
        delimited::for_each(path, &self.header, quoting, |row| {
            if self.is_header(&row) {
                return Ok(());
            }
            let id = self.id(&row);
            take(id, self.cue(&row, id).map_err(|problem| format!("line {}: {problem}", row.line)))
        })
    }

    fn all_cues(&self, path: &Path, quoting: Quoting) -> Result<Parsed> {
        let mut parsed = Parsed::default();
        self.rows(path, quoting, &mut |_, cue| {
            parsed.add(cue);
            Ok(())
        })?;
        Ok(parsed)
    }

    /// Tables that were joined with `cat` have theirs more than once.
    fn is_header(&self, row: &Row) -> bool {
        let start = row.cell(self.start).unwrap_or_default();
        start.starts_with(char::is_alphabetic) && Columns::among([start]).start.is_some()
    }

    /// Empty if there is none to be had.
    fn id<'a>(&self, row: &Row<'a>) -> &'a str {
        self.id.and_then(|place| row.id(place).ok()).unwrap_or_default()
    }

    fn cue(&self, row: &Row, id: &str) -> Result<Cue, String> {
        let start = row.cell(self.start)?;
        let end = row.cell(self.end)?;
        let text = row.cell(self.text)?;
        if self.has_ids() && id.is_empty() {
            return Err("the video id is empty, or a spreadsheet took it for a formula; fill it in as text".into());
        }
        let swallowed = text.lines().skip(1).filter(|line| self.looks_like_row(line)).count();
        if swallowed > 0 {
            return Err(format!(
                "a quote is not closed, and takes in the {swallowed} rows after it; close or double it"
            ));
        }
        row.must_fit(&self.header)?;
        Ok(Cue { start: self.header.time(start)?, end: self.header.time(end)?, text: text.to_owned() })
    }

    fn looks_like_row(&self, line: &str) -> bool {
        let cell = |place| line.split(self.header.delimiter as char).nth(place);
        let has_time = |place| cell(place).is_some_and(|cell| self.header.time(cell).is_ok());
        has_time(self.start) && has_time(self.end)
    }
}

/// Of a table of many videos.
pub fn rows(path: &Path, take: &mut RowSink) -> Result<()> {
    Layout::require(path)?.rows(path, Quoting::On, take)
}

pub fn one_video(path: &Path) -> Result<Parsed> {
    let layout = Layout::require(path)?;
    let mut parsed = match as_unquoted_tsv(path, &layout)? {
        Some(parsed) => parsed,
        None => layout.all_cues(path, Quoting::On)?,
    };
    if counts_milliseconds(&parsed.cues) {
        for cue in &mut parsed.cues {
            cue.start /= 1e3;
            cue.end /= 1e3;
        }
    }
    Ok(parsed)
}

/// Whisper's TSV does not quote: a quotation mark there is part of the text, and may stay open.
fn as_unquoted_tsv(path: &Path, layout: &Layout) -> Result<Option<Parsed>> {
    if layout.header.delimiter != b'\t' {
        return Ok(None);
    }
    let parsed = layout.all_cues(path, Quoting::Off)?;
    let is_unquoted = parsed.problems.is_empty() && parsed.cues.iter().any(|cue| has_stray_quote(&cue.text));
    Ok(is_unquoted.then_some(parsed))
}

/// Whether a cell starts with a quotation mark, and yet is not quoted by the rules of CSV.
fn has_stray_quote(cell: &str) -> bool {
    let Some(rest) = cell.strip_prefix('"') else { return false };
    let Some(inner) = rest.strip_suffix('"') else { return true };
    inner.replace("\"\"", "").contains('"')
}

/// As Whisper's tables do.
fn counts_milliseconds(cues: &[Cue]) -> bool {
    let long_cues = cues.iter().filter(|cue| cue.end - cue.start >= MILLISECOND_CUE).count();
    2 * long_cues > cues.len() && cues.iter().all(|cue| cue.start.fract() == 0.0 && cue.end.fract() == 0.0)
}

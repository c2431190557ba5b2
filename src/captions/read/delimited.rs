//! CSV and TSV: one table with a column of ids, or a file for each video as HowTo100M and Whisper have.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use csv::ByteRecord;
use reelpack_dataset::table::{self, columns, reader};

use super::format::open_text;
use super::table::RowSink;
use super::{MAX_RECORD_BYTES, Parsed};
use crate::captions::Cue;
use crate::{Error, Result};
use reelpack_dataset::IoContext;

pub const NO_HEADER: &str =
    "has no row that names the columns start, end and text (and video_id, for several videos); add one at the top";
/// No spoken cue lasts this many seconds, and none this few milliseconds.
const MILLISECOND_CUE: f64 = 200.0;

pub struct Header {
    row: table::Header,
    id: Option<usize>,
    cue: [usize; 3],
}

impl Header {
    pub fn find(path: &Path) -> Result<Option<Self>> {
        let mut start = Vec::new();
        open_text(path)?.take(table::Header::REACH as u64).read_to_end(&mut start).or_cannot("read", path)?;
        let row = table::Header::find(&start, |columns| !columns[1..].contains(&None));
        Ok(row.and_then(|row| {
            let [id, start, end, text] = row.columns;
            Some(Self { row, id, cue: [start?, end?, text?] })
        }))
    }

    pub fn has_ids(&self) -> bool {
        self.id.is_some()
    }

    fn rows(&self, path: &Path, quoting: bool, take: &mut RowSink) -> Result<()> {
        let mut input = BufReader::new(open_text(path)?);
        input.read_exact(&mut vec![0; self.row.end]).or_cannot("read", path)?;
        let first_line = self.row.line + u64::from(input.fill_buf().or_cannot("read", path)?.first() != Some(&b'\n'));
        let (mut reader, mut row) = (reader(input.take(0), self.row.delimiter, quoting), ByteRecord::new());
        loop {
            reader.get_mut().set_limit(MAX_RECORD_BYTES as u64);
            if !reader.read_byte_record(&mut row).or_cannot("read", path)? {
                return Ok(());
            }
            // The reader stands after the row, or before the LF of a CRLF. Its start may be blank lines earlier.
            let (began, now) = (row.position().map_or(1, |position| position.line()), reader.position().line());
            let inner_breaks = memchr::memchr_iter(b'\n', row.as_slice()).count() as u64;
            let ends_in_lf = u64::from(first_line > self.row.line);
            let line = first_line - 1 + began.max(now.saturating_sub(inner_breaks + ends_in_lf));
            if reader.get_ref().limit() == 0 {
                return Err(Error::invalid(
                    path,
                    format!("line {line}: the row is over the limit of 64 MB; look for a quote that is not closed"),
                ));
            }
            let cell = |place: usize| row.get(place).map_or(Ok(""), str::from_utf8);
            let is_header = || {
                cell(self.cue[0]).is_ok_and(|start| {
                    start.starts_with(char::is_alphabetic) && columns([start].into_iter())[1].is_some()
                })
            };
            if !row.as_slice().trim_ascii().is_empty() && !is_header() {
                let id = self
                    .id
                    .and_then(|place| cell(place).ok())
                    .map(str::trim)
                    .filter(|id| !id.starts_with("#NAME?"))
                    .unwrap_or_default();
                take(id, self.cue(&row, id).map_err(|problem| format!("line {line}: {problem}")))?;
            }
        }
    }

    fn cue(&self, row: &ByteRecord, id: &str) -> Result<Cue, String> {
        let [start, end, text] = self.cue.map(|place| str::from_utf8(row.get(place).unwrap_or_default()));
        let (Ok(start), Ok(end), Ok(text)) = (start, end, text) else {
            return Err("it is not UTF-8; save the file as UTF-8".into());
        };
        if self.has_ids() && id.is_empty() {
            return Err("the video id is empty, or a spreadsheet took it for a formula; fill it in as text".into());
        }
        if row.iter().skip(self.row.width).any(|extra| !extra.trim_ascii().is_empty()) {
            return Err(format!(
                "it has {} cells, and the header {}; put quotes around a text that has the separator in it",
                row.len(),
                self.row.width
            ));
        }
        let is_row = |line: &str| {
            [0, 1].iter().all(|&time| {
                line.split(self.row.delimiter as char)
                    .nth(self.cue[time])
                    .is_some_and(|cell| self.row.time(cell).is_ok())
            })
        };
        match text.lines().skip(1).filter(|line| is_row(line)).count() {
            0 => Ok(Cue { start: self.row.time(start)?, end: self.row.time(end)?, text: text.to_owned() }),
            rows => Err(format!("a quote is not closed, and takes in the {rows} rows after it; close or double it")),
        }
    }
}

fn header(path: &Path) -> Result<Header> {
    Header::find(path)?.ok_or_else(|| Error::invalid(path, NO_HEADER))
}

pub fn rows(path: &Path, take: &mut RowSink) -> Result<()> {
    header(path)?.rows(path, true, take)
}

pub fn one_video(path: &Path) -> Result<Parsed> {
    let header = header(path)?;
    let read = |quoting| {
        let mut parsed = Parsed::default();
        let mut add = |_: &str, cue| {
            parsed.add(cue);
            Ok(())
        };
        header.rows(path, quoting, &mut add).map(|()| parsed)
    };
    // Whisper's TSV does not quote: a quotation mark there is part of the text, and may stay open.
    let is_stray_quote = |text: &str| {
        text.strip_prefix('"')
            .is_some_and(|rest| rest.strip_suffix('"').is_none_or(|inner| inner.replace("\"\"", "").contains('"')))
    };
    let unquoted = (header.row.delimiter == b'\t').then(|| read(false)).transpose()?;
    let unquoted =
        unquoted.filter(|parsed| parsed.problems.is_empty() && parsed.cues.iter().any(|cue| is_stray_quote(&cue.text)));
    let mut parsed = unquoted.map_or_else(|| read(true), Ok)?;
    // It also counts milliseconds.
    let long_cues = parsed.cues.iter().filter(|cue| cue.end - cue.start >= MILLISECOND_CUE).count();
    if 2 * long_cues > parsed.cues.len()
        && parsed.cues.iter().all(|cue| cue.start.fract() == 0.0 && cue.end.fract() == 0.0)
    {
        parsed.cues.iter_mut().for_each(|cue| (cue.start, cue.end) = (cue.start / 1e3, cue.end / 1e3));
    }
    Ok(parsed)
}

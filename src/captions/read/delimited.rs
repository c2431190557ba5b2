//! CSV and TSV: one table with a column of ids, or a file for each video as HowTo100M and Whisper have.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use csv::{ByteRecord, ReaderBuilder};

use super::format::open_text;
use super::table::{RowSink, columns};
use super::{MAX_RECORD_BYTES, Parsed, text};
use crate::captions::Cue;
use crate::error::IoContext;
use crate::{Error, Result};

pub const NO_HEADER: &str =
    "has no row that names the columns start, end and text (and video_id, for several videos); add one at the top";
const DELIMITERS: [u8; 4] = *b",;\t|";
/// Bytes in which the header is looked for, below any title.
const HEAD_BYTES: u64 = 16 << 10;
/// No spoken cue lasts this many seconds, and none this few milliseconds.
const MILLISECOND_CUE: f64 = 200.0;

pub struct Header {
    delimiter: u8,
    /// Its line, from 1, and the bytes up to the end of that.
    line: u64,
    end: usize,
    width: usize,
    id: Option<usize>,
    cue: [usize; 3],
}

fn reader<R: Read>(input: R, delimiter: u8, quoting: bool) -> csv::Reader<R> {
    ReaderBuilder::new().delimiter(delimiter).quoting(quoting).has_headers(false).flexible(true).from_reader(input)
}

fn cells(line: &str, delimiter: u8) -> Vec<String> {
    reader(line.as_bytes(), delimiter, true)
        .records()
        .flatten()
        .next()
        .map_or(Vec::new(), |row| row.iter().map(Into::into).collect())
}

impl Header {
    pub fn find(path: &Path) -> Result<Option<Self>> {
        let mut head = Vec::new();
        open_text(path)?.take(HEAD_BYTES).read_to_end(&mut head).or_cannot("read", path)?;
        let (mut end, mut line) = (0, 1);
        for bytes in head.split_inclusive(|byte| b"\r\n".contains(byte)) {
            end += bytes.len();
            for delimiter in DELIMITERS.into_iter().filter(|delimiter| bytes.contains(delimiter)) {
                let names = cells(&String::from_utf8_lossy(bytes), delimiter);
                if let [id, Some(start), Some(stop), Some(text)] = columns(names.iter().map(String::as_str)) {
                    return Ok(Some(Self { delimiter, line, end, width: names.len(), id, cue: [start, stop, text] }));
                }
            }
            line += u64::from(bytes.ends_with(b"\n"));
        }
        Ok(None)
    }

    pub fn has_ids(&self) -> bool {
        self.id.is_some()
    }

    fn rows(&self, path: &Path, quoting: bool, take: &mut RowSink) -> Result<()> {
        let mut input = BufReader::new(open_text(path)?);
        input.read_exact(&mut vec![0; self.end]).or_cannot("read", path)?;
        let first_line = self.line + u64::from(input.fill_buf().or_cannot("read", path)?.first() != Some(&b'\n'));
        let (mut reader, mut row) = (reader(input.take(0), self.delimiter, quoting), ByteRecord::new());
        loop {
            reader.get_mut().set_limit(MAX_RECORD_BYTES as u64);
            if !reader.read_byte_record(&mut row).or_cannot("read", path)? {
                return Ok(());
            }
            // The reader stands after the row, or before the LF of a CRLF. Its start may be blank lines earlier.
            let (began, now) = (row.position().map_or(1, |position| position.line()), reader.position().line());
            let inner_breaks = memchr::memchr_iter(b'\n', row.as_slice()).count() as u64;
            let ends_in_lf = u64::from(first_line > self.line);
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
        if row.iter().skip(self.width).any(|extra| !extra.trim_ascii().is_empty()) {
            return Err(format!(
                "it has {} cells, and the header {}; put quotes around a text that has the separator in it",
                row.len(),
                self.width
            ));
        }
        let is_row = |line: &str| {
            [0, 1].iter().all(|&time| {
                line.split(self.delimiter as char).nth(self.cue[time]).is_some_and(|cell| self.time(cell).is_ok())
            })
        };
        match text.lines().skip(1).filter(|line| is_row(line)).count() {
            0 => Ok(Cue { start: self.time(start)?, end: self.time(end)?, text: text.to_owned() }),
            rows => Err(format!("a quote is not closed, and takes in the {rows} rows after it; close or double it")),
        }
    }

    fn time(&self, cell: &str) -> Result<f64, String> {
        let cell = cell.trim();
        let plain = match (cell.rfind(','), cell.rfind('.')) {
            (Some(comma), Some(point)) if comma < point => cell.replace(',', ""),
            (Some(comma), None)
                if self.delimiter != b';'
                    && cell.len() - comma == 4
                    && !cell.contains(':')
                    && !cell.starts_with("0,") =>
            {
                return Err(format!(
                    "the comma in {cell:?} could mark thousands or decimals; write the time with a point"
                ));
            }
            (Some(_), _) => cell.replace('.', "").replace(',', "."),
            (None, _) => {
                return text::seconds(cell).ok_or_else(|| format!("{cell:?} is not a time; give seconds, or H:MM:SS"));
            }
        };
        self.time(&plain.replace(',', "?"))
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
    let unquoted = (header.delimiter == b'\t').then(|| read(false)).transpose()?;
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

/// The cells of a list that may be a table: those of its id column if it names one, else all.
pub fn ids_in(text: &str) -> Vec<String> {
    let lines = || text.split(['\n', '\r']).filter(|line| !line.trim().is_empty());
    let uses = |delimiter: &u8| lines().take(50).filter(|line| line.contains(*delimiter as char)).count();
    let delimiter = DELIMITERS.into_iter().rev().max_by_key(uses).expect("there are some");
    let rows: Vec<csv::StringRecord> = reader(text.as_bytes(), delimiter, true).records().flatten().collect();
    match rows.iter().take(20).enumerate().find_map(|(at, row)| Some((at, columns(row.iter())[0]?))) {
        Some((at, column)) => rows[at + 1..].iter().filter_map(|row| row.get(column)).map(Into::into).collect(),
        // A file name may have the separator in it, so whole lines count too.
        None => rows.iter().flatten().chain(lines()).map(Into::into).collect(),
    }
}

//! Tables and times as people save them: any usual separator, column name and title row.

use std::io::Read;

use csv::ReaderBuilder;

/// The names that the id, start, end and text may go by, best first.
const NAMES: [&[&str]; 4] = [
    &["videoid", "video", "vid", "youtubeid", "id"],
    &["start", "starttime", "starts", "startsec", "startseconds", "begin"],
    &["end", "endtime", "ends", "endsec", "endseconds", "stop"],
    &["text", "caption", "sentence", "subtitle", "transcript"],
];
const DELIMITERS: [u8; 4] = *b",;\t|";

/// The places of the id, start, end and text among these column names.
pub fn columns<'a>(names: impl Iterator<Item = &'a str>) -> [Option<usize>; 4] {
    let plain = |name: &str| name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    let names: Vec<String> = names.map(plain).collect();
    NAMES.map(|wanted| wanted.iter().find_map(|wanted| names.iter().position(|name| name == wanted)))
}

pub fn reader<R: Read>(input: R, delimiter: u8, quoting: bool) -> csv::Reader<R> {
    ReaderBuilder::new().delimiter(delimiter).quoting(quoting).has_headers(false).flexible(true).from_reader(input)
}

fn cells(line: &str, delimiter: u8) -> Vec<String> {
    // Building a reader takes longer than reading a video's whole file with it.
    if !line.contains('"') {
        return line.split(delimiter as char).map(Into::into).collect();
    }
    reader(line.as_bytes(), delimiter, true)
        .records()
        .flatten()
        .next()
        .map_or(Vec::new(), |row| row.iter().map(Into::into).collect())
}

/// The row that names a table's columns.
pub struct Header {
    pub delimiter: u8,
    /// Its line, from 1, and the bytes up to the end of that.
    pub line: u64,
    pub end: usize,
    pub width: usize,
    /// As [`columns`] gives them.
    pub columns: [Option<usize>; 4],
}

impl Header {
    /// Bytes in which the header is looked for, below any title.
    pub const REACH: usize = 16 << 10;

    /// The first row of a table's `start` whose columns are enough.
    pub fn find(start: &[u8], is_enough: impl Fn([Option<usize>; 4]) -> bool) -> Option<Self> {
        let (mut end, mut line) = (0, 1);
        for bytes in start[..start.len().min(Self::REACH)].split_inclusive(|byte| b"\r\n".contains(byte)) {
            end += bytes.len();
            let read_with = |delimiter| {
                let names = cells(&String::from_utf8_lossy(bytes), delimiter);
                Self { delimiter, line, end, width: names.len(), columns: columns(names.iter().map(String::as_str)) }
            };
            let delimiters =
                DELIMITERS.into_iter().rev().filter(|delimiter| *delimiter == b',' || bytes.contains(delimiter));
            let readings = delimiters.map(read_with).filter(|header| is_enough(header.columns));
            if let Some(header) = readings.max_by_key(|header| header.width) {
                return Some(header);
            }
            line += u64::from(bytes.ends_with(b"\n"));
        }
        None
    }

    /// The seconds in a cell, or what is wrong with it.
    pub fn time(&self, cell: &str) -> Result<f64, String> {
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
                return seconds(cell).ok_or_else(|| format!("{cell:?} is not a time; give seconds, or H:MM:SS"));
            }
        };
        self.time(&plain.replace(',', "?"))
    }
}

/// Seconds from `12.5`, `01:02.5` or `0:01:02,500`. They must fit the `f32` that they are stored as.
pub fn seconds(text: &str) -> Option<f64> {
    let (text, number) = (text.trim(), |part: &str| part.parse::<f64>().ok());
    let seconds = match text.matches(':').count() {
        0 => number(text)?,
        1 | 2 => text
            .replace(',', ".")
            .split(':')
            .try_fold(0.0, |total, part| Some(total * 60.0 + number(part).filter(|n| n.is_sign_positive())?))?,
        _ => return None,
    };
    storable(seconds)
}

pub fn storable(seconds: f64) -> Option<f64> {
    (seconds as f32).is_finite().then_some(seconds)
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

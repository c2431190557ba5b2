//! Tables and times as people save them: any usual separator, column name and title row.

use std::io::Read;

use csv::{ReaderBuilder, StringRecord};

// The names that each column may go by, best first, in lower case and with only their letters and digits.
pub const ID_NAMES: &[&str] = &["videoid", "video", "vid", "youtubeid", "id"];
/// A bare `id` beside a file's name is more often the row's than the video's.
pub const VIDEO_NAMES: &[&str] =
    &["videoid", "video", "vid", "filename", "videopath", "file", "path", "youtubeid", "id"];
const START_NAMES: &[&str] = &["start", "starttime", "starts", "startsec", "startseconds", "begin"];
const END_NAMES: &[&str] = &["end", "endtime", "ends", "endsec", "endseconds", "stop"];
const TEXT_NAMES: &[&str] = &["text", "caption", "sentence", "subtitle", "transcript"];

/// Of those that fit equally well, the last is taken.
const DELIMITERS: [u8; 4] = *b"|\t;,";

/// Where a table has the columns of a cue.
#[derive(Clone, Copy, Debug, Default)]
pub struct Columns {
    pub id: Option<usize>,
    pub start: Option<usize>,
    pub end: Option<usize>,
    pub text: Option<usize>,
}

impl Columns {
    pub fn among<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let names = Names::new(names);
        Self {
            id: names.place_of(ID_NAMES),
            start: names.place_of(START_NAMES),
            end: names.place_of(END_NAMES),
            text: names.place_of(TEXT_NAMES),
        }
    }

    /// The id may be in the file's name instead.
    pub fn has_cue(self) -> bool {
        self.start.is_some() && self.end.is_some() && self.text.is_some()
    }
}

/// Column names, however they are spelled: `Video ID` is `video_id`.
pub struct Names(Vec<String>);

impl Names {
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self(names.into_iter().map(Self::plain).collect())
    }

    /// In lower case, with only its letters and digits.
    pub fn plain(name: &str) -> String {
        name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
    }

    /// Each is [plain](Self::plain).
    pub fn as_slice(&self) -> &[String] {
        &self.0
    }

    /// Of the first of `wanted` that is there. Those are written as [`ID_NAMES`] are.
    pub fn place_of(&self, wanted: &[&str]) -> Option<usize> {
        wanted.iter().find_map(|wanted| self.0.iter().position(|name| name == wanted))
    }
}

/// Whether quotation marks enclose cells, or are text like any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoting {
    On,
    Off,
}

pub fn reader<R: Read>(input: R, delimiter: u8, quoting: Quoting) -> csv::Reader<R> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).quoting(quoting == Quoting::On).has_headers(false).flexible(true);
    builder.from_reader(input)
}

/// The cells of one line.
pub fn cells(line: &str, delimiter: u8) -> Vec<String> {
    // Building a reader takes longer than reading a video's whole file with it.
    if !line.contains('"') {
        return line.split(delimiter as char).map(Into::into).collect();
    }
    let row = reader(line.as_bytes(), delimiter, Quoting::On).records().flatten().next();
    row.iter().flatten().map(Into::into).collect()
}

/// The row that names a table's columns.
pub struct Header {
    pub delimiter: u8,
    /// Counted from 1.
    pub line: u64,
    /// The bytes up to the first line break after it, and that.
    pub end: usize,
    /// As they are written, with any white space around them.
    pub names: Vec<String>,
    pub columns: Columns,
}

impl Header {
    /// Bytes in which the header is looked for, below any title.
    pub const REACH: usize = 16 << 10;

    /// The first row of a table's `start` that will do for one, by the separator that gives it the most columns.
    pub fn find(start: &[u8], will_do: impl Fn(&Self) -> bool) -> Option<Self> {
        let start = &start[..start.len().min(Self::REACH)];
        let mut end = 0;
        let mut line = 1;
        for row in start.split_inclusive(|byte| b"\r\n".contains(byte)) {
            end += row.len();
            let read_with = |delimiter| {
                let names = cells(&String::from_utf8_lossy(row), delimiter);
                let columns = Columns::among(names.iter().map(String::as_str));
                Self { delimiter, line, end, names, columns }
            };
            // A table of one column has no separator, and counts as having commas.
            let delimiters = DELIMITERS.into_iter().filter(|delimiter| *delimiter == b',' || row.contains(delimiter));
            if let Some(header) = delimiters.map(read_with).filter(&will_do).max_by_key(Self::width) {
                return Some(header);
            }
            line += u64::from(row.ends_with(b"\n"));
        }
        None
    }

    pub fn width(&self) -> usize {
        self.names.len()
    }

    /// The seconds in a cell, or what is wrong with it.
    pub fn time(&self, cell: &str) -> Result<f64, String> {
        let cell = cell.trim();
        let parse =
            |time: &str| seconds(time).ok_or_else(|| format!("{time:?} is not a time; give seconds, or H:MM:SS"));
        let Some(comma) = cell.rfind(',') else { return parse(cell) };
        let point = cell.rfind('.');
        if point.is_some_and(|point| comma < point) {
            return parse(cell.replace(',', "").trim());
        }
        // Tables are separated by semicolons where the comma marks decimals.
        let may_mark_thousands = point.is_none()
            && self.delimiter != b';'
            && cell[comma + 1..].len() == 3
            && !cell.contains(':')
            && !cell.starts_with("0,");
        if may_mark_thousands {
            return Err(format!("the comma in {cell:?} could mark thousands or decimals; write the time with a point"));
        }
        parse(cell.replace('.', "").replace(',', ".").trim())
    }
}

/// Seconds from `12.5`, `01:02.5` or `0:01:02,500`. They must fit the `f32` that they are stored as.
pub fn seconds(text: &str) -> Option<f64> {
    let text = text.trim();
    match text.matches(':').count() {
        0 => storable(text.parse().ok()?),
        1 | 2 => storable(clock_seconds(text)?),
        _ => None,
    }
}

fn clock_seconds(text: &str) -> Option<f64> {
    let mut total = 0.0;
    for part in text.replace(',', ".").split(':') {
        let number = part.parse().ok().filter(|number: &f64| number.is_sign_positive())?;
        total = total * 60.0 + number;
    }
    Some(total)
}

pub fn storable(seconds: f64) -> Option<f64> {
    (seconds as f32).is_finite().then_some(seconds)
}

/// The cells of a list that may be a table: those of its id column if it names one, else all.
pub fn ids_in(text: &str) -> Vec<String> {
    const LINES_THAT_TELL_THE_SEPARATOR: usize = 50;
    const ROWS_THAT_MAY_BE_THE_HEADER: usize = 20;
    let lines = || text.split(['\n', '\r']).filter(|line| !line.trim().is_empty());
    let uses = |delimiter: &u8| {
        lines().take(LINES_THAT_TELL_THE_SEPARATOR).filter(|line| line.contains(*delimiter as char)).count()
    };
    let delimiter = DELIMITERS.into_iter().max_by_key(uses).expect("there are some");
    let rows: Vec<StringRecord> = reader(text.as_bytes(), delimiter, Quoting::On).records().flatten().collect();
    for (at, header) in rows.iter().enumerate().take(ROWS_THAT_MAY_BE_THE_HEADER) {
        if let Some(column) = Columns::among(header).id {
            return rows[at + 1..].iter().filter_map(|row| row.get(column)).map(Into::into).collect();
        }
    }
    // A file name may have the separator in it, so whole lines count too.
    rows.iter().flatten().chain(lines()).map(Into::into).collect()
}

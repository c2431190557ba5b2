//! Cuts a caption file into a record for each video, which is cheap, and parses a record, which is not.

use std::path::Path;

use reelpack_dataset::id::Naming;
use reelpack_dataset::read_text;
use reelpack_runtime::{Error, Result};

use super::file::CaptionFile;
use super::format::{Format, OneVideo};
use super::names::listed_video;
use crate::formats::columns::{self, Entry};
use crate::formats::grouped::{Group, Grouped, RowReader, Runs};
use crate::formats::parsed::Parsed;
use crate::formats::{delimited, json_lines, markup, parquet, pickle, raw_caption, subtitles, transcript};
use crate::rows::input::MAX_RECORD_BYTES;
use crate::track::{Reading, Track};

/// One video's captions, not yet parsed.
pub struct Record<'a> {
    file: &'a CaptionFile,
    /// Empty for a problem that is no video's.
    pub id: String,
    /// Where it starts, in a file of many videos.
    line: Option<usize>,
    pub bytes: u64,
    pub content: Content,
}

pub enum Content {
    /// `{"start": [...], "end": [...], "text": [...]}`.
    Columns(Vec<u8>),
    Rows(Runs),
    WholeFile(OneVideo),
    Bad(String),
}

/// A track, and what was wrong with the cues that it lacks.
pub struct ParsedTrack {
    pub track: Track,
    pub problems: Vec<String>,
}

impl<'a> Record<'a> {
    /// Stands for what is left of a file that cannot be read on.
    pub fn bad_file(file: &'a CaptionFile, problem: String) -> Self {
        Self { file, id: String::new(), line: None, bytes: 0, content: Content::Bad(problem) }
    }

    /// Each problem comes with its file, line and video.
    pub fn parse(self, reading: Reading) -> Result<ParsedTrack, String> {
        let Self { file, id, line, content, .. } = self;
        let placed = |problem: String| {
            let line = line.map_or(String::new(), |line| format!(" line {line}:"));
            let video = if id.is_empty() { String::new() } else { format!(" video {id:?}:") };
            format!("{}:{line}{video} {problem}", file.path.display())
        };
        let Parsed { cues, problems } = content.parse(&file.path, reading).map_err(placed)?;
        let problems = problems.into_iter().map(placed).collect();
        Ok(ParsedTrack { track: Track { id, source: file.source.clone(), cues }, problems })
    }
}

impl Content {
    fn parse(self, path: &Path, reading: Reading) -> Result<Parsed, String> {
        let keeps_markup = matches!(self, Self::Columns(_)) && reading != Reading::WithoutMarkup;
        let whole_text = || read_text(path).map_err(|error| Error::from(error).without_path());
        let mut parsed = match self {
            Self::Bad(problem) => return Err(problem),
            Self::Columns(json) => columns::parse(&json, reading)?,
            Self::Rows(runs) => runs.unpack(),
            Self::WholeFile(OneVideo::Subtitles) => subtitles::parse(&whole_text()?)?,
            Self::WholeFile(OneVideo::Transcript) => transcript::parse(&whole_text()?)?,
            Self::WholeFile(OneVideo::Delimited) => delimited::one_video(path).map_err(Error::without_path)?,
        };
        if !keeps_markup {
            for cue in &mut parsed.cues {
                markup::remove(&mut cue.text);
            }
        }
        Ok(parsed)
    }
}

/// The records of one file, in its order.
pub struct Records<'a> {
    file: &'a CaptionFile,
    naming: Naming,
    reader: Reader<'a>,
}

enum Reader<'a> {
    RawCaption(raw_caption::Entries<'a>),
    Pickle(pickle::Entries),
    Table(Grouped),
    /// `None` once it has been given.
    OneVideo(Option<Content>),
}

impl<'a> Records<'a> {
    pub fn open(file: &'a CaptionFile, naming: Naming) -> Result<Self> {
        let table = |rows: RowReader| Grouped::new(&file.path, rows, &|id| listed_video(id, naming)).map(Reader::Table);
        let one_video = |content| Reader::OneVideo(Some(content));
        let reader = match &file.format {
            Format::RawCaption => Reader::RawCaption(raw_caption::Entries::open(&file.path)?),
            Format::Pickle => Reader::Pickle(pickle::Entries::open(&file.path)?),
            Format::Delimited => table(delimited::rows)?,
            Format::JsonLines => table(json_lines::rows)?,
            Format::Parquet => table(parquet::rows)?,
            Format::OneVideo(_) if file.stamp.bytes > MAX_RECORD_BYTES as u64 => {
                one_video(Content::Bad("is over the limit of 64 MB for one video; cut it".into()))
            }
            Format::OneVideo(format) => one_video(Content::WholeFile(*format)),
            Format::Refused(reason) => one_video(Content::Bad(reason.clone())),
        };
        Ok(Self { file, naming, reader })
    }

    pub fn next(&mut self) -> Result<Option<Record<'a>>> {
        let Self { file, naming, .. } = *self;
        let of_entry = |Entry { id, line, json }| {
            let bytes = json.len() as u64;
            Record { file, id: listed_video(id, naming), line, bytes, content: Content::Columns(json) }
        };
        let of_group = |Group { id, bytes, runs }| Record {
            file,
            id,
            line: None,
            bytes,
            content: runs.map_or_else(Content::Bad, Content::Rows),
        };
        let of_file = |content| Record { file, id: file.id.clone(), line: None, bytes: file.stamp.bytes, content };
        Ok(match &mut self.reader {
            Reader::RawCaption(entries) => entries.next()?.map(of_entry),
            Reader::Pickle(entries) => entries.next()?.map(of_entry),
            Reader::Table(groups) => groups.next()?.map(of_group),
            Reader::OneVideo(content) => content.take().map(of_file),
        })
    }
}

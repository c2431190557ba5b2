//! Cuts caption files into a record for each video, which is cheap, and parses a record, which is not.

use std::path::Path;

use reelpack_dataset::read_text;
use reelpack_runtime::{Error, Result};

use super::Context;
use super::file::{CaptionFile, recorded_video};
use super::format::{Format, OneVideo};
use super::grouped::{Group, Grouped, Runs};
use super::tables;
use crate::formats::parsed::Parsed;
use crate::formats::table::Scope;
use crate::formats::{ass, columns, pickle, sample, subtitles, transcript, xml};
use crate::meaning::{Origin, Verdict};
use crate::rows::input::MAX_RECORD_BYTES;
use crate::rows::json::{Entries, Entry};
use crate::track::{Cue, Kind, Track};

/// One video's captions, not yet parsed.
pub struct Record<'a> {
    pub file: &'a CaptionFile,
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
    /// With the verdict on their table.
    Rows(Runs, Verdict),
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
    pub fn parse(self, context: Context) -> Result<ParsedTrack, String> {
        let Self { file, id, line, content, .. } = self;
        let mut track = Track { id, source: file.source.clone(), ..Track::default() };
        let outcome = content.read_into(&mut track, &file.path, context);
        let placed = |problem: String| {
            let line = line.map_or(String::new(), |line| format!(" line {line}:"));
            let video = if track.id.is_empty() { String::new() } else { format!(" video {:?}:", track.id) };
            format!("{}:{line}{video} {problem}", file.path.display())
        };
        let problems = outcome.map_err(placed)?.into_iter().map(placed).collect();
        Ok(ParsedTrack { track, problems })
    }
}

impl Content {
    /// Returns what was wrong with the cues that are left out.
    fn read_into(self, track: &mut Track, path: &Path, context: Context) -> Result<Vec<String>, String> {
        let (parsed, origin, verdict) = match self {
            Self::Bad(problem) => return Err(problem),
            Self::Columns(json) => (columns::parse(&json, context.pass.reading)?, Origin::Record, None),
            Self::Rows(runs, verdict) => (runs.unpack(), Origin::Other, Some(verdict)),
            Self::WholeFile(format) => (format.parse(path, context)?, format.origin(), None),
        };
        context.interpreter().interpret(parsed, origin, verdict, track)
    }
}

impl OneVideo {
    fn parse(self, path: &Path, context: Context) -> Result<Parsed, String> {
        let whole_text = || read_text(path).map_err(|error| Error::from(error).without_path());
        match self {
            Self::Subtitles => subtitles::parse(&whole_text()?),
            Self::Ass => ass::parse(&whole_text()?),
            Self::Xml => xml::parse(&whole_text()?),
            Self::Transcript => transcript::parse(&whole_text()?, context.options),
            Self::PlainText => Ok(Parsed { cues: vec![Cue::untimed(whole_text()?)], ..Parsed::of_kind(Kind::Written) }),
            Self::Sample => sample::parse(&whole_text()?),
            Self::Table(container) => {
                let mut parsed = Parsed::default();
                container.read(path, Scope::OneVideo, context.options, &mut parsed).map_err(Error::without_path)?;
                Ok(parsed)
            }
        }
    }

    fn origin(self) -> Origin {
        if matches!(self, Self::Subtitles | Self::Ass | Self::Xml) { Origin::Subtitles } else { Origin::Other }
    }
}

/// The records of one file in its order, or of all the files of written captions.
pub struct Records<'a> {
    file: &'a CaptionFile,
    context: Context<'a>,
    reader: Reader<'a>,
}

enum Reader<'a> {
    RawCaption(Entries<'a>),
    Pickle(pickle::Entries),
    Tables(Grouped<'a>, Verdict),
    /// `None` once it has been given.
    OneVideo(Option<Content>),
}

impl<'a> Records<'a> {
    /// `files` is not empty.
    pub fn open(files: &'a [CaptionFile], context: Context<'a>) -> Result<Self> {
        let file = &files[0];
        let one_video = |content| Reader::OneVideo(Some(content));
        let reader = match &file.format {
            Format::RawCaption => Reader::RawCaption(Entries::open(&file.path)?),
            Format::Pickle => Reader::Pickle(pickle::Entries::open(&file.path)?),
            Format::TimedTable(_) | Format::Written(_) => {
                let groups = tables::gather(files, context)?;
                let verdict = tables::survey(&groups, file, context)?;
                Reader::Tables(groups, verdict)
            }
            Format::OneVideo(_) if file.stamp.bytes > MAX_RECORD_BYTES as u64 => {
                one_video(Content::Bad("is over the limit of 64 MB for one video; cut it".into()))
            }
            Format::OneVideo(format) => one_video(Content::WholeFile(*format)),
            Format::Refused(reason) => one_video(Content::Bad(reason.clone())),
        };
        Ok(Self { file, context, reader })
    }

    pub fn next(&mut self) -> Result<Option<Record<'a>>> {
        let Self { file, context, .. } = *self;
        let of_entry = |Entry { id, line, json }| {
            let bytes = json.len() as u64;
            Record {
                file,
                id: recorded_video(id, context.options.naming),
                line,
                bytes,
                content: Content::Columns(json),
            }
        };
        let of_group = |Group { id, file, bytes, runs }, verdict| {
            let content = runs.map_or_else(Content::Bad, |runs| Content::Rows(runs, verdict));
            Record { file, id, line: None, bytes, content }
        };
        let of_file = |content| Record { file, id: file.id.clone(), line: None, bytes: file.stamp.bytes, content };
        Ok(match &mut self.reader {
            Reader::RawCaption(entries) => entries.next()?.map(of_entry),
            Reader::Pickle(entries) => entries.next()?.map(of_entry),
            Reader::Tables(groups, verdict) => groups.next()?.map(|group| of_group(group, *verdict)),
            Reader::OneVideo(content) => content.take().map(of_file),
        })
    }
}

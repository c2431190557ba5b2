//! Tells which format a caption file has.

use std::path::Path;

use reelpack_dataset::{has_extension, read_text};
use reelpack_runtime::{Error, Result};

use crate::formats::benchmarks::Benchmark;
use crate::formats::table::{Container, Layout, Scope, Unfit};
use crate::formats::{columns, sample, subtitles, transcript, xml};
use crate::options::Options;
use crate::rows::input::{lines, start_of};
use crate::rows::json::Entries;
use crate::rows::{delimited, json_lines, parquet};
use crate::track::Reading;

/// Of the files that are looked for in folders, in the order in which they are preferred.
pub const EXTENSIONS: &[&str] = &[
    "vtt", "srt", "json3", "srv3", "ytt", "ttml", "dfxp", "ass", "ssa", "sbv", "srv2", "srv1", "json", "xml", "csv",
    "tsv", "jsonl", "ndjson", "parquet", "txt",
];
/// Entries of a JSON object, and bytes of a text, that are looked at to tell what it holds.
const TELLING_ENTRIES: usize = 16;
const TELLING_BYTES: usize = 4 << 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Format {
    OneVideo(OneVideo),
    RawCaption,
    Pickle,
    /// A table whose unit and kind of text its rows must tell.
    TimedTable(Container),
    /// Written captions by their very format, so that those of several files add up.
    Written(Annotations),
    /// It is not to be read, for this reason.
    Refused(String),
}

/// The formats that have no ids, so that a file's name tells its video.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OneVideo {
    Subtitles,
    Ass,
    Xml,
    Transcript,
    Table(Container),
    PlainText,
    /// WebDataset's `KEY.json`, with a caption among its fields.
    Sample,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Annotations {
    Table(Container),
    Benchmark(Benchmark),
}

/// Why a file is looked at, which decides what becomes of a doubtful one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    /// The user named it, so it must hold captions.
    Named,
    /// It lies in a folder that has no videos.
    AmongCaptions,
    NamedAfterVideo,
    /// It may be about anything.
    AmongVideos,
}

impl Format {
    /// `None` if the file is about something else.
    pub fn of(path: &Path, setting: Setting, options: &Options) -> Result<Option<Self>> {
        Examination { path, setting, options }.format()
    }

    /// The same for a member of an archive that is named after a video.
    pub fn of_sample(path: &Path, setting: Setting, options: &Options) -> Result<Option<Self>> {
        match Self::of(path, setting, options)? {
            None if has_extension(path, &["json"]) && sample::parse(&read_text(path)?).is_ok() => {
                Ok(Some(Self::OneVideo(OneVideo::Sample)))
            }
            format => Ok(format),
        }
    }

    pub fn of_named(path: &Path, options: &Options) -> Result<Self> {
        match Self::of(path, Setting::Named, options)? {
            Some(Self::Refused(reason)) => Err(Error::invalid(path, reason)),
            Some(format) => Ok(format),
            None => {
                Err(Error::invalid(path, format!("is in no caption format; give .pkl, .{}", EXTENSIONS.join(", ."))))
            }
        }
    }

    pub fn is_refused(&self) -> bool {
        matches!(self, Self::Refused(_))
    }

    pub fn is_written(&self) -> bool {
        matches!(self, Self::Written(_))
    }

    /// A refused file counts as its namesake's, so that a better one can take its place.
    pub fn is_of_one_video(&self) -> bool {
        matches!(self, Self::OneVideo(_) | Self::Refused(_))
    }
}

struct Examination<'a> {
    path: &'a Path,
    setting: Setting,
    options: &'a Options,
}

impl Examination<'_> {
    fn format(&self) -> Result<Option<Format>> {
        let one_video = |format| Ok(Some(Format::OneVideo(format)));
        let extension = self.path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match extension.as_str() {
            "vtt" | "srt" | "sbv" => one_video(OneVideo::Subtitles),
            "ass" | "ssa" => one_video(OneVideo::Ass),
            "ttml" | "dfxp" | "srv1" | "srv2" | "srv3" | "ytt" => one_video(OneVideo::Xml),
            "xml" if self.setting == Setting::Named || xml::has_cues(&self.start()?) => one_video(OneVideo::Xml),
            "json3" => one_video(OneVideo::Transcript),
            "json" if self.has_object_lines()? => self.of_table(Container::JsonLines),
            "json" => self.of_json(),
            "txt" => self.of_text(),
            "pkl" | "pickle" => Ok(Some(Format::Pickle)),
            "parquet" if self.setting != Setting::Named && parquet::Table::open(self.path)?.is_ours() => Ok(None),
            "parquet" => self.of_table(Container::Parquet),
            other if json_lines::EXTENSIONS.contains(&other) => {
                let is_list = Entries::open(self.path)?.is_list()?;
                self.of_table(if is_list { Container::JsonList } else { Container::JsonLines })
            }
            other if delimited::EXTENSIONS.contains(&other) => self.of_table(Container::Delimited),
            _ => Ok(None),
        }
    }

    fn start(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&start_of(self.path, TELLING_BYTES)?).into_owned())
    }

    /// Whether it is JSON Lines, which pandas and `datasets` save under any name.
    fn has_object_lines(&self) -> Result<bool> {
        let start = self.start()?;
        let mut lines = lines(&start).filter(|line| !line.trim().is_empty());
        let is_object = |line: &str| json_lines::parse_object(line.as_bytes()).is_ok();
        Ok(lines.next().is_some_and(is_object) && lines.next().is_some())
    }

    fn of_table(&self, container: Container) -> Result<Option<Format>> {
        Ok(match container.layout(self.path, self.options)? {
            Ok(layout) => self.of_layout(container, &layout),
            Err(unfit) => self.must_have_cues(container, &unfit).then(|| Format::Refused(unfit.to_string())),
        })
    }

    /// Whether a table without the columns of captions is one that went wrong.
    fn must_have_cues(&self, container: Container, unfit: &Unfit) -> bool {
        let is_json = matches!(container, Container::JsonLines | Container::JsonList);
        match self.setting {
            Setting::Named => true,
            // Programs leave logs and settings in JSON everywhere.
            Setting::AmongCaptions | Setting::NamedAfterVideo => !is_json || matches!(unfit, Unfit::OddTimes(_)),
            Setting::AmongVideos => self.is_called_captions() && matches!(unfit, Unfit::OddTimes(_)),
        }
    }

    fn is_called_captions(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.contains("caption")
    }

    fn of_layout(&self, container: Container, layout: &Layout) -> Option<Format> {
        if layout.may_be_metadata && self.setting != Setting::Named && !self.is_called_captions() {
            return None;
        }
        let numbers_its_rows = layout.has_bare_id && layout.is_timed() && self.setting == Setting::NamedAfterVideo;
        Some(match container {
            _ if layout.scope() == Scope::ManyVideos && !numbers_its_rows => match layout.is_written() {
                true => Format::Written(Annotations::Table(container)),
                false => Format::TimedTable(container),
            },
            Container::JsonList => Format::OneVideo(OneVideo::Transcript),
            _ => Format::OneVideo(OneVideo::Table(container)),
        })
    }

    fn of_json(&self) -> Result<Option<Format>> {
        let benchmark = |benchmark| Some(Format::Written(Annotations::Benchmark(benchmark)));
        let mut entries = Entries::open(self.path)?;
        if entries.is_list()? {
            return self.of_table(Container::JsonList);
        }
        let mut has_only_captions = None;
        for _ in 0..TELLING_ENTRIES {
            let Some(entry) = entries.next()? else { break };
            if transcript::is_cue_list(&entry.id, &entry.json) {
                return Ok(Some(Format::OneVideo(OneVideo::Transcript)));
            }
            if columns::parse(&entry.json, Reading::Verbatim).is_ok() {
                return Ok(Some(Format::RawCaption));
            }
            if let Some(found) = Benchmark::of_entry(&entry) {
                return Ok(benchmark(found));
            }
            has_only_captions = Some(has_only_captions.unwrap_or(true) && Benchmark::is_caption_by_id(&entry));
        }
        Ok(match (self.setting, has_only_captions) {
            (Setting::Named, Some(true)) => benchmark(Benchmark::CaptionsById),
            // Its reader can say what is wrong with each record.
            (Setting::Named, _) => Some(Format::RawCaption),
            _ => None,
        })
    }

    fn of_text(&self) -> Result<Option<Format>> {
        let start = self.start()?;
        if Benchmark::is_charades(&start) {
            return Ok(Some(Format::Written(Annotations::Benchmark(Benchmark::Charades))));
        }
        let is_of_its_video = self.setting == Setting::NamedAfterVideo;
        if let Ok(layout) = Container::Delimited.layout(self.path, self.options)?
            && (layout.is_timed() || !is_of_its_video)
        {
            return Ok(self.of_layout(Container::Delimited, &layout));
        }
        Ok(match self.setting {
            Setting::AmongVideos => None,
            _ if subtitles::has_cue(&start) => Some(Format::OneVideo(OneVideo::Subtitles)),
            Setting::AmongCaptions if self.is_about_its_folder() => None,
            _ => Some(Format::OneVideo(OneVideo::PlainText)),
        })
    }

    fn is_about_its_folder(&self) -> bool {
        let stem = self.path.file_stem().unwrap_or_default();
        ["readme", "license", "licence", "notes", "archive"].iter().any(|name| stem.eq_ignore_ascii_case(name))
    }
}

//! Tells which format a caption file has.

use std::path::Path;

use reelpack_dataset::has_extension;
use reelpack_runtime::{Error, Result};

use crate::formats::{columns, delimited, json_lines, raw_caption, transcript};
use crate::rows;
use crate::track::Reading;

/// Entries of a JSON object that are looked at to tell what it holds.
const TELLING_ENTRIES: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub enum Format {
    OneVideo(OneVideo),
    RawCaption,
    Pickle,
    Delimited,
    JsonLines,
    Parquet,
    /// It is not to be read, for this reason.
    Refused(String),
}

/// The formats that have no ids, so that a file's name tells its video.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OneVideo {
    Subtitles,
    Transcript,
    Delimited,
}

impl Format {
    /// `None` if the file holds no captions that we know.
    pub fn of(path: &Path) -> Result<Option<Self>> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match extension.as_str() {
            "vtt" | "srt" => Ok(Some(Self::OneVideo(OneVideo::Subtitles))),
            "json3" => Ok(Some(Self::OneVideo(OneVideo::Transcript))),
            "json" => Self::of_json(path),
            "pkl" | "pickle" => Ok(Some(Self::Pickle)),
            "parquet" => Ok(Some(Self::Parquet)),
            other if rows::json_lines::EXTENSIONS.contains(&other) => {
                Ok(json_lines::has_cues(path)?.then_some(Self::JsonLines))
            }
            other if rows::delimited::EXTENSIONS.contains(&other) => Self::of_delimited(path),
            _ => Ok(None),
        }
    }

    /// Of a file that the user named, which therefore must hold captions.
    pub fn of_named(path: &Path) -> Result<Self> {
        match Self::of(path)? {
            Some(format) => Ok(format),
            // Their readers can say what is wrong with each record.
            None if has_extension(path, &["json"]) => Ok(Self::RawCaption),
            None if has_extension(path, rows::json_lines::EXTENSIONS) => Ok(Self::JsonLines),
            None if has_extension(path, rows::delimited::EXTENSIONS) => Err(Error::invalid(path, delimited::NO_HEADER)),
            None => {
                let known = ".json, .pkl, .csv, .tsv, .jsonl, .parquet, .vtt, .srt or .json3";
                Err(Error::invalid(path, format!("is in no caption format; give {known}")))
            }
        }
    }

    fn of_delimited(path: &Path) -> Result<Option<Self>> {
        let Some(layout) = delimited::Layout::find(path)? else { return Ok(None) };
        Ok(Some(if layout.has_ids() { Self::Delimited } else { Self::OneVideo(OneVideo::Delimited) }))
    }

    fn of_json(path: &Path) -> Result<Option<Self>> {
        let mut entries = raw_caption::Entries::open(path)?;
        if entries.is_list()? {
            return Ok(None);
        }
        for _ in 0..TELLING_ENTRIES {
            let Some(entry) = entries.next()? else { break };
            if transcript::is_cue_list(&entry.id, &entry.json) {
                return Ok(Some(Self::OneVideo(OneVideo::Transcript)));
            }
            if columns::parse(&entry.json, Reading::Verbatim).is_ok() {
                return Ok(Some(Self::RawCaption));
            }
        }
        Ok(None)
    }

    pub fn is_refused(&self) -> bool {
        matches!(self, Self::Refused(_))
    }

    /// A refused file counts as its namesake's, so that a better one can take its place.
    pub fn is_of_one_video(&self) -> bool {
        matches!(self, Self::OneVideo(_) | Self::Refused(_))
    }
}

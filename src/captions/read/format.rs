//! Tells which format a caption file has, and hands it to the reader of that format.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::{fs, iter};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{
    MAX_RECORD_BYTES, Parsed, Reading, Record, delimited, folder, parquet, pickle, raw_caption, subtitles, table, text,
    transcript,
};
use crate::{Error, Result};
use reelpack_dataset::IoContext;
use reelpack_dataset::Stamp;
use reelpack_dataset::has_extension;

#[derive(Clone, Debug, PartialEq)]
pub enum Format {
    // Of one video, in the order in which they are preferred.
    Subtitles,
    Transcript,
    Cues,
    // Of many.
    RawCaption,
    Pickle,
    Delimited,
    JsonLines,
    Parquet,
    /// It is not to be read, for this reason.
    Refused(String),
}

impl Format {
    /// `None` if the file holds no captions that we know.
    pub fn of(path: &Path) -> Result<Option<Self>> {
        Ok(match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
            Some("vtt" | "srt") => Some(Self::Subtitles),
            Some("json3") => Some(Self::Transcript),
            Some("pkl" | "pickle") => Some(Self::Pickle),
            Some("jsonl" | "ndjson") => table::has_cue_lines(path)?.then_some(Self::JsonLines),
            Some("parquet") => Some(Self::Parquet),
            Some("csv" | "tsv" | "tab" | "txt") => {
                delimited::Header::find(path)?.map(|header| if header.has_ids() { Self::Delimited } else { Self::Cues })
            }
            Some("json") => raw_caption::Records::new(path.into(), open_text(path)?).format()?,
            _ => None,
        })
    }

    pub fn is_of_one_video(&self) -> bool {
        matches!(self, Self::Subtitles | Self::Transcript | Self::Cues | Self::Refused(_))
    }
}

#[derive(Clone, Debug)]
pub struct File {
    pub path: Arc<Path>,
    pub stamp: Stamp,
    pub format: Format,
    /// Of its video, if it holds only one.
    pub id: String,
}

impl File {
    /// A file that the user named, which therefore must hold captions.
    pub fn named(path: &Path) -> Result<Self> {
        let format = match Format::of(path)? {
            Some(format) => format,
            // Its reader can say what is wrong with each record.
            None if has_extension(path, &["json"]) => Format::RawCaption,
            None if has_extension(path, &["jsonl", "ndjson"]) => Format::JsonLines,
            None if has_extension(path, &["csv", "tsv", "tab", "txt"]) => {
                return Err(Error::invalid(path, delimited::NO_HEADER));
            }
            None => {
                return Err(Error::invalid(
                    path,
                    "is in no caption format; give .json, .pkl, .csv, .tsv, .jsonl, .parquet, .vtt, .srt or .json3",
                ));
            }
        };
        let id =
            folder::id_and_language(&path.file_stem().unwrap_or_default().to_string_lossy(), |_| false).0.to_owned();
        Ok(Self { path: path.into(), stamp: Stamp::of(path).or_cannot("open", path)?, format, id })
    }

    /// Ends after its first error.
    pub fn records(&self) -> impl Iterator<Item = Result<Record>> {
        let mut next: Option<NextRecord> = Some(self.reader().unwrap_or_else(|error| once(Err(error))));
        iter::from_fn(move || {
            let record = next.as_mut()?().transpose()?;
            next.take_if(|_| record.is_err());
            Some(record)
        })
    }

    fn reader(&self) -> Result<NextRecord> {
        let path = self.path.clone();
        let grouped = |mut table: table::Grouped| Box::new(move || table.next()) as NextRecord;
        Ok(match &self.format {
            Format::RawCaption => {
                let mut records = raw_caption::Records::new(path.clone(), open_text(&path)?);
                Box::new(move || records.next())
            }
            Format::Pickle => {
                let mut records = pickle::Records::open(path)?;
                Box::new(move || records.next())
            }
            Format::Delimited => grouped(table::Grouped::new(path, delimited::rows)?),
            Format::JsonLines => grouped(table::Grouped::new(path, table::json_lines)?),
            Format::Parquet => grouped(table::Grouped::new(path, parquet::rows)?),
            format => {
                let content = match format {
                    Format::Refused(reason) => Content::Bad(reason.clone()),
                    _ if self.stamp.bytes > MAX_RECORD_BYTES as u64 => {
                        Content::Bad("is over the limit of 64 MB for one video; cut it".into())
                    }
                    format => Content::File(format.clone()),
                };
                once(Ok(Record { id: self.id.clone(), path, line: 0, bytes: self.stamp.bytes, content }))
            }
        })
    }
}

type NextRecord = Box<dyn FnMut() -> Result<Option<Record>>>;

fn once(record: Result<Record>) -> NextRecord {
    let mut slot = Some(record);
    Box::new(move || slot.take().transpose())
}

pub enum Content {
    /// `{"start": [...], "end": [...], "text": [...]}`.
    Columns(Vec<u8>),
    /// Runs of a table's rows, as [`table`] packed them.
    Rows(Vec<Vec<u8>>),
    /// The whole file.
    File(Format),
    Bad(String),
}

impl Content {
    pub fn parse(self, path: &Path, reading: Reading) -> Result<Parsed, String> {
        let keeps_markup = matches!(self, Self::Columns(_)) && reading != Reading::WithoutMarkup;
        let mut parsed = match self {
            Self::Bad(problem) => return Err(problem),
            Self::Columns(json) => raw_caption::parse(&json, reading == Reading::LikeMmpt)?,
            Self::Rows(runs) => table::unpack(&runs),
            Self::File(Format::Cues) => delimited::one_video(path).map_err(Error::without_path)?,
            Self::File(format) => {
                let text = reelpack_dataset::read_text(path).map_err(|error| Error::from(error).without_path())?;
                if format == Format::Subtitles { subtitles::parse(&text)? } else { transcript::parse(&text)? }
            }
        };
        if !keeps_markup {
            parsed.cues.iter_mut().for_each(|cue| text::remove_markup(&mut cue.text));
        }
        Ok(parsed)
    }
}

/// UTF-8, or UTF-16 with a byte-order mark, as UTF-8.
pub fn open_text(path: &Path) -> Result<impl Read + use<>> {
    let file = fs::File::open(path).or_cannot("open", path)?;
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file))
}

//! Writes tracks one by one as `raw_caption.json` or as MMPT's pickle of JSON strings.

use std::path::Path;

use reelpack_dataset::pickle::op;
use reelpack_dataset::{Checksum, NewFile};
use serde::Serialize;

use super::Track;
use crate::{Error, Result};
use reelpack_dataset::has_extension;
use reelpack_dataset::is_same_file;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Pickle,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        if has_extension(path, &["json"]) {
            Ok(Self::Json)
        } else if has_extension(path, &["pkl", "pickle"]) {
            Ok(Self::Pickle)
        } else {
            Err(Error::Usage(format!("{}: --out must end in .pkl or .json", path.display())))
        }
    }

    /// One entry of the file, for [`Writer::append`].
    pub fn encode(self, Track { id, cues }: &Track) -> Vec<u8> {
        #[derive(Serialize)]
        struct Columns<'a> {
            start: Vec<f64>,
            end: Vec<f64>,
            text: Vec<&'a str>,
        }
        let columns = Columns {
            start: cues.iter().map(|cue| cue.start).collect(),
            end: cues.iter().map(|cue| cue.end).collect(),
            text: cues.iter().map(|cue| &*cue.text).collect(),
        };
        let record = serde_json::to_vec(&columns).expect("plain data");
        let header = |bytes: &[u8]| [&[op::BINUNICODE][..], &(bytes.len() as u32).to_le_bytes()].concat();
        match self {
            Self::Json => [&serde_json::to_vec(id).expect("a string")[..], b": ", &record].concat(),
            Self::Pickle => {
                [&header(id.as_bytes())[..], id.as_bytes(), &header(&record), &record, &[op::SETITEM]].concat()
            }
        }
    }
}

pub struct Writer {
    format: Format,
    file: NewFile,
    is_empty: bool,
}

impl Writer {
    pub fn create(path: &Path, format: Format) -> Result<Self> {
        let mut file = NewFile::create(path)?;
        file.append(if format == Format::Json { b"{\n" } else { &[op::PROTO, 2, op::EMPTY_DICT] })?;
        Ok(Self { format, file, is_empty: true })
    }

    pub fn append(&mut self, entry: &[u8]) -> Result<()> {
        if !std::mem::take(&mut self.is_empty) && self.format == Format::Json {
            self.file.append(b",\n")?;
        }
        Ok(self.file.append(entry)?)
    }

    pub fn commit(mut self) -> Result<Checksum> {
        self.file.append(if self.format == Format::Json { b"\n}\n" } else { &[op::STOP] })?;
        Ok(self.file.commit()?)
    }
}

/// Refuses an output that would replace its own input: the raw captions may be the only copy.
pub fn must_differ(input: &Path, output: &Path) -> Result<()> {
    if is_same_file(input, output) {
        return Err(Error::Usage(format!(
            "{}: the output would replace the input; choose another --out",
            output.display()
        )));
    }
    Ok(())
}

//! A file of cues: a line for each video, in the JSON that MMPT's pickle has.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Store;
use crate::{Error, IoContext, Result, SharedFile, Xxh3};

/// Where one video's line is. The hash tells that it is that video's, and whether its text has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span {
    pub offset: u64,
    pub bytes: u32,
    pub xxh3: Xxh3,
}

impl Span {
    /// Where the next line starts.
    pub fn end(self) -> u64 {
        self.offset + u64::from(self.bytes) + 1
    }
}

#[derive(Clone)]
pub struct CueFile(pub SharedFile);

impl CueFile {
    pub fn read(&self, span: Span) -> Result<Vec<u8>> {
        let path = self.0.path();
        match self.0.read_at(span.offset, span.bytes as usize) {
            Ok(line) if Xxh3::of(&line) == span.xxh3 => Ok(line),
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error).or_cannot("read", path),
            _ => Err(Error::invalid(path, format!("is damaged at byte {}; {}", span.offset, Store::REMEDY))),
        }
    }
}

pub struct CueWriter<W> {
    output: W,
    /// For messages.
    path: PathBuf,
    offset: u64,
}

impl<W: Write> CueWriter<W> {
    pub fn new(output: W, path: &Path) -> Self {
        Self { output, path: path.to_owned(), offset: 0 }
    }

    pub fn append(&mut self, line: &[u8]) -> Result<Span> {
        let span = Span { offset: self.offset, bytes: line.len() as u32, xxh3: Xxh3::of(line) };
        self.output.write_all(line).and_then(|()| self.output.write_all(b"\n")).or_cannot("write", &self.path)?;
        self.offset = span.end();
        Ok(span)
    }

    pub fn into_inner(self) -> W {
        self.output
    }
}

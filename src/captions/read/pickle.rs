//! MMPT's caption pickles: a dict from video id to a JSON string.
//!
//! General readers build the whole dict, which is over 10 GB for HowTo100M. This one streams, and
//! knows only the opcodes that such a dict is made of, so nothing in a pickle can ever run.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use super::format::Content;
use super::{MAX_RECORD_BYTES, Record};
use crate::error::IoContext;
use crate::{Error, Result};

/// The opcodes, by the names of Python's `pickletools`.
pub mod op {
    pub const PROTO: u8 = 0x80;
    pub const FRAME: u8 = 0x95;
    pub const EMPTY_DICT: u8 = b'}';
    pub const MARK: u8 = b'(';
    pub const SHORT_BINUNICODE: u8 = 0x8c;
    pub const BINUNICODE: u8 = b'X';
    pub const MEMOIZE: u8 = 0x94;
    pub const BINPUT: u8 = b'q';
    pub const LONG_BINPUT: u8 = b'r';
    pub const BINGET: u8 = b'h';
    pub const LONG_BINGET: u8 = b'j';
    pub const SETITEM: u8 = b's';
    pub const SETITEMS: u8 = b'u';
    pub const STOP: u8 = b'.';
}

/// Where a string lies in the file, and its length.
type Span = (u64, usize);

pub(super) struct Records {
    path: Arc<Path>,
    reader: BufReader<File>,
    offset: u64,
    has_dict: bool,
    latest: Span,
    /// Strings that the pickle may refer to again. Python numbers them in order.
    memo: Vec<Span>,
}

impl Records {
    pub fn new(path: Arc<Path>, file: File) -> Self {
        Self {
            path,
            reader: BufReader::with_capacity(1 << 20, file),
            offset: 0,
            has_dict: false,
            latest: (0, 0),
            memo: Vec::new(),
        }
    }

    pub fn next(&mut self) -> Result<Option<Record>> {
        let problem = match self.pair() {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => "is cut short".into(),
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                format!("has something else near byte {}", self.offset)
            }
            result => return Ok(result.or_cannot("read", &self.path)?),
        };
        Err(Error::invalid(
            &self.path,
            format!(
                "should be a pickled dict from video id to JSON string, but {problem}; \
                 make it again, or save it as JSON"
            ),
        ))
    }

    fn pair(&mut self) -> io::Result<Option<Record>> {
        let Some(id) = self.string()? else { return Ok(None) };
        let id = String::from_utf8(id).map_err(|_| ErrorKind::InvalidData)?;
        let json = self.string()?.ok_or(ErrorKind::InvalidData)?;
        Ok(Some(Record {
            id,
            path: self.path.clone(),
            line: 0,
            bytes: json.len() as u64,
            content: Content::Columns(json),
        }))
    }

    /// The next key or value; `None` at the end.
    fn string(&mut self) -> io::Result<Option<Vec<u8>>> {
        loop {
            match self.number(1)? as u8 {
                op::PROTO => drop(self.number(1)?),
                op::FRAME => drop(self.number(8)?),
                op::EMPTY_DICT if !self.has_dict => self.has_dict = true,
                _ if !self.has_dict => return Err(ErrorKind::InvalidData.into()),
                op::MARK | op::SETITEM | op::SETITEMS => {}
                op::MEMOIZE => self.memo.push(self.latest),
                code @ (op::BINPUT | op::LONG_BINPUT) => {
                    if self.number(if code == op::BINPUT { 1 } else { 4 })? != self.memo.len() {
                        return Err(ErrorKind::InvalidData.into());
                    }
                    self.memo.push(self.latest);
                }
                code @ (op::BINGET | op::LONG_BINGET) => {
                    let index = self.number(if code == op::BINGET { 1 } else { 4 })?;
                    let &(offset, len) = self.memo.get(index).ok_or(ErrorKind::InvalidData)?;
                    let mut bytes = vec![0; len];
                    return self.reader.get_ref().read_exact_at(&mut bytes, offset).map(|()| Some(bytes));
                }
                code @ (op::SHORT_BINUNICODE | op::BINUNICODE) => {
                    let len = self.number(if code == op::BINUNICODE { 4 } else { 1 })?;
                    if len > MAX_RECORD_BYTES {
                        return Err(ErrorKind::InvalidData.into());
                    }
                    self.latest = (self.offset, len);
                    let mut bytes = vec![0; len];
                    return self.fill(&mut bytes).map(|()| Some(bytes));
                }
                op::STOP => return Ok(None),
                _ => return Err(ErrorKind::InvalidData.into()),
            }
        }
    }

    fn number(&mut self, len: usize) -> io::Result<usize> {
        let mut bytes = [0; 8];
        self.fill(&mut bytes[..len]).map(|()| u64::from_le_bytes(bytes) as usize)
    }

    fn fill(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        self.offset += bytes.len() as u64;
        self.reader.read_exact(bytes)
    }
}

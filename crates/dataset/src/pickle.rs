//! Streams the values of a pickle that holds only dicts, lists, counts and strings.
//!
//! General readers build the whole object, which is over 10 GB for HowTo100M's captions, and recurse
//! as deep as it is nested. This one does neither, and knows no opcode by which anything could run.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::{Error, IoContext, Result};

/// The opcodes, by the names of Python's `pickletools`.
pub mod op {
    pub const PROTO: u8 = 0x80;
    pub const FRAME: u8 = 0x95;
    pub const EMPTY_DICT: u8 = b'}';
    pub const EMPTY_LIST: u8 = b']';
    pub const BININT1: u8 = b'K';
    pub const BININT2: u8 = b'M';
    pub const BININT: u8 = b'J';
    pub const APPEND: u8 = b'a';
    pub const APPENDS: u8 = b'e';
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

/// A value, or the start of a container. The caller tells from their order what belongs where.
#[derive(PartialEq, Eq)]
pub enum Atom {
    Dict,
    List,
    Count(usize),
    Text(Vec<u8>),
    End,
}

pub struct Atoms {
    path: PathBuf,
    /// What the file should hold, and the remedy if it does not.
    expected: [&'static str; 2],
    longest_text: usize,
    reader: BufReader<File>,
    offset: u64,
    /// The latest atom, if it was a string.
    latest: Option<Span>,
    /// What the pickle may refer to again. Python numbers these in order.
    memo: Vec<Option<Span>>,
}

impl Atoms {
    pub fn open(path: &Path, expected: [&'static str; 2], longest_text: usize) -> Result<Self> {
        let reader = BufReader::with_capacity(1 << 20, File::open(path).or_cannot("open", path)?);
        Ok(Self { path: path.to_owned(), expected, longest_text, reader, offset: 0, latest: None, memo: Vec::new() })
    }

    pub fn read(&mut self) -> Result<Atom> {
        match self.atom() {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(self.wrong("is cut short")),
            Err(error) if error.kind() == ErrorKind::InvalidData => Err(self.unexpected()),
            result => result.or_cannot("read", &self.path),
        }
    }

    /// The error for an atom that should not have come here.
    pub fn unexpected(&self) -> Error {
        self.wrong(&format!("has something else near byte {}", self.offset))
    }

    fn wrong(&self, problem: &str) -> Error {
        let [content, remedy] = self.expected;
        Error::invalid(&self.path, format!("should be a pickled {content}, but {problem}; {remedy}"))
    }

    fn atom(&mut self) -> io::Result<Atom> {
        let atom = loop {
            match self.number(1)? as u8 {
                op::PROTO => drop(self.number(1)?),
                op::FRAME => drop(self.number(8)?),
                op::MARK | op::SETITEM | op::SETITEMS | op::APPEND | op::APPENDS => {}
                op::MEMOIZE => self.memo.push(self.latest),
                code @ (op::BINPUT | op::LONG_BINPUT) => {
                    if self.number(if code == op::BINPUT { 1 } else { 4 })? != self.memo.len() {
                        return Err(ErrorKind::InvalidData.into());
                    }
                    self.memo.push(self.latest);
                }
                code @ (op::BINGET | op::LONG_BINGET) => {
                    let index = self.number(if code == op::BINGET { 1 } else { 4 })?;
                    let (offset, len) = self.memo.get(index).copied().flatten().ok_or(ErrorKind::InvalidData)?;
                    let mut bytes = vec![0; len];
                    break self.reader.get_ref().read_exact_at(&mut bytes, offset).map(|()| Atom::Text(bytes))?;
                }
                code @ (op::SHORT_BINUNICODE | op::BINUNICODE) => {
                    let len = self.number(if code == op::BINUNICODE { 4 } else { 1 })?;
                    if len > self.longest_text {
                        return Err(ErrorKind::InvalidData.into());
                    }
                    self.latest = Some((self.offset, len));
                    let mut bytes = vec![0; len];
                    return self.fill(&mut bytes).map(|()| Atom::Text(bytes));
                }
                op::EMPTY_DICT => break Atom::Dict,
                op::EMPTY_LIST => break Atom::List,
                op::BININT1 => break Atom::Count(self.number(1)?),
                op::BININT2 => break Atom::Count(self.number(2)?),
                op::BININT => break Atom::Count(self.number(4)?),
                op::STOP => break Atom::End,
                _ => return Err(ErrorKind::InvalidData.into()),
            }
        };
        self.latest = None;
        Ok(atom)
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

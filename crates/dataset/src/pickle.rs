//! Streams the values of a pickle that holds only dicts, lists, counts and strings.
//!
//! General readers build the whole object, which is over 10 GB for HowTo100M's captions, and recurse
//! as deep as it is nested. This one does neither, and knows no opcode by which anything could run.

use std::io::{self, BufReader, ErrorKind, Read};

use crate::{Error, IoContext, Result, SharedFile};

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

/// The most bytes that one video's captions may take.
pub const MAX_CAPTION_BYTES: usize = 64 << 20;

/// Where a string lies in the file.
#[derive(Clone, Copy)]
struct Span {
    offset: u64,
    len: usize,
}

/// What a file should hold.
#[derive(Clone, Copy)]
pub struct Expected {
    pub content: &'static str,
    /// If it holds something else.
    pub remedy: &'static str,
    pub longest_text: usize,
}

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
    expected: Expected,
    reader: BufReader<SharedFile>,
    offset: u64,
    /// The latest atom, if it was a string.
    latest: Option<Span>,
    /// What the pickle may refer to again. Python numbers these in order.
    memo: Vec<Option<Span>>,
}

impl Atoms {
    /// Reads on from just inside the dict that the file must hold.
    pub fn of_dict(file: SharedFile, expected: Expected) -> Result<Self> {
        let reader = BufReader::with_capacity(1 << 20, file);
        let mut atoms = Self { expected, reader, offset: 0, latest: None, memo: Vec::new() };
        if atoms.read()? == Atom::Dict { Ok(atoms) } else { Err(atoms.unexpected()) }
    }

    /// MMPT's captions, for [`Self::next_captions`].
    pub fn of_captions(file: SharedFile) -> Result<Self> {
        let content = "dict from video id to JSON string";
        Self::of_dict(
            file,
            Expected { content, remedy: "make it again, or save it as JSON", longest_text: MAX_CAPTION_BYTES },
        )
    }

    /// The next video's id and JSON.
    pub fn next_captions(&mut self) -> Result<Option<(String, Vec<u8>)>> {
        let id = match self.read()? {
            Atom::End => return Ok(None),
            Atom::Text(id) => String::from_utf8(id).ok(),
            _ => None,
        };
        match (id, self.read()?) {
            (Some(id), Atom::Text(json)) => Ok(Some((id, json))),
            _ => Err(self.unexpected()),
        }
    }

    /// Where the string that was just read lies in the file.
    pub(crate) fn latest_text_offset(&self) -> u64 {
        self.latest.map_or(0, |span| span.offset)
    }

    pub fn read(&mut self) -> Result<Atom> {
        match self.atom() {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(self.wrong("is cut short")),
            Err(error) if error.kind() == ErrorKind::InvalidData => Err(self.unexpected()),
            result => result.or_cannot("read", self.reader.get_ref().path()),
        }
    }

    /// The error for an atom that should not have come here.
    pub fn unexpected(&self) -> Error {
        self.wrong(&format!("has something else near byte {}", self.offset))
    }

    fn wrong(&self, problem: &str) -> Error {
        let Expected { content, remedy, .. } = self.expected;
        Error::invalid(self.reader.get_ref().path(), format!("should be a pickled {content}, but {problem}; {remedy}"))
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
                    let span = self.memo.get(index).copied().flatten().ok_or(ErrorKind::InvalidData)?;
                    self.latest = Some(span);
                    return self.reader.get_ref().read_at(span.offset, span.len).map(Atom::Text);
                }
                code @ (op::SHORT_BINUNICODE | op::BINUNICODE) => {
                    let len = self.number(if code == op::BINUNICODE { 4 } else { 1 })?;
                    if len > self.expected.longest_text {
                        return Err(ErrorKind::InvalidData.into());
                    }
                    self.latest = Some(Span { offset: self.offset, len });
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

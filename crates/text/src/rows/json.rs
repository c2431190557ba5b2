//! The entries of a JSON object, or the items of a list, of any size.
//!
//! HowTo100M's `raw_caption.json` is over 10 GB, so values are cut out by matching brackets and parsed one by one.
//! That also confines a syntax error to its value.

use std::io::Read;
use std::path::Path;

use reelpack_runtime::{Error, IoContext, Result};

use super::input::{MAX_RECORD_BYTES, open_text};

const READ_BYTES: usize = 256 << 10;

/// A value as it was cut from its file, not yet parsed.
pub struct Entry {
    /// Its key. Empty in a list.
    pub id: String,
    /// Where it starts, if the file has lines.
    pub line: Option<usize>,
    pub json: Vec<u8>,
}

pub struct Entries<'a> {
    path: &'a Path,
    reader: Box<dyn Read>,
    buffer: Vec<u8>,
    /// Of the first unread byte, in the buffer.
    position: usize,
    line: usize,
    /// The bracket that ends the file, once the one that opens it has been read.
    closer: Option<u8>,
}

impl<'a> Entries<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let reader = Box::new(open_text(path)?);
        Ok(Self { path, reader, buffer: Vec::new(), position: 0, line: 1, closer: None })
    }

    /// To be asked before the first entry is.
    pub fn is_list(&mut self) -> Result<bool> {
        Ok(self.peek()? == Some(b'['))
    }

    pub fn next(&mut self) -> Result<Option<Entry>> {
        if !self.reach_entry()? {
            return Ok(None);
        }
        let line = Some(self.line);
        let id = if self.closer == Some(b'}') { self.key()? } else { String::new() };
        let json = self.value()?;
        Ok(Some(Entry { id, line, json }))
    }

    fn key(&mut self) -> Result<String> {
        let key = self.value()?;
        let key = serde_json::from_slice(&key).map_err(|_| self.error("expected a name in double quotes, in UTF-8"))?;
        self.expect(b':')?;
        Ok(key)
    }

    /// Reads what comes before an entry, and tells whether there is one.
    fn reach_entry(&mut self) -> Result<bool> {
        if self.closer.is_none() {
            let [opener, closer] = if self.is_list()? { *b"[]" } else { *b"{}" };
            self.expect(opener)?;
            self.closer = Some(closer);
        } else if self.peek()? != self.closer {
            self.expect(b',')?;
        }
        if self.peek()? != self.closer {
            return Ok(true);
        }
        self.skip(1);
        match self.peek()? {
            None => Ok(false),
            Some(_) => Err(self.error("there is more after the closing bracket")),
        }
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            let spaces = self.unread().len() - self.unread().trim_ascii_start().len();
            self.skip(spaces);
            if !self.unread().is_empty() || !self.refill()? {
                return Ok(self.unread().first().copied());
            }
        }
    }

    fn expect(&mut self, wanted: u8) -> Result<()> {
        match self.peek()? {
            Some(byte) if byte == wanted => {
                self.skip(1);
                Ok(())
            }
            Some(byte) => Err(self.error(&format!("expected `{}`, found `{}`", wanted as char, byte.escape_ascii()))),
            None => Err(self.error("the file ends too early")),
        }
    }

    fn value(&mut self) -> Result<Vec<u8>> {
        self.peek()?;
        loop {
            if let Some(len) = value_len(self.unread()) {
                let value = self.unread()[..len].to_vec();
                self.skip(len);
                return Ok(value);
            }
            if self.unread().len() > MAX_RECORD_BYTES {
                return Err(self.error("one video's captions are over the limit of 64 MB, or a bracket is missing"));
            }
            if !self.refill()? {
                return Err(self.error("the file ends inside the record that starts here"));
            }
        }
    }

    fn unread(&self) -> &[u8] {
        &self.buffer[self.position..]
    }

    fn skip(&mut self, len: usize) {
        self.line += memchr::memchr_iter(b'\n', &self.unread()[..len]).count();
        self.position += len;
    }

    /// At least doubles what is unread, so that a long record is scanned only a few times.
    fn refill(&mut self) -> Result<bool> {
        self.buffer.drain(..self.position);
        self.position = 0;
        let wanted = self.buffer.len().max(READ_BYTES);
        let got =
            self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.buffer).or_cannot("read", self.path)?;
        Ok(got > 0)
    }

    fn error(&self, problem: &str) -> Error {
        Error::invalid(self.path, format!("line {}: {problem}; it should be whole JSON, so save it again", self.line))
    }
}

/// The length of the JSON value that `text` starts with, if all of it is there.
fn value_len(text: &[u8]) -> Option<usize> {
    match text.first()? {
        b'"' => string_end(text, 1),
        b'{' => container_len(text, b'{', b'}'),
        b'[' => container_len(text, b'[', b']'),
        _ => memchr::memchr3(b',', b'}', b']', text),
    }
}

fn container_len(text: &[u8], open: u8, close: u8) -> Option<usize> {
    let mut at = 1;
    let mut depth = 1_usize;
    while depth > 0 {
        let found = at + memchr::memchr3(b'"', open, close, &text[at..])?;
        at = found + 1;
        match text[found] {
            b'"' => at = string_end(text, at)?,
            byte if byte == open => depth += 1,
            _ => depth -= 1,
        }
    }
    Some(at)
}

/// The place after the closing quote of the string that `at` is inside.
fn string_end(text: &[u8], mut at: usize) -> Option<usize> {
    loop {
        let found = at + memchr::memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[found] == b'"' {
            return Some(found + 1);
        }
        // The backslash, and the byte that it escapes.
        at = found + 2;
    }
}

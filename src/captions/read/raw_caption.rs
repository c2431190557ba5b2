//! `raw_caption.json`: an object from video id to `{"start": [...], "end": [...], "text": [...]}`.
//!
//! The real one is over 10 GB, so records are cut out by matching brackets and parsed one by one.
//! That also confines a syntax error to its record.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use jiter::{Jiter, JiterError, Peek};
use reelpack_dataset::table::{seconds, storable};

use super::format::{Content, Format};
use super::{MAX_RECORD_BYTES, Parsed, Record};
use crate::captions::Cue;
use crate::{Error, Result};
use reelpack_dataset::IoContext;

const LAYOUT: &str = r#"{"id": {"start": [...], "end": [...], "text": [...]}}"#;
const READ_BYTES: usize = 256 << 10;

pub struct Records<R> {
    path: Arc<Path>,
    reader: R,
    buffer: Vec<u8>,
    position: usize,
    line: usize,
    opened: bool,
}

impl<R: Read> Records<R> {
    pub fn new(path: Arc<Path>, reader: R) -> Self {
        Self { path, reader, buffer: Vec::new(), position: 0, line: 1, opened: false }
    }

    pub fn next(&mut self) -> Result<Option<Record>> {
        let separator = if std::mem::replace(&mut self.opened, true) { b',' } else { b'{' };
        if separator == b'{' || self.peek()? != Some(b'}') {
            self.expect(separator)?;
        }
        if self.peek()? == Some(b'}') {
            self.position += 1;
            return match self.peek()? {
                None => Ok(None),
                Some(_) => Err(self.error("there is more after the closing brace")),
            };
        }
        let (key, line) = (self.value()?, self.line);
        let id =
            serde_json::from_slice(&key).map_err(|_| self.error("expected a video id in double quotes, in UTF-8"))?;
        self.expect(b':')?;
        let json = self.value()?;
        Ok(Some(Record {
            id,
            path: self.path.clone(),
            line,
            bytes: json.len() as u64,
            content: Content::Columns(json),
        }))
    }

    /// Tells this layout from one video's transcript, and from other JSON, by the first entries.
    pub fn format(mut self) -> Result<Option<Format>> {
        if self.peek()? == Some(b'[') {
            return Ok(None);
        }
        for _ in 0..16 {
            let Some(Record { id, content: Content::Columns(json), .. }) = self.next()? else { break };
            if json.starts_with(b"[") && ["segments", "events"].iter().any(|name| id.eq_ignore_ascii_case(name)) {
                return Ok(Some(Format::Transcript));
            } else if parse(&json, false).is_ok() {
                return Ok(Some(Format::RawCaption));
            }
        }
        Ok(None)
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            let rest = &self.buffer[self.position..];
            self.skip(rest.len() - rest.trim_ascii_start().len());
            if self.position < self.buffer.len() || !self.refill()? {
                return Ok(self.buffer.get(self.position).copied());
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
            let rest = &self.buffer[self.position..];
            if let Some(len) = value_len(rest) {
                let value = rest[..len].to_vec();
                self.skip(len);
                return Ok(value);
            }
            if rest.len() > MAX_RECORD_BYTES {
                return Err(self.error("one video's captions are over the limit of 64 MB, or a bracket is missing"));
            }
            if !self.refill()? {
                return Err(self.error("the file ends inside the record that starts here"));
            }
        }
    }

    fn skip(&mut self, len: usize) {
        self.line += memchr::memchr_iter(b'\n', &self.buffer[self.position..][..len]).count();
        self.position += len;
    }

    /// At least doubles what is unread, so that a long record is scanned only a few times.
    fn refill(&mut self) -> Result<bool> {
        self.buffer.drain(..std::mem::take(&mut self.position));
        let mut more = self.reader.by_ref().take(self.buffer.len().max(READ_BYTES) as u64);
        Ok(more.read_to_end(&mut self.buffer).or_cannot("read", &self.path)? > 0)
    }

    fn error(&self, problem: &str) -> Error {
        Error::invalid(
            &self.path,
            format!("line {}: {problem}; it should be whole JSON: Whisper's, json3, or {LAYOUT}", self.line),
        )
    }
}

/// The length of the JSON value that `text` starts with, if all of it is there.
fn value_len(text: &[u8]) -> Option<usize> {
    let (open, close) = match text.first()? {
        b'{' | b'"' => (b'{', b'}'),
        b'[' => (b'[', b']'),
        _ => return memchr::memchr2(b',', b'}', text),
    };
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        at += memchr::memchr3(b'"', open, close, &text[at..])? + 1;
        match text[at - 1] {
            b'"' => loop {
                at += memchr::memchr2(b'"', b'\\', text.get(at..)?)? + 1;
                if text[at - 1] == b'"' {
                    break;
                }
                at += 1;
            },
            byte if byte == open => depth += 1,
            _ => depth -= 1,
        }
        if depth == 0 {
            return Some(at);
        }
    }
}

/// Parses one video's record. A text that is missing, as `null` or Python's `NaN`, becomes empty.
pub fn parse(json: &[u8], skip_numbers: bool) -> Result<Parsed, String> {
    let invalid = |error: JiterError| format!("{}; each record should be as in {LAYOUT}", error.error_type);
    let (starts, ends, texts) = match columns(json, skip_numbers).map_err(invalid)? {
        (Some(starts), Some(ends), Some(texts)) => (starts, ends, texts),
        _ => return Err(format!("it lacks start, end or text; each record should be as in {LAYOUT}")),
    };
    if starts.len() != texts.len() || ends.len() != texts.len() {
        return Err(format!(
            "it has {} starts, {} ends and {} texts; make the lists equally long",
            starts.len(),
            ends.len(),
            texts.len()
        ));
    }
    let mut parsed = Parsed { cues: Vec::with_capacity(texts.len()), problems: Vec::new() };
    for (index, ((start, end), text)) in starts.into_iter().zip(ends).zip(texts).enumerate() {
        match start.zip(end) {
            Some((start, end)) => parsed.cues.push(Cue { start, end, text }),
            None if text.trim().is_empty() => {}
            None => {
                parsed.problems.push(format!("cue {} has a start or end that is not a time; give seconds", index + 1))
            }
        }
    }
    Ok(parsed)
}

type Times = Option<Vec<Option<f64>>>;

fn columns(json: &[u8], skip_numbers: bool) -> Result<(Times, Times, Option<Vec<String>>), JiterError> {
    let mut jiter = Jiter::new(json).with_allow_inf_nan();
    let (mut starts, mut ends, mut texts) = (None, None, None);
    let mut key = jiter.next_object()?.map(str::to_ascii_lowercase);
    while let Some(name) = key {
        match name.trim() {
            "start" => starts = Some(list(&mut jiter, time)?),
            "end" => ends = Some(list(&mut jiter, time)?),
            "text" => texts = Some(list(&mut jiter, |jiter, peek| text(jiter, peek, skip_numbers))?),
            _ => jiter.next_skip()?,
        }
        key = jiter.next_key()?.map(str::to_ascii_lowercase);
    }
    Ok((starts, ends, texts))
}

fn list<T>(jiter: &mut Jiter, item: impl Fn(&mut Jiter, Peek) -> Result<T, JiterError>) -> Result<Vec<T>, JiterError> {
    let (mut items, mut next) = (Vec::new(), jiter.next_array()?);
    while let Some(peek) = next {
        items.push(item(jiter, peek)?);
        next = jiter.array_step()?;
    }
    Ok(items)
}

fn time(jiter: &mut Jiter, peek: Peek) -> Result<Option<f64>, JiterError> {
    match peek {
        Peek::String => Ok(seconds(jiter.known_str()?)),
        _ if peek.is_num() => Ok(storable(jiter.known_float(peek)?)),
        _ => jiter.known_skip(peek).map(|()| None),
    }
}

fn text(jiter: &mut Jiter, peek: Peek, skip_numbers: bool) -> Result<String, JiterError> {
    match peek {
        Peek::String => Ok(jiter.known_str()?.to_owned()),
        Peek::Null | Peek::NaN => jiter.known_skip(peek).map(|()| String::new()),
        _ if skip_numbers => jiter.known_skip(peek).map(|()| String::new()),
        // A spreadsheet or pandas has taken the words "350" or "true" for values.
        Peek::True | Peek::False => Ok(jiter.known_bool(peek)?.to_string()),
        _ => Ok(String::from_utf8_lossy(jiter.known_number_bytes(peek)?).into_owned()),
    }
}

//! Tables of (video_id, start, end, text), whatever holds them, and JSON Lines in particular.
//!
//! Rows may come in any order and outgrow the memory, so they are gathered by video in a nameless
//! temporary file: each run of one video's rows points to that video's run before it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::{env, vec};

use jiter::JsonValue;
use reelpack_dataset::table::{columns, seconds, storable};

use super::format::{Content, open_text};
use super::{MAX_RECORD_BYTES, Parsed, Record};
use crate::captions::Cue;
use crate::progress::Progress;
use crate::{Error, Result, stop};
use reelpack_dataset::IoContext;

const MAX_RUN: usize = 4096;

/// Takes a row: its video's id, which is empty if it has none, and its cue or what is wrong with it.
pub type RowSink<'a> = dyn FnMut(&str, Result<Cue, String>) -> Result<()> + 'a;

/// The offset and length of a run in the temporary file; a length of 0 ends a chain.
type Link = [u64; 2];

pub struct Grouped {
    path: Arc<Path>,
    spool: File,
    /// In order of first appearance, each with its last run.
    videos: vec::IntoIter<(String, Link)>,
    nameless: vec::IntoIter<String>,
}

impl Grouped {
    pub fn new(path: Arc<Path>, rows: fn(&Path, &mut RowSink) -> Result<()>) -> Result<Self> {
        let folder = env::temp_dir();
        let spool = tempfile::tempfile().or_cannot("write in", &folder)?;
        let (mut writer, mut offset) = (BufWriter::with_capacity(1 << 20, &spool), 0);
        let (mut videos, mut places) = (Vec::<(String, Link)>::new(), HashMap::<String, usize>::new());
        let progress = Progress::bytes("read", path.metadata().or_cannot("open", &path)?.len());
        let mut flush = |id: &str, run: Parsed| {
            let place = places.get(id).copied().unwrap_or_else(|| {
                places.insert(id.to_owned(), videos.len());
                videos.push((id.to_owned(), Link::default()));
                videos.len() - 1
            });
            let packed = [bytemuck::bytes_of(&videos[place].1), &rmp_serde::to_vec(&run).expect("plain data")].concat();
            videos[place].1 = [offset, packed.len() as u64];
            offset += packed.len() as u64;
            progress.advance(packed.len() as u64);
            stop::check().and(writer.write_all(&packed).or_cannot("write in", &folder).map_err(Error::from))
        };
        let (mut current, mut run, mut nameless) = (String::new(), Parsed::default(), Vec::new());
        rows(&path, &mut |id, cue| {
            if id.is_empty() {
                nameless.extend(cue.err());
                return Ok(());
            }
            if id != current || run.cues.len() + run.problems.len() >= MAX_RUN {
                let (before, rows) = (std::mem::replace(&mut current, id.to_owned()), std::mem::take(&mut run));
                if !before.is_empty() {
                    flush(&before, rows)?;
                }
            }
            run.add(cue);
            Ok(())
        })?;
        if !current.is_empty() {
            flush(&current, run)?;
        }
        writer.flush().or_cannot("write in", &folder)?;
        drop(writer);
        Ok(Self { path, spool, videos: videos.into_iter(), nameless: nameless.into_iter() })
    }

    pub fn next(&mut self) -> Result<Option<Record>> {
        let record = |id, bytes, content| Some(Record { id, path: self.path.clone(), line: 0, bytes, content });
        let Some((id, mut link)) = self.videos.next() else {
            return Ok(self.nameless.next().and_then(|problem| record(String::new(), 0, Content::Bad(problem))));
        };
        let (mut runs, mut bytes) = (Vec::new(), 0);
        while let [offset, len @ (1..)] = link {
            bytes += len;
            if bytes > MAX_RECORD_BYTES as u64 {
                return Ok(record(
                    id,
                    bytes,
                    Content::Bad("its rows are over the limit of 64 MB; check the id column".into()),
                ));
            }
            let mut run = vec![0; len as usize];
            self.spool.read_exact_at(&mut run, offset).or_cannot("read from", &env::temp_dir())?;
            link = bytemuck::pod_read_unaligned(&run[..size_of::<Link>()]);
            runs.push(run);
        }
        Ok(record(id, bytes, Content::Rows(runs)))
    }
}

pub fn unpack(runs: &[Vec<u8>]) -> Parsed {
    let mut all = Parsed::default();
    for run in runs.iter().rev() {
        let Parsed { cues, problems } = rmp_serde::from_slice(&run[size_of::<Link>()..]).expect("we packed it");
        all.cues.extend(cues);
        all.problems.extend(problems);
    }
    all
}

impl Parsed {
    pub fn add(&mut self, cue: Result<Cue, String>) {
        match cue {
            Ok(cue) => self.cues.push(cue),
            Err(problem) => self.problems.push(problem),
        }
    }
}

/// The cue of a row whose values have types, unlike those of a CSV file. `place` is "line 3" or so.
pub fn typed_row(place: impl Fn() -> String, id: &str, times: [Option<f64>; 2], text: String) -> Result<Cue, String> {
    match times {
        _ if id.is_empty() => Err(format!("{}: there is no video_id; give one", place())),
        [Some(start), Some(end)] => Ok(Cue { start, end, text }),
        _ => Err(format!("{}: start or end is not a time; give seconds", place())),
    }
}

/// Whether any of the first lines is a cue, as opposed to a log's or some other list's.
pub fn has_cue_lines(path: &Path) -> Result<bool> {
    let mut head = Vec::new();
    open_text(path)?.take(64 << 10).read_to_end(&mut head).or_cannot("read", path)?;
    let is_cue = |value| match value {
        JsonValue::Object(object) => !columns(object.iter().map(|(name, _)| &**name))[1..].contains(&None),
        _ => false,
    };
    Ok(head.split(|&byte| byte == b'\n').filter_map(|line| JsonValue::parse(line, true).ok()).any(is_cue))
}

pub fn json_lines(path: &Path, take: &mut RowSink) -> Result<()> {
    let (mut reader, mut line) = (BufReader::with_capacity(1 << 20, open_text(path)?), Vec::new());
    let (mut names, mut places) = (Vec::<String>::new(), [None; 4]);
    for number in 1_usize.. {
        line.clear();
        match reader.by_ref().take(MAX_RECORD_BYTES as u64).read_until(b'\n', &mut line).or_cannot("read", path)? {
            0 => break,
            MAX_RECORD_BYTES => {
                return Err(Error::invalid(
                    path,
                    format!("line {number} is over the limit of 64 MB; give one cue a line"),
                ));
            }
            _ if line.trim_ascii().is_empty() => continue,
            _ => {}
        }
        let object = match JsonValue::parse(&line, true) {
            Ok(JsonValue::Object(object)) => object,
            other => {
                let cause = other.err().map_or("not an object".into(), |error| error.error_type.to_string());
                take(
                    "",
                    Err(format!(
                        "line {number}: {cause}; each line should be a JSON object with video_id, start, end and text"
                    )),
                )?;
                continue;
            }
        };
        if !object.iter().map(|(name, _)| &**name).eq(&names) {
            names = object.iter().map(|(name, _)| name.to_string()).collect();
            places = columns(names.iter().map(String::as_str));
        }
        let [id, start, end, text] = places.map(|place| place.map(|place| &object[place].1));
        let id = id.map(as_text).unwrap_or_default();
        let cue = text.ok_or_else(|| format!("line {number}: there is no text; give one")).and_then(|text| {
            typed_row(
                || format!("line {number}"),
                id.trim(),
                [start, end].map(|time| time.and_then(as_seconds)),
                as_text(text),
            )
        });
        take(id.trim(), cue)?;
    }
    Ok(())
}

pub fn field<'a>(value: &'a JsonValue<'a>, name: &str) -> Option<&'a JsonValue<'a>> {
    let JsonValue::Object(object) = value else { return None };
    object.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

pub fn as_seconds(value: &JsonValue) -> Option<f64> {
    match value {
        JsonValue::Int(seconds) => Some(*seconds as f64),
        JsonValue::Float(seconds) => storable(*seconds),
        JsonValue::Str(time) => seconds(time),
        _ => None,
    }
}

/// Empty for `null` and Python's `NaN`.
pub fn as_text(value: &JsonValue) -> String {
    match value {
        JsonValue::Str(text) => text.to_string(),
        JsonValue::Int(number) => number.to_string(),
        JsonValue::Float(number) if number.is_finite() => number.to_string(),
        JsonValue::Bool(word) => word.to_string(),
        _ => String::new(),
    }
}

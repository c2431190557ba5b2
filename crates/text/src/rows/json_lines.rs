//! The lines of a JSON Lines file, each with its number.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use reelpack_runtime::{Error, IoContext, Result};

use super::input::{MAX_RECORD_BYTES, open_text};

pub const EXTENSIONS: &[&str] = &["jsonl", "ndjson"];

/// Passes over empty lines. `noun` is what a line should hold, such as "cue".
pub fn for_each(path: &Path, noun: &str, mut take: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
    let mut reader = BufReader::with_capacity(1 << 20, open_text(path)?);
    let mut line = Vec::new();
    for number in 1.. {
        line.clear();
        let mut bounded = reader.by_ref().take(MAX_RECORD_BYTES as u64);
        match bounded.read_until(b'\n', &mut line).or_cannot("read", path)? {
            0 => break,
            MAX_RECORD_BYTES => {
                let problem = format!("line {number} is over the limit of 64 MB; give one {noun} a line");
                return Err(Error::invalid(path, problem));
            }
            _ if line.trim_ascii().is_empty() => {}
            _ => take(number, &line)?,
        }
    }
    Ok(())
}

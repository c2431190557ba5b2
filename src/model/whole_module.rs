//! Checkpoints that pickle a whole module in PyTorch's legacy container, as DALL-E's may.
//!
//! Such a pickle wraps the first use of each class in a persistent id, with the class's file name
//! and source text. `pytorch-reader` takes only storages there, so it gets a copy without the wrappers.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use regex::bytes::Regex;

/// The pickle comes before the tensors' data, and takes a few hundred bytes for each.
const PICKLE_BYTES: u64 = 1 << 20;

/// A nameless copy that can be read, or `None` if the file is not of this kind.
pub fn unwrapped_copy(path: &Path) -> io::Result<Option<File>> {
    let (put, get) = (r"(?:q.|r.{4})", r"h.|j.{4}");
    let (tag, class) = (format!(r"X\x06\x00{{3}}module{put}"), format!(r"c[\w.]+\n\w+\n{put}"));
    let text = format!(r"X.{{4}}[^\x00]*?{put}|{get}|N");
    let pattern = |pattern: String| Regex::new(&format!("(?s-u){pattern}")).expect("a valid pattern");

    let (mut file, mut start) = (File::open(path)?, Vec::new());
    (&file).take(PICKLE_BYTES).read_to_end(&mut start)?;
    if !start.starts_with(b"\x80") || !pattern(format!("{tag}{class}")).is_match(&start) {
        return Ok(None);
    }
    let (wrapper, mut copy) =
        (pattern(format!(r"\((?:{tag}|{get})({class})(?:{text}){{2}}t{put}Q")), tempfile::tempfile()?);
    copy.write_all(&wrapper.replace_all(&start, b"$1"))?;
    io::copy(&mut file, &mut copy).map(|_| Some(copy))
}

//! Opens the text files that are too large to read whole.

use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use reelpack_dataset::SharedFile;
use reelpack_runtime::{IoContext, Result};

/// The most that one row, or one video's captions, may take. It bounds the memory, whatever a file holds.
pub const MAX_RECORD_BYTES: usize = 64 << 20;

/// UTF-8, or UTF-16 with a byte-order mark, as UTF-8.
pub fn open_text(path: &Path) -> Result<impl Read + use<>> {
    let file = SharedFile::open(path)?;
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file))
}

/// The first `len` bytes that [`open_text`] gives, or all if there are fewer.
pub fn start_of(path: &Path, len: usize) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    open_text(path)?.take(len as u64).read_to_end(&mut start).or_cannot("read", path)?;
    Ok(start)
}

/// With any line ending, and without the byte-order marks that joining files leaves inside.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'));
    lines.map(|line| line.trim_start_matches('\u{feff}'))
}

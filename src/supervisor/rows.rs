//! A video's rows as they are stored, on their way from the worker to a feature file.

use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use half::f16;
use reelpack_dataset::npy::Dtype;
use reelpack_dataset::store::Settings;
use tempfile::SpooledTempFile;

use crate::models::probe;

/// More than this waits in a nameless file, so that memory does not grow with a video's length.
const BYTES_IN_MEMORY: usize = 256 << 10;

pub struct Rows {
    spool: SpooledTempFile,
    pub count: usize,
    pub are_finite: bool,
}

impl Rows {
    /// `folder` has room for them.
    pub fn new(folder: &Path) -> Self {
        Self { spool: tempfile::spooled_tempfile_in(BYTES_IN_MEMORY, folder), count: 0, are_finite: true }
    }

    /// Sets `count` equal rows from row `first` on. `None` stands for a row that is not finite.
    pub fn place(&mut self, first: usize, count: usize, row: Option<Vec<u8>>) -> io::Result<()> {
        self.count += count;
        let Some(row) = row else {
            self.are_finite = false;
            return Ok(());
        };
        self.spool.seek(SeekFrom::Start((first * row.len()) as u64))?;
        (0..count).try_for_each(|_| self.spool.write_all(&row))
    }

    pub fn copy_to(&mut self, output: &mut impl Write) -> io::Result<()> {
        self.spool.rewind()?;
        io::copy(&mut self.spool, output).map(drop)
    }
}

/// A row as it is stored, or `None` if that would not be finite.
pub fn encode(mut row: Vec<f32>, settings: &Settings) -> Option<Vec<u8>> {
    if settings.l2_normalize {
        probe::normalize(&mut row);
    }
    let largest = if settings.dtype == Dtype::F16 { f16::MAX.to_f32() } else { f32::MAX };
    row.iter().all(|value| value.abs() <= largest).then(|| match settings.dtype {
        Dtype::F16 => row.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect(),
        Dtype::I16 => row.iter().flat_map(|&id| (id as i16).to_le_bytes()).collect(),
        Dtype::I32 => row.iter().flat_map(|&id| (id as i32).to_le_bytes()).collect(),
        _ => row.iter().flat_map(|value| value.to_le_bytes()).collect(),
    })
}

//! Turns rows that wait in the temporary file into one shard's tensors.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use reelpack_dataset::shards::{CUE_TOKENS, CueTensors, PADDING, tail_type};
use reelpack_dataset::{IoContext, Written, remove_if_present, sharded};

use super::rows::Rows;
use crate::{Result, stop};

/// Words that are read at once where videos lie in the order in which they are asked for.
const READ_AHEAD: usize = 16 << 10;

/// Where a video's [`Rows`] wait, in words. There is one for each of millions of videos.
#[derive(Clone, Copy, Default)]
pub struct Spooled {
    offset: u64,
    words: u32,
    pub rows: u32,
    tail_len: u32,
}

impl Spooled {
    pub fn new(offset: u64, rows: &Rows) -> Self {
        Self {
            offset,
            words: rows.words.len() as u32,
            rows: rows.counts.cues_written as u32,
            tail_len: rows.tail_len as u32,
        }
    }

    pub fn end(self) -> u64 {
        self.offset + u64::from(self.words)
    }
}

pub fn write_shard(spool: &File, videos: &[Spooled], paths: &CueTensors<PathBuf>, tails: &Path) -> Result<Written> {
    let row_types = CueTensors::row_types();
    let lengths = || videos.iter().map(|video| video.rows as usize);
    let mut reader = Reader { spool, path: &paths.tokens, words: Vec::new(), held: 0..0, last_end: 0 };
    let mut written = sharded::write(&paths.times, &row_types.times, lengths(), |data| -> Result<()> {
        for video in videos {
            data.append(bytemuck::cast_slice(reader.read(*video)?.times))?;
        }
        Ok(())
    })?;
    written.extend(sharded::write(&paths.tokens, &row_types.tokens, lengths(), |data| -> Result<()> {
        for video in videos {
            for ids in reader.read(*video)?.rows() {
                let mut row = [PADDING; CUE_TOKENS];
                let len = ids.len().min(CUE_TOKENS);
                row[..len].copy_from_slice(&ids[..len]);
                data.append(bytemuck::cast_slice(&row))?;
            }
        }
        Ok(())
    })?);
    written.extend(write_tails(&mut reader, videos, tails)?);
    Ok(written)
}

fn write_tails(reader: &mut Reader, videos: &[Spooled], path: &Path) -> Result<Written> {
    if videos.iter().all(|video| video.tail_len == 0) {
        sharded::files(path).iter().try_for_each(|file| remove_if_present(file))?;
        return Ok(Written::new());
    }
    sharded::write(path, &tail_type(), videos.iter().map(|video| video.tail_len as usize), |data| {
        for video in videos.iter().filter(|video| video.tail_len > 0) {
            for ids in reader.read(*video)?.rows() {
                data.append(bytemuck::cast_slice(ids.get(CUE_TOKENS..).unwrap_or_default()))?;
                data.append(&PADDING.to_le_bytes())?;
            }
        }
        Ok(())
    })
}

struct Reader<'a> {
    spool: &'a File,
    /// For messages.
    path: &'a Path,
    words: Vec<i32>,
    /// Which of the file's those are.
    held: Range<u64>,
    /// Of the video that was read last.
    last_end: u64,
}

/// One video's.
struct Words<'a> {
    times: &'a [i32],
    /// Each row's length, and then its ids.
    ids: &'a [i32],
}

impl Reader<'_> {
    fn read(&mut self, video: Spooled) -> Result<Words<'_>> {
        if video.offset < self.held.start || video.end() > self.held.end {
            stop::check()?;
            self.fill(video).or_cannot("write", self.path)?;
        }
        self.last_end = video.end();
        let words = &self.words[(video.offset - self.held.start) as usize..][..video.words as usize];
        let (times, ids) = words.split_at(2 * video.rows as usize);
        Ok(Words { times, ids })
    }

    fn fill(&mut self, video: Spooled) -> std::io::Result<()> {
        let mut end = video.end();
        if (self.last_end..self.last_end + READ_AHEAD as u64).contains(&video.offset) {
            let file_words = self.spool.metadata()?.len() / size_of::<i32>() as u64;
            end = end.max(file_words.min(video.offset + READ_AHEAD as u64));
        }
        self.held = video.offset..end;
        self.words.resize((end - video.offset) as usize, 0);
        self.spool.read_exact_at(bytemuck::cast_slice_mut(&mut self.words), video.offset * size_of::<i32>() as u64)
    }
}

impl<'a> Words<'a> {
    fn rows(mut self) -> impl Iterator<Item = &'a [i32]> {
        std::iter::from_fn(move || {
            let len = *self.ids.split_off_first()?;
            self.ids.split_off(..len as usize)
        })
    }
}

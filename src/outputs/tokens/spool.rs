//! Turns rows that wait in the temporary file into one shard's two tensors.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use reelpack_dataset::shards::{CUE_TOKENS, CueTensors, PADDING};
use reelpack_dataset::{IoContext, Written, sharded};

use super::Counts;
use crate::{Result, stop};

/// Where a video's [`super::rows::Rows`] wait.
pub struct Spooled {
    pub offset: u64,
    pub words: usize,
    pub counts: Counts,
}

pub fn write_shard(spool: &File, videos: &[&Spooled], paths: &CueTensors<PathBuf>) -> Result<(Counts, Written)> {
    let row_types = CueTensors::row_types();
    let lengths = || videos.iter().map(|video| video.counts.cues_written);
    let time_words = |video: &Spooled| 2 * video.counts.cues_written;
    let read = |video: &Spooled, skip: usize, len: usize| -> Result<Vec<u32>> {
        stop::check()?;
        let mut words = vec![0_u32; len];
        let offset = video.offset + (skip * size_of::<u32>()) as u64;
        spool.read_exact_at(bytemuck::cast_slice_mut(&mut words), offset).or_cannot("write", &paths.tokens)?;
        Ok(words)
    };
    let mut written = sharded::write(&paths.times, &row_types.times, lengths(), |data| -> Result<()> {
        for video in videos {
            data.append(bytemuck::cast_slice(&read(video, 0, time_words(video))?))?;
        }
        Ok(())
    })?;
    written.extend(sharded::write(&paths.tokens, &row_types.tokens, lengths(), |data| -> Result<()> {
        for video in videos {
            let words = read(video, time_words(video), video.words - time_words(video))?;
            data.append(bytemuck::cast_slice(&padded(&words, video.counts.cues_written)))?;
        }
        Ok(())
    })?);
    let mut counts = Counts::default();
    videos.iter().for_each(|video| counts += video.counts);
    Ok((counts, written))
}

/// `words` has each row's length, and then its ids.
fn padded(mut words: &[u32], rows: usize) -> Vec<[i32; CUE_TOKENS]> {
    let mut padded = vec![[PADDING; CUE_TOKENS]; rows];
    for row in &mut padded {
        let (&len, rest) = words.split_first().expect("a row has a length");
        let (ids, rest) = rest.split_at(len as usize);
        row[..ids.len()].copy_from_slice(bytemuck::cast_slice(ids));
        words = rest;
    }
    padded
}

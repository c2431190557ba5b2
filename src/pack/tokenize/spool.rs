//! Turns rows that wait in the temporary file into one shard's two tensors.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use reelpack_dataset::layout::{CUE_TOKENS, PADDING};
use reelpack_dataset::npy::{Dtype, RowType};
use reelpack_dataset::sharded;

use super::Counts;
use crate::files::Written;
use crate::{Error, Result, stop};
use reelpack_dataset::IoContext;

/// Where a video's [`super::rows::Rows`] wait.
pub struct Spooled {
    pub offset: u64,
    pub words: usize,
    pub counts: Counts,
}

pub fn write_shard(spool: &File, videos: &[&Spooled], [times_path, ids_path]: [&Path; 2]) -> Result<(Counts, Written)> {
    let lengths = || videos.iter().map(|video| video.counts.cues_written);
    let read = |video: &Spooled, skip: usize, len: usize| {
        stop::check()?;
        let mut words = vec![0_u32; len];
        spool
            .read_exact_at(bytemuck::cast_slice_mut(&mut words), video.offset + 4 * skip as u64)
            .or_cannot("write", ids_path)?;
        Ok::<_, Error>(words)
    };
    let times = sharded::write(times_path, &RowType::new(Dtype::F32, &[2]), lengths(), |data| {
        videos.iter().try_for_each(|video| {
            Ok::<_, Error>(data.append(bytemuck::cast_slice(&read(video, 0, 2 * video.counts.cues_written)?))?)
        })
    })?;
    let ids = sharded::write(ids_path, &RowType::new(Dtype::I32, &[CUE_TOKENS]), lengths(), |data| {
        videos.iter().try_for_each(|video| {
            let skip = 2 * video.counts.cues_written;
            let words = read(video, skip, video.words - skip)?;
            let (mut rest, mut padded) = (&words[..], vec![[PADDING; CUE_TOKENS]; video.counts.cues_written]);
            for row in &mut padded {
                let (ids, after) = rest[1..].split_at(rest[0] as usize);
                row[..ids.len()].copy_from_slice(bytemuck::cast_slice(ids));
                rest = after;
            }
            Ok::<_, Error>(data.append(bytemuck::cast_slice(&padded))?)
        })
    })?;
    let mut counts = Counts::default();
    videos.iter().for_each(|video| counts += video.counts);
    Ok((counts, times.into_iter().chain(ids).collect()))
}

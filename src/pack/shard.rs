//! Joins feature files into ShardedTensor shards, copying through a fixed buffer.

use std::collections::HashSet;
use std::fmt;
use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use rayon::prelude::*;
use reelpack_dataset::layout::{ShardName, Shards, Split};
use reelpack_dataset::npy::{Npy, RowType};
use reelpack_dataset::{Features, list, remove_if_present, sharded, write_file};
use serde::Serialize;

use super::reuse::Reuse;
use crate::extract::folder::Manifest;
use crate::files::{Written, fingerprint};
use crate::progress::{Progress, counted, note};
use crate::{Error, Result, stop};
use reelpack_dataset::IoContext;
use reelpack_dataset::Stamp;
use reelpack_dataset::is_same_file;

const COPY_BYTES: usize = 512 << 10;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Options {
    /// Videos in a shard
    pub shard_size: NonZeroUsize,
}

impl Default for Options {
    fn default() -> Self {
        Self { shard_size: NonZeroUsize::new(4096).expect("not zero") }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub videos: usize,
    pub rows: usize,
    pub shards: usize,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "shard: {} with {} in {}",
            counted(self.videos, "video"),
            counted(self.rows, "row"),
            counted(self.shards, "shard")
        )
    }
}

/// Packs the features of the videos in the two list files into the folder `out`.
pub fn shard(features: &Path, train: &Path, val: &Path, out: &Path, options: &Options) -> Result<Summary> {
    let (train_ids, val_ids) = (list::read(train)?, list::read(val)?);
    let in_train: HashSet<_> = train_ids.iter().collect();
    if let Some(id) = val_ids.iter().find(|id| in_train.contains(id)) {
        return Err(Error::invalid(
            val,
            format!("the id {id:?} is in {} too; take it out of one list", train.display()),
        ));
    }
    if is_same_file(out, features) {
        return Err(Error::Usage("--out must not be the feature folder, where shards would pass for videos".into()));
    }
    Ok(write(features, [&train_ids, &val_ids], out, options, &Reuse::default())?.0)
}

/// One shard to be written.
struct Job<'a> {
    split: Split,
    number: usize,
    ids: &'a [String],
    fingerprint: String,
    bytes: u64,
}

pub(crate) fn write(
    features: &Path,
    lists: [&[String]; 2],
    out: &Path,
    options: &Options,
    reuse: &Reuse,
) -> Result<(Summary, Written)> {
    let Some(first) = lists.iter().find_map(|ids| ids.first()) else {
        return Err(Error::Usage("both lists are empty, so there is nothing to pack".into()));
    };
    let features = &Features::open(features)?;
    let tables = lists.map(|ids| ids.chunks(options.shard_size.get()).collect::<Vec<_>>());
    let places = Split::BOTH
        .into_iter()
        .zip(&tables)
        .flat_map(|(split, table)| table.iter().enumerate().map(move |(number, ids)| (split, number, *ids)));
    // Every file must be there before anything in `out` is touched.
    let jobs: Vec<Job> =
        places.map(|(split, number, ids)| plan(features, split, number, ids)).collect::<Result<_>>()?;
    let row_type = Npy::open(&features.file(first))?.row_type;
    let shards = Shards(out);
    fs::create_dir_all(out).or_cannot("create", out)?;
    withdraw(shards, &tables)?;

    let progress = Progress::bytes("shard", jobs.iter().map(|job| job.bytes).sum());
    let make = |job: &Job| {
        let copy = || copy(features, job.ids, &row_type, &shards.features(job.split, job.number));
        reuse.or_make(&job.fingerprint, out, copy).inspect(|_| progress.advance(job.bytes))
    };
    let made: Vec<(usize, Written)> = jobs.par_iter().with_max_len(1).map(make).collect::<Result<_>>()?;
    let summary = Summary {
        videos: lists.iter().map(|ids| ids.len()).sum(),
        rows: made.iter().map(|(rows, _)| rows).sum(),
        shards: jobs.len(),
    };
    let mut written: Written = made.into_iter().flat_map(|(_, written)| written).collect();
    match features.rows_per_second() {
        1.0 => remove_if_present(&shards.rate_file())?,
        rate => written.push((shards.rate_file(), write_file(&shards.rate_file(), format!("{rate}\n").as_bytes())?)),
    }
    // Rows of 512 look alike, and a reader without this would take them for S3D's.
    match Manifest::read(features.folder())?.filter(|made| !made.settings.model.is_default()) {
        None => remove_if_present(&shards.model_file())?,
        Some(made) => written.push((
            shards.model_file(),
            write_file(&shards.model_file(), reelpack_dataset::json::pretty(&made).as_bytes())?,
        )),
    }
    for (split, table) in Split::BOTH.into_iter().zip(&tables) {
        written.push((shards.meta(split), shards.write_meta(split, table)?));
    }
    Ok((summary, written))
}

fn plan<'a>(features: &Features, split: Split, number: usize, ids: &'a [String]) -> Result<Job<'a>> {
    let stamp = |id: &String| {
        stop::check()?;
        let path = features.file(id);
        Stamp::of(&path).map_err(|error| {
            Error::invalid(
                path,
                format!("cannot be read ({error}); extract it, or take {id:?} out of the {split} list"),
            )
        })
    };
    let stamps: Vec<Stamp> = ids.par_iter().map(stamp).collect::<Result<_>>()?;
    let bytes = stamps.iter().map(|stamp| stamp.bytes).sum();
    Ok(Job {
        split,
        number,
        ids,
        bytes,
        fingerprint: fingerprint(("features", split.to_string(), number, ids, stamps)),
    })
}

/// Takes away the tables, without which no reader opens a shard, and what the new ones will not match.
fn withdraw(shards: Shards, tables: &[Vec<&[String]>; 2]) -> Result<()> {
    let earlier = Split::BOTH.map(|split| shards.read_meta(split).ok());
    Split::BOTH.into_iter().try_for_each(|split| remove_if_present(&shards.meta(split)))?;
    let mut stale_tokens = false;
    for name in reelpack_dataset::names_in(shards.0)? {
        let Some(ShardName { prefix, split, shard }) = ShardName::parse(&name) else { continue };
        let (ids, earlier) = (tables[split as usize].get(shard), earlier[split as usize].as_ref());
        let same_videos = earlier.and_then(|table| table.get(shard)).is_some_and(|before| ids == Some(&&before[..]));
        if ids.is_none() || (prefix.is_some() && !same_videos) {
            remove_if_present(&shards.0.join(&name))?;
            stale_tokens |= prefix.is_some();
        }
    }
    if stale_tokens {
        note("note: token shards of other lists were removed; they are made again by `tokenize`");
    }
    Ok(())
}

/// Writes one shard, and returns its rows.
fn copy(features: &Features, ids: &[String], row_type: &RowType, path: &Path) -> Result<(usize, Written)> {
    let open = |id: &String| match Npy::open(&features.file(id))? {
        file if file.row_type == *row_type => Ok(file),
        file => Err(Error::invalid(
            &file.path,
            format!("holds {}, and the first video {row_type}; extract all with the same settings", file.row_type),
        )),
    };
    let files: Vec<Npy> = ids.par_iter().map(open).collect::<Result<_>>()?;
    let mut buffer = vec![0; COPY_BYTES];
    let written = sharded::write(path, row_type, files.iter().map(|file| file.rows), |data| {
        files
            .iter()
            .try_for_each(|file| stop::check().and_then(|()| Ok(file.stream(&mut buffer, |piece| data.append(piece))?)))
    })?;
    Ok((files.iter().map(|file| file.rows).sum(), written.into()))
}

//! Joins feature files into ShardedTensor shards, copying through a fixed buffer.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use rayon::prelude::*;
use reelpack_dataset::generation::Draft;
use reelpack_dataset::layout::{self, Sides, Split};
use reelpack_dataset::npy::{Npy, RowType};
use reelpack_dataset::shards::{ShardId, ShardName, Shards};
use reelpack_dataset::{
    Features, Fingerprint, IoContext, NewFile, Stamp, Written, is_same_file, list, names_in, remove_if_present,
    sharded, write_file,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Output;
use crate::account::Account;
use crate::corpus::Corpus;
use crate::ledger::{Ledger, fingerprint};
use crate::models::Model;
use crate::progress::{Progress, counted, note};
use crate::{Error, Result, stop};

pub(crate) const NAME: &str = "shard";
const COPY_BYTES: usize = 512 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Options {
    /// Videos in a shard.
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
        let videos = counted(self.videos, "video");
        write!(f, "shard: {videos} with {} in {}", counted(self.rows, "row"), counted(self.shards, "shard"))
    }
}

/// Packs the features of the videos in the two list files into the folder `out`.
pub fn shard(features: &Path, train: &Path, val: &Path, out: &Path, options: &Options) -> Result<Summary> {
    let lists = Sides { train: list::read(train)?, val: list::read(val)? };
    let in_train: HashSet<_> = lists.train.iter().collect();
    if let Some(id) = lists.val.iter().find(|id| in_train.contains(id)) {
        return Err(Error::invalid(
            val,
            format!("the id {id:?} is in {} too; take it out of one list", train.display()),
        ));
    }
    if lists.train.is_empty() && lists.val.is_empty() {
        return Err(Error::Usage("both lists are empty, so there is nothing to pack".into()));
    }
    let features = Features::find(features)?;
    if is_same_file(out, features.folder()) {
        return Err(Error::Usage("--out must not be the feature folder, where shards would pass for videos".into()));
    }
    let lists = Sides::from_fn(|split| lists[split].iter().map(String::as_str).collect());
    write(&features, &lists, Shards(out), options, &Ledger::default())
}

pub(crate) struct FeatureShards {
    pub features: PathBuf,
    pub options: Options,
}

impl Output for FeatureShards {
    fn name(&self) -> &'static str {
        NAME
    }

    fn settings(&self) -> Option<Value> {
        Some(json!(self.options))
    }

    fn write(&self, corpus: &Corpus, draft: &Draft, ledger: &Ledger) -> Result<Account> {
        let listed = corpus.listed();
        let lists = Sides::from_fn(|split| listed[split].iter().map(|video| &*video.id).collect());
        let folder = draft.folder().join(layout::SHARDS);
        let summary = write(&Features::open(&self.features)?, &lists, Shards(&folder), &self.options, ledger)?;
        Ok(Account::new(&summary, 0))
    }
}

/// The ids in each shard of each split.
type Tables<'a> = Sides<Vec<&'a [&'a str]>>;

/// One shard to be written.
struct Job<'a> {
    shard: ShardId,
    ids: &'a [&'a str],
    fingerprint: Fingerprint,
    bytes: u64,
}

fn write(
    features: &Features,
    lists: &Sides<Vec<&str>>,
    shards: Shards,
    options: &Options,
    ledger: &Ledger,
) -> Result<Summary> {
    let tables: Tables = Sides::from_fn(|split| lists[split].chunks(options.shard_size.get()).collect());
    // Every file must be there before anything in the folder is touched.
    let mut jobs = Vec::new();
    for (split, table) in tables.iter() {
        for (number, ids) in table.iter().enumerate() {
            jobs.push(plan(features, ShardId { split, number }, ids)?);
        }
    }
    let row_type = jobs.first().map(|job| Npy::open(&features.file(job.ids[0]))).transpose()?.map(|file| file.row_type);
    fs::create_dir_all(shards.0).or_cannot("create", shards.0)?;
    if !ledger.is_of_a_build() {
        withdraw(shards, &tables)?;
    }

    let progress = Progress::bytes(NAME, jobs.iter().map(|job| job.bytes).sum());
    let make = |job: &Job| {
        let row_type = row_type.as_ref().expect("there is a job");
        let rows: usize =
            ledger.or_make(job.fingerprint, || copy(features, job.ids, row_type, &shards.features(job.shard)))?;
        progress.advance(job.bytes);
        Ok(rows)
    };
    let rows = jobs.par_iter().with_max_len(1).map(make).sum::<Result<usize>>()?;
    ledger.add(describe(features, shards)?);
    for (split, table) in tables.iter() {
        ledger.add([(shards.meta(split), shards.write_meta(split, table)?)]);
    }
    Ok(Summary { videos: lists.train.len() + lists.val.len(), rows, shards: jobs.len() })
}

fn plan<'a>(features: &Features, shard: ShardId, ids: &'a [&'a str]) -> Result<Job<'a>> {
    let stamp = |id: &&str| {
        stop::check()?;
        let path = features.file(id);
        let remedy = || format!("extract it, or take {id:?} out of the {} list", shard.split);
        Stamp::of(&path).map_err(|error| Error::invalid(path, format!("cannot be read ({error}); {}", remedy())))
    };
    let stamps: Vec<Stamp> = ids.par_iter().map(stamp).collect::<Result<_>>()?;
    let bytes = stamps.iter().map(|stamp| stamp.bytes).sum();
    Ok(Job { shard, ids, bytes, fingerprint: fingerprint(("features", shard, ids, stamps)) })
}

/// Says what the rows are, where they are not what MMPT takes them for.
fn describe(features: &Features, shards: Shards) -> Result<Written> {
    let mut written = Written::new();
    let rate = features.rows_per_second();
    if rate == 1.0 {
        remove_if_present(&shards.rate_file())?;
    } else {
        written.insert(shards.rate_file(), write_file(&shards.rate_file(), format!("{rate}\n").as_bytes())?);
    }
    // Rows of 512 look alike, and a reader without this would take them for S3D's.
    if let Some(manifest) = features.manifest().filter(|manifest| manifest.settings.model != Model::default().name()) {
        written.insert(shards.model_file(), manifest.write(&shards.model_file())?);
    } else {
        remove_if_present(&shards.model_file())?;
    }
    Ok(written)
}

/// Takes away the tables, without which no reader opens a shard, and what the new ones will not match.
fn withdraw(shards: Shards, tables: &Tables) -> Result<()> {
    let earlier = Sides::from_fn(|split| shards.read_meta(split).unwrap_or_default());
    Split::BOTH.into_iter().try_for_each(|split| remove_if_present(&shards.meta(split)))?;
    NewFile::remove_leftovers(shards.0);
    let mut had_stale_tokens = false;
    for name in names_in(shards.0)? {
        let Some(ShardName { prefix, shard: ShardId { split, number } }) = ShardName::parse(&name) else { continue };
        let ids = tables[split].get(number);
        let has_same_videos = ids.zip(earlier[split].get(number)).is_some_and(|(ids, before)| ids == before);
        if ids.is_none() || (prefix.is_some() && !has_same_videos) {
            remove_if_present(&shards.0.join(&name))?;
            had_stale_tokens |= prefix.is_some();
        }
    }
    if had_stale_tokens {
        note("note: token shards of other lists were removed; they are made again by `tokenize`");
    }
    Ok(())
}

/// Writes one shard, and returns its rows.
fn copy(features: &Features, ids: &[&str], row_type: &RowType, path: &Path) -> Result<(usize, Written)> {
    let open = |id: &&str| {
        let file = Npy::open(&features.file(id))?;
        if file.row_type != *row_type {
            let problem = format!("holds {}, and the first video {row_type}", file.row_type);
            return Err(Error::invalid(&file.path, format!("{problem}; extract all with the same settings")));
        }
        Ok(file)
    };
    let files: Vec<Npy> = ids.par_iter().map(open).collect::<Result<_>>()?;
    let mut buffer = vec![0; COPY_BYTES];
    let written = sharded::write(path, row_type, files.iter().map(|file| file.rows), |data| {
        for file in &files {
            stop::check()?;
            file.stream(&mut buffer, |piece| data.append(piece))?;
        }
        Ok::<_, Error>(())
    })?;
    Ok((files.iter().map(|file| file.rows).sum(), written))
}

//! One tokenizer's shards.
//!
//! Captions come in their file's order and leave in the lists', so each video's rows wait in a
//! nameless temporary file in between. Memory does not grow with the captions.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use foldhash::HashMap;
use rayon::prelude::*;
use reelpack_dataset::layout::Split;
use reelpack_dataset::shards::{FeatureShard, ShardId, Shards};
use reelpack_dataset::store::TokenSettings;
use reelpack_dataset::{Checksum, Fingerprint, IoContext, Key, Written, Xxh3, write_file};

use super::rows::Rows;
use super::spool::{Spooled, write_shard};
use super::{Counts, Options, Summary, Tokenizer};
use crate::captions::{Losses, Track, Tracks};
use crate::ledger::{Ledger, fingerprint};
use crate::{Error, Result};

pub struct TokenSet {
    tokenizer: Tokenizer,
    pub settings: TokenSettings,
}

/// What is to be tokenized.
pub struct Texts<'a, T> {
    pub tracks: &'a T,
    /// For messages.
    pub path: &'a Path,
    /// Stands for the text of the video with this id.
    pub hash: &'a dyn Fn(&str) -> Option<Xxh3>,
}

/// One shard's videos.
struct Job {
    shard: ShardId,
    ids: Vec<String>,
    /// Of each video, in seconds.
    ends: Vec<f64>,
    fingerprint: Fingerprint,
    /// One for each video, once the captions have been read.
    spooled: Vec<Spooled>,
    counts: Counts,
}

/// Where a video is among the jobs.
#[derive(Clone, Copy)]
struct Slot {
    job: u32,
    item: u32,
    /// In seconds.
    end: f64,
}

impl TokenSet {
    pub fn load(options: &Options) -> Result<Self> {
        if options.tokenizer_name.as_ref().is_some_and(|name| name.is_empty() || name.contains('/')) {
            return Err(Error::Usage(
                "--tokenizer-name goes into file names, so it cannot be empty or have a slash".into(),
            ));
        }
        let tokenizer = Tokenizer::load(&options.tokenizer)?;
        let name = options.tokenizer_name.clone().unwrap_or(tokenizer.name.clone());
        let settings = TokenSettings { tokenizer: name, sha256: tokenizer.sha256.clone(), truncate: options.truncate };
        Ok(Self { tokenizer, settings })
    }

    /// For captions whose file has this stem.
    pub fn prefix(&self, stem: &str) -> String {
        format!("{stem}.{}.", self.settings.tokenizer)
    }

    /// Different tokenizers can have one name. `built` is the set that a dataset's manifest describes.
    pub fn must_not_replace_another(&self, shards: Shards, prefix: &str, built: Option<&TokenSettings>) -> Result<()> {
        let built = built.filter(|built| built.prefix() == prefix).cloned();
        let present = TokenSettings::read(shards, prefix)?.or(built);
        if present.is_none_or(|present| present.sha256 == self.settings.sha256) || !shards.prefixes()?.contains(prefix)
        {
            return Ok(());
        }
        let problem = format!("has the shards of another tokenizer that is called {:?}", self.settings.tokenizer);
        let remedy = format!("give this one a name with --tokenizer-name, or delete the files {prefix}*");
        Err(Error::invalid(shards.0, format!("{problem}; {remedy}")))
    }

    /// Says beside the shards what they were made with.
    pub fn describe(&self, shards: Shards, prefix: &str) -> Result<Written> {
        Ok(Written::from([
            (shards.tokenizer(prefix), self.copy_tokenizer(&shards.tokenizer(prefix))?),
            (shards.token_settings(prefix), self.settings.write(shards, prefix)?),
        ]))
    }

    pub fn copy_tokenizer(&self, copy: &Path) -> Result<Checksum> {
        let path = self.tokenizer.path();
        Ok(write_file(copy, &fs::read(path).or_cannot("read", path)?)?)
    }

    pub fn write(&self, texts: Texts<impl Tracks>, shards: Shards, prefix: &str, ledger: &Ledger) -> Result<Summary> {
        let mut counts = Counts::default();
        let mut jobs = self.plan(shards, prefix, texts.hash)?;
        jobs.retain(|job| ledger.find(job.fingerprint).map(|found| counts += found).is_none());
        if jobs.is_empty() {
            return Ok(Summary { prefix: prefix.to_owned(), counts, losses: Losses::default() });
        }

        let spool = tempfile::tempfile_in(shards.0).or_cannot("write in", shards.0)?;
        let losses = self.fill_spool(texts.tracks, &mut jobs, &spool, shards.0)?;
        let mut videos = jobs.iter().flat_map(|job| job.ids.iter().zip(&job.spooled));
        if let Some((id, _)) = videos.find(|(_, video)| video.rows == 0) {
            let problem = format!("has no cue that starts within the video {id:?}, and MMPT's trainer needs one");
            let remedy = "make the lists with `reelpack split --captions`, and shard again";
            return Err(Error::invalid(texts.path, format!("{problem}; {remedy}")));
        }
        let make = |job: &Job| {
            let write =
                || write_shard(&spool, &job.spooled, &shards.cues(prefix, job.shard), &shards.tails(prefix, job.shard));
            ledger.or_make(job.fingerprint, || Ok((job.counts, write()?)))
        };
        let made: Vec<Counts> = jobs.par_iter().with_max_len(1).map(make).collect::<Result<_>>()?;
        made.into_iter().for_each(|shard| counts += shard);
        Ok(Summary { prefix: prefix.to_owned(), counts, losses })
    }

    fn plan(&self, shards: Shards, prefix: &str, hash: &dyn Fn(&str) -> Option<Xxh3>) -> Result<Vec<Job>> {
        if let Some(meta) = Split::BOTH.into_iter().map(|split| shards.meta(split)).find(|meta| !meta.exists()) {
            return Err(Error::invalid(meta, "is missing; run `reelpack shard` first, and give its --out"));
        }
        let rows_per_second = shards.rows_per_second()?;
        let job = |FeatureShard { shard, ids, tensor }| {
            let ends: Vec<f64> = tensor.lengths().map(|rows| rows as f64 / rows_per_second).collect();
            let videos = Fingerprint::of_each(ids.iter().zip(&ends).map(|(id, end)| (id, end.to_bits(), hash(id))));
            let fingerprint = fingerprint(("tokens", prefix, &self.settings, shard, videos));
            Job { shard, ids, ends, fingerprint, spooled: Vec::new(), counts: Counts::default() }
        };
        Ok(shards.open_features(&Split::BOTH)?.into_iter().map(job).collect())
    }

    fn fill_spool(&self, tracks: &impl Tracks, jobs: &mut [Job], spool: &File, folder: &Path) -> Result<Losses> {
        let mut slots = HashMap::default();
        slots.reserve(jobs.iter().map(|job| job.ids.len()).sum());
        for (job, Job { ids, ends, spooled, .. }) in (0..).zip(&mut *jobs) {
            *spooled = vec![Spooled::default(); ids.len()];
            for (item, (id, &end)) in (0..).zip(ids.iter().zip(&*ends)) {
                slots.insert(Key::of(id), Slot { job, item, end });
            }
        }
        let work = |Track { id, cues, kind, .. }| {
            let slot: Slot = slots[&Key::of(&id)];
            Rows::new(&cues, kind, slot.end, &self.tokenizer, self.settings.truncate).map(|rows| (slot, rows))
        };
        let mut writer = BufWriter::with_capacity(1 << 20, spool);
        let mut offset = 0;
        let take = |worked: Result<(Slot, Rows)>| {
            let (slot, rows) = worked?;
            writer.write_all(bytemuck::cast_slice(&rows.words)).or_cannot("write in", folder)?;
            let spooled = Spooled::new(offset, &rows);
            offset = spooled.end();
            let job = &mut jobs[slot.job as usize];
            job.spooled[slot.item as usize] = spooled;
            job.counts += rows.counts;
            Ok(())
        };
        let losses = tracks.for_each("tokenize", |id| slots.contains_key(&Key::of(id)), work, take)?;
        writer.flush().or_cannot("write in", folder)?;
        Ok(losses)
    }
}

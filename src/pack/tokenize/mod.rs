//! Writes the cue times and token ids that go with each feature shard.
//!
//! Captions come in their file's order and leave in the lists', so each video's rows wait in a
//! nameless temporary file in between. Memory does not grow with the captions.

mod rows;
mod spool;
mod tokenizer;

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use rayon::prelude::*;
use reelpack_dataset::layout::{Shards, Split};
use reelpack_dataset::sharded::ShardedTensor;
use serde::Serialize;

pub use rows::Counts;
use rows::Rows;
use spool::{Spooled, write_shard};
pub use tokenizer::Tokenizer;

use super::reuse::Reuse;
use crate::captions::{Losses, Source, Track, Tracks};
use crate::files::{Written, fingerprint};
use crate::progress::counted;
use crate::{Error, Result};
use reelpack_dataset::IoContext;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// A name on the Hugging Face Hub, or a tokenizer.json
    pub tokenizer: String,
    /// Its name in the shards' file names [default: the Hub name's last part, or the file's folder]
    pub tokenizer_name: Option<String>,
    /// Do as MMPT does: cut long cues short, and keep cues that start after the video's end
    pub truncate: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { tokenizer: reelpack_dataset::tokenizer::BERT.into(), tokenizer_name: None, truncate: false }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// What the names of the token shards start with.
    pub prefix: String,
    #[serde(flatten)]
    pub counts: Counts,
    #[serde(skip)]
    pub losses: Losses,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Counts { cues_read, cues_written, tokens, divided, truncated, late, blank } = self.counts;
        write!(
            f,
            "tokenize: {} read, {cues_written} written with {}{}",
            counted(cues_read, "cue"),
            counted(tokens, "token"),
            self.losses
        )?;
        let notes = [
            (divided, "divided for length"),
            (truncated, "cut short, as --truncate asks"),
            (late, "left out for starting after the video's end"),
            (blank, "left out for having no text"),
        ];
        notes
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|&(count, what)| write!(f, "\n  {} {what}", counted(count, "cue")))
    }
}

/// Tokenizes `captions` for the videos in the shard folder.
pub fn tokenize(captions: &Source, shards: &Path, options: &Options) -> Result<Summary> {
    Ok(Stage::new(options)?.write(captions, shards, &Reuse::default(), "")?.0)
}

/// The stage with its tokenizer loaded, which a build does first to fail early.
pub(crate) struct Stage {
    tokenizer: Tokenizer,
    truncate: bool,
}

/// One shard's videos, with their lengths in seconds.
struct Job {
    split: Split,
    number: usize,
    ids: Vec<String>,
    ends: Vec<f64>,
    fingerprint: String,
}

impl Stage {
    pub fn new(options: &Options) -> Result<Self> {
        if options.tokenizer_name.as_ref().is_some_and(|name| name.is_empty() || name.contains('/')) {
            return Err(Error::Usage(
                "--tokenizer-name goes into file names, so it cannot be empty or have a slash".into(),
            ));
        }
        let mut tokenizer = Tokenizer::load(&options.tokenizer)?;
        tokenizer.name = options.tokenizer_name.clone().unwrap_or(tokenizer.name);
        Ok(Self { tokenizer, truncate: options.truncate })
    }

    pub fn settings(&self) -> serde_json::Value {
        let Tokenizer { name, sha256, .. } = &self.tokenizer;
        serde_json::json!({"tokenizer": name, "sha256": sha256, "truncate": self.truncate})
    }

    /// `captions_version` changes whenever the captions do.
    pub fn write(
        &self,
        captions: &Source,
        folder: &Path,
        reuse: &Reuse,
        captions_version: &str,
    ) -> Result<(Summary, Written)> {
        let (shards, stem) = (Shards(folder), captions.path().file_stem().unwrap_or_default().display());
        let prefix = format!("{stem}.{}.", self.tokenizer.name);
        let (mut done, mut jobs) = (Vec::new(), Vec::new());
        for job in plan(shards, (&prefix, captions_version, self.settings().to_string()))? {
            match reuse.find(&job.fingerprint, folder) {
                Some(found) => done.push(found),
                None => jobs.push(job),
            }
        }
        let mut losses = Losses::default();
        if !jobs.is_empty() {
            let spool = tempfile::tempfile_in(folder).or_cannot("write in", folder)?;
            let spooled;
            (spooled, losses) = self.fill_spool(captions, &jobs, &spool, folder)?;
            let mut ids = jobs.iter().flat_map(|job| &job.ids);
            if let Some(id) = ids.find(|id| spooled.get(id.as_str()).is_none_or(|video| video.counts.cues_written == 0))
            {
                let remedy = "make the lists with `reelpack split --captions`, and shard again";
                return Err(Error::invalid(
                    captions.path(),
                    format!("has no cue that starts within the video {id:?}, and MMPT's trainer needs one; {remedy}"),
                ));
            }
            let make = |job: &Job| {
                let videos: Vec<&Spooled> = job.ids.iter().map(|id| &spooled[id.as_str()]).collect();
                reuse.or_make(&job.fingerprint, folder, || {
                    write_shard(
                        &spool,
                        &videos,
                        shards.cues(&prefix, job.split, job.number).each_ref().map(|path| &**path),
                    )
                })
            };
            done.extend(jobs.par_iter().with_max_len(1).map(make).collect::<Result<Vec<_>>>()?);
        }
        let mut counts = Counts::default();
        done.iter().for_each(|(shard, _)| counts += *shard);
        Ok((Summary { prefix, counts, losses }, done.into_iter().flat_map(|(_, written)| written).collect()))
    }

    fn fill_spool<'a>(
        &self,
        captions: &Source,
        jobs: &'a [Job],
        spool: &File,
        folder: &Path,
    ) -> Result<(HashMap<&'a str, Spooled>, Losses)> {
        let ends: HashMap<&str, f64> =
            jobs.iter().flat_map(|job| job.ids.iter().map(String::as_str).zip(job.ends.iter().copied())).collect();
        let (mut writer, mut spooled, mut offset) =
            (BufWriter::with_capacity(1 << 20, spool), HashMap::with_capacity(ends.len()), 0);
        let work = |Track { id, cues, .. }| {
            let (&id, &end) = ends.get_key_value(id.as_str()).expect("only wanted ids come");
            Rows::new(&cues, end, &self.tokenizer, self.truncate).map(|rows| (id, rows))
        };
        let losses = captions.for_each(
            "tokenize",
            |id| ends.contains_key(id),
            work,
            |result| {
                let (id, Rows { words, counts }) = result?;
                writer.write_all(bytemuck::cast_slice(&words)).or_cannot("write in", folder)?;
                spooled.insert(id, Spooled { offset, words: words.len(), counts });
                offset += size_of_val(&words[..]) as u64;
                Ok(())
            },
        )?;
        writer.flush().or_cannot("write in", folder)?;
        Ok((spooled, losses))
    }
}

fn plan(shards: Shards, inputs: impl std::hash::Hash) -> Result<Vec<Job>> {
    let (mut jobs, rows_per_second) = (Vec::new(), shards.rows_per_second()?);
    for split in Split::BOTH {
        let table = shards.read_meta(split).map_err(|error| match error.is_not_found() {
            true => Error::invalid(shards.meta(split), "is missing; run `reelpack shard` first, and give its --out"),
            false => error.into(),
        })?;
        for (number, ids) in table.into_iter().enumerate() {
            let features = ShardedTensor::open(&shards.features(split, number))?;
            let lengths: Vec<usize> = features.lengths().collect();
            if lengths.len() != ids.len() {
                return Err(Error::invalid(
                    features.data.path,
                    "does not hold the videos that its meta file names; run `reelpack shard` again",
                ));
            }
            let fingerprint =
                fingerprint(("tokens", &inputs, split.to_string(), number, &ids, &lengths, rows_per_second.to_bits()));
            jobs.push(Job {
                split,
                number,
                ids,
                ends: lengths.iter().map(|&rows| rows as f64 / rows_per_second).collect(),
                fingerprint,
            });
        }
    }
    Ok(jobs)
}

//! Writes the cue times and token ids that go with each feature shard.
//!
//! Captions come in their file's order and leave in the lists', so each video's rows wait in a
//! nameless temporary file in between. Memory does not grow with the captions.

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::AddAssign;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rayon::prelude::*;
use reelpack_dataset::layout::{CUE_TOKENS, PADDING, Shards, Split};
use reelpack_dataset::npy::{Dtype, RowType};
use reelpack_dataset::sharded::{self, ShardedTensor};
use serde::{Deserialize, Serialize};

use super::reuse::{Reuse, Written, fingerprint};
use super::tokenizer::Tokenizer;
use crate::captions::{Cue, Losses, Source, Track};
use crate::error::IoContext;
use crate::progress::counted;
use crate::{Error, Result, stop};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Tokens")]
#[group(id = "tokenizing")]
#[non_exhaustive]
pub struct Options {
    /// A name on the Hugging Face Hub, or a tokenizer.json
    #[arg(long, value_name = "NAME|FILE", default_value_t = Self::default().tokenizer)]
    pub tokenizer: String,
    /// Its name in the shards' file names [default: the Hub name's last part, or the file's folder]
    #[arg(long, value_name = "NAME")]
    pub tokenizer_name: Option<String>,
    /// Do as MMPT does: cut long cues short, and keep cues that start after the video's end
    #[arg(long)]
    pub truncate: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { tokenizer: "google-bert/bert-base-uncased".into(), tokenizer_name: None, truncate: false }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub cues_read: usize,
    pub cues_written: usize,
    pub tokens: usize,
    /// Long cues that became several.
    pub divided: usize,
    /// Long cues that `--truncate` cut short.
    pub truncated: usize,
    /// Cues, or parts of divided ones, that start after their video's end.
    pub late: usize,
    pub blank: usize,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.cues_read += other.cues_read;
        self.cues_written += other.cues_written;
        self.tokens += other.tokens;
        self.divided += other.divided;
        self.truncated += other.truncated;
        self.late += other.late;
        self.blank += other.blank;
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

/// A video's rows as words: all the times, then each row's length and ids.
struct Rows {
    words: Vec<u32>,
    counts: Counts,
}

/// Where a video's [`Rows`] wait.
struct Spooled {
    offset: u64,
    words: usize,
    counts: Counts,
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
        serde_json::json!({"tokenizer": self.tokenizer.name, "sha256": self.tokenizer.sha256, "truncate": self.truncate})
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
        let work = |Track { id, cues }| {
            let (&id, &end) = ends.get_key_value(id.as_str()).expect("only wanted ids come");
            self.rows(&cues, end).map(|rows| (id, rows))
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

    fn rows(&self, cues: &[Cue], video_end: f64) -> Result<Rows> {
        let mut counts = Counts { cues_read: cues.len(), ..Counts::default() };
        let (mut rows, mut all_tokens) = (Vec::with_capacity(cues.len()), Vec::<u32>::new());
        let (mut tokens, mut parts) = (Vec::new(), Vec::new());
        for Cue { start, end, text } in cues {
            if self.truncate {
                counts.truncated += usize::from(self.tokenizer.encode_truncated(text, &mut tokens)?);
                parts.clear();
                parts.push(0..tokens.len());
            } else if text.trim().is_empty() {
                counts.blank += 1;
                continue;
            } else {
                self.tokenizer.encode_whole(text, &mut tokens, &mut parts)?;
                counts.divided += usize::from(parts.len() > 1);
            }
            let time_at = |token: usize| start + (end - start) * token as f64 / tokens.len().max(1) as f64;
            for part in &parts {
                let times = [time_at(part.start), if part.end == tokens.len() { *end } else { time_at(part.end) }];
                if times[0] >= video_end && !self.truncate {
                    counts.late += 1;
                } else {
                    rows.push((
                        times.map(|time| time as f32),
                        all_tokens.len() + part.start..all_tokens.len() + part.end,
                    ));
                }
            }
            all_tokens.extend(tokens.iter().map(|&token| u32::from(token)));
        }
        if counts.divided > 0 {
            // Cues overlap in time, so a later part of one may start after the next. Its text comes first.
            let mut next_start = f32::INFINITY;
            let were_sorted = cues.is_sorted_by_key(|cue| cue.start);
            for ([start, _], _) in rows.iter_mut().rev().filter(|_| were_sorted) {
                next_start = next_start.min(*start);
                *start = next_start;
            }
        }
        let mut words: Vec<u32> = rows.iter().flat_map(|(times, _)| times.map(f32::to_bits)).collect();
        for (_, part) in &rows {
            words.push(part.len() as u32);
            words.extend(&all_tokens[part.clone()]);
            counts.tokens += part.len();
        }
        counts.cues_written = rows.len();
        Ok(Rows { words, counts })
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

fn write_shard(spool: &File, videos: &[&Spooled], [times_path, ids_path]: [&Path; 2]) -> Result<(Counts, Written)> {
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

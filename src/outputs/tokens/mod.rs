//! Writes the cue times and token ids that go with each feature shard.
//!
//! One tokenizer's files are a [`set`]. A build keeps up all that a [`dataset`] has.

mod dataset;
mod rows;
mod set;
mod spool;
mod tokenizer;

use std::fmt;
use std::path::Path;

use reelpack_dataset::generation::Generation;
use reelpack_dataset::shards::Shards;
use reelpack_dataset::store::Manifest;
use reelpack_dataset::{NewFile, layout};
use serde::Serialize;

pub(crate) use dataset::TokenShards;
pub use rows::Counts;
use set::{Texts, TokenSet};
pub use tokenizer::Tokenizer;

use crate::Result;
use crate::captions::{Losses, Source};
use crate::ledger::Ledger;
use crate::progress::counted;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// A name on the Hugging Face Hub, or a `tokenizer.json`.
    pub tokenizer: String,
    /// Its name in the shards' file names; by default the Hub name's last part, or the file's folder.
    pub tokenizer_name: Option<String>,
    /// Do as MMPT does: cut long cues short, and keep cues that start after the video's end.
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
        let Counts { cues_read, cues_written, tokens, divided, long, truncated, late, blank } = self.counts;
        let cues = counted(cues_read, "cue");
        write!(f, "tokenize: {cues} read, {cues_written} written with {}{}", counted(tokens, "token"), self.losses)?;
        let notes = [
            (divided, "divided for length"),
            (long, "too long for a row, of which MMPT's trainer sees only the start"),
            (truncated, "cut short, as --truncate asks"),
            (late, "left out for starting after the video's end"),
            (blank, "left out for having no text"),
        ];
        for (count, what) in notes.into_iter().filter(|(count, _)| *count > 0) {
            write!(f, "\n  {} {what}", counted(count, "cue"))?;
        }
        Ok(())
    }
}

/// Tokenizes `captions` for the videos in a folder of shards, or in a dataset's.
pub fn tokenize(captions: &Source, shards: &Path, options: &Options) -> Result<Summary> {
    let set = TokenSet::load(options)?;
    let dataset = Generation::folder_of(shards);
    let folder = dataset.as_ref().map_or(shards.to_owned(), |dataset| dataset.join(layout::SHARDS));
    let manifest = dataset.map(|dataset| Manifest::read(&dataset.join(layout::MANIFEST))).transpose()?.flatten();
    let built = manifest.and_then(|manifest| manifest.settings.tokenize);
    let shards = Shards(&folder);
    let prefix = set.prefix(&captions.path().file_stem().unwrap_or_default().to_string_lossy());
    set.must_not_replace_another(shards, &prefix, built.as_ref())?;

    NewFile::remove_leftovers(&folder);
    let texts = Texts { tracks: captions, path: captions.path(), hash: &|_| None };
    let summary = set.write(texts, shards, &prefix, &Ledger::default())?;
    if built.is_none_or(|built| built.prefix() != prefix) {
        set.describe(shards, &prefix)?;
    }
    Ok(summary)
}

//! The names of a dataset's files, and the table that says which videos each shard holds.

use std::collections::btree_map::{BTreeMap, Entry};
use std::fmt;
use std::path::{Path, PathBuf};

use crate::pickle::{Atom, Atoms};
use crate::sharded::ShardedTensor;
use crate::{Checksum, Error, Result, read_text, write_file};

/// The deduplicated captions in the `--out` of a build.
pub const CAPTIONS: &str = "raw_caption_dedup.pkl";
/// Token ids in a row of `caps_ids`.
pub const CUE_TOKENS: usize = 32;
/// What fills a row of `caps_ids` after the last token.
pub const PADDING: i32 = -1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    Train,
    Val,
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Train => "train",
            Self::Val => "val",
        })
    }
}

impl Split {
    pub const BOTH: [Self; 2] = [Self::Train, Self::Val];

    pub fn list(self, folder: &Path) -> PathBuf {
        folder.join(format!("{self}.lst"))
    }
}

/// A folder of shards.
#[derive(Clone, Copy)]
pub struct Shards<'a>(pub &'a Path);

impl Shards<'_> {
    /// The shard folder of a build's `--out`, or else `folder` itself.
    pub fn folder_in(folder: &Path) -> PathBuf {
        Some(folder.join("shards")).filter(|inner| inner.is_dir()).unwrap_or(folder.to_owned())
    }

    pub fn features(self, split: Split, shard: usize) -> PathBuf {
        self.0.join(format!("{split}_{shard}"))
    }

    /// The tensors of cue times and of token ids.
    pub fn cues(self, prefix: &str, split: Split, shard: usize) -> [PathBuf; 2] {
        ["startends", "caps_ids"].map(|part| self.0.join(format!("{prefix}{split}_{shard}.{part}")))
    }

    pub fn meta(self, split: Split) -> PathBuf {
        self.0.join(format!("{split}_meta.pkl"))
    }

    /// The file that holds [`Self::rows_per_second`] where that is not 1.
    pub fn rate_file(self) -> PathBuf {
        self.0.join("rows_per_second.txt")
    }

    /// A copy of the features' manifest, where their model is not S3D.
    pub fn model_file(self) -> PathBuf {
        self.0.join("model.json")
    }

    /// Row `r` of a video starts at `r / rows_per_second` seconds.
    pub fn rows_per_second(self) -> Result<f64> {
        match read_text(&self.rate_file()) {
            Err(error) if error.is_not_found() => Ok(1.0),
            text => {
                let rate = text?.trim().parse().ok().filter(|&rate: &f64| rate.is_normal() && rate > 0.0);
                rate.ok_or_else(|| {
                    Error::invalid(self.rate_file(), "does not hold a positive number; run `reelpack shard` again")
                })
            }
        }
    }

    /// The ids in each shard of a split.
    pub fn read_meta(self, split: Split) -> Result<Vec<Vec<String>>> {
        let expected = ["dict from shard numbers 0, 1, ... to lists of ids", "run `reelpack shard` again"];
        let (mut atoms, mut shards) = (Atoms::open(&self.meta(split), expected, crate::id::LONGEST)?, BTreeMap::new());
        let (is_dict, mut atom) = (atoms.read()? == Atom::Dict, atoms.read()?);
        while let (Atom::Count(number), true) = (&atom, is_dict) {
            let (Entry::Vacant(shard), Atom::List) = (shards.entry(*number), atoms.read()?) else { break };
            let ids = shard.insert(Vec::new());
            atom = loop {
                match atoms.read()? {
                    Atom::Text(id) => ids.push(String::from_utf8(id).map_err(|_| atoms.unexpected())?),
                    other => break other,
                }
            };
        }
        match is_dict && atom == Atom::End && shards.keys().copied().eq(0..shards.len()) {
            true => Ok(shards.into_values().collect()),
            false => Err(atoms.unexpected()),
        }
    }

    /// The features of each shard of both splits, with its ids.
    pub fn open_features(self) -> Result<Vec<(ShardedTensor, Vec<String>)>> {
        let mut shards = Vec::new();
        for split in Split::BOTH {
            for (number, ids) in self.read_meta(split)?.into_iter().enumerate() {
                let tensor = ShardedTensor::open(&self.features(split, number))?;
                if tensor.lengths().len() != ids.len() {
                    return Err(Error::invalid(&tensor.data.path, "does not fit the meta file; make the shards again"));
                }
                shards.push((tensor, ids));
            }
        }
        Ok(shards)
    }

    pub fn write_meta(self, split: Split, shards: &[&[String]]) -> Result<Checksum> {
        let table: BTreeMap<_, _> = (0_u32..).zip(shards).collect();
        write_file(&self.meta(split), &serde_pickle::to_vec(&table, Default::default()).expect("plain data"))
    }
}

/// What a file in a shard folder belongs to.
#[derive(Debug, PartialEq, Eq)]
pub struct ShardName<'a> {
    /// `None` for features; for cues, the prefix that names the captions and the tokenizer.
    pub prefix: Option<&'a str>,
    pub split: Split,
    pub shard: usize,
}

impl<'a> ShardName<'a> {
    /// `None` if this is not the name of a shard's data or starts.
    pub fn parse(file_name: &'a str) -> Option<Self> {
        let strip = |name: &'a str, endings: [&str; 2]| endings.iter().find_map(|ending| name.strip_suffix(ending));
        let tensor = strip(file_name, ["_data.npy", "_starts.npy"])?;
        let cues = strip(tensor, [".startends", ".caps_ids"]);
        let (front, number) = cues.unwrap_or(tensor).rsplit_once('_')?;
        let found = |split: Split| Some((split, front.strip_suffix(&split.to_string())?));
        let (split, prefix) = Split::BOTH.into_iter().find_map(found)?;
        let name = Self { prefix: cues.map(|_| prefix), split, shard: number.parse().ok()? };
        (cues.is_some() || prefix.is_empty()).then_some(name)
    }
}

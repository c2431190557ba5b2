//! A folder of MMPT's shards: the names of its files, and the table that says which videos each shard holds.

use std::collections::BTreeSet;
use std::collections::btree_map::{BTreeMap, Entry};
use std::path::{Path, PathBuf};

use crate::layout::Split;
use crate::npy::{Dtype, RowType};
use crate::pickle::{Atom, Atoms, Expected};
use crate::sharded::{self, ShardedTensor};
use crate::{Checksum, Error, Result, SharedFile, id, names_in, read_text, write_file};

/// Token ids in a row of `caps_ids`.
pub const CUE_TOKENS: usize = 32;
/// What fills a row of `caps_ids` after the last token.
pub const PADDING: i32 = -1;
const TOKEN_SETTINGS: &str = "made_with.json";
const TOKENIZER: &str = "made_with.tokenizer.json";

/// One thing for each of the two tensors that hold a shard's cues.
#[derive(Clone, Debug)]
pub struct CueTensors<T> {
    pub times: T,
    pub tokens: T,
}

impl CueTensors<RowType> {
    pub fn row_types() -> Self {
        Self { times: RowType::new(Dtype::F32, &[2]), tokens: RowType::new(Dtype::I32, &[CUE_TOKENS]) }
    }
}

/// That of [`Shards::tails`].
pub fn tail_type() -> RowType {
    RowType::new(Dtype::I32, &[])
}

/// One shard of a split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ShardId {
    pub split: Split,
    pub number: usize,
}

/// A shard's features, checked against the meta file.
pub struct FeatureShard {
    pub shard: ShardId,
    pub ids: Vec<String>,
    pub tensor: ShardedTensor,
}

#[derive(Clone, Copy)]
pub struct Shards<'a>(pub &'a Path);

impl Shards<'_> {
    pub fn features(self, ShardId { split, number }: ShardId) -> PathBuf {
        self.0.join(format!("{split}_{number}"))
    }

    pub fn cues(self, prefix: &str, ShardId { split, number }: ShardId) -> CueTensors<PathBuf> {
        let path = |part: &str| self.0.join(format!("{prefix}{split}_{number}.{part}"));
        CueTensors { times: path("startends"), tokens: path("caps_ids") }
    }

    /// The tokens of written captions that do not fit their rows of `caps_ids`. Only a shard that has any has this
    /// tensor. A video's item is empty, or has the rest of each of its rows, ended by [`PADDING`].
    pub fn tails(self, prefix: &str, ShardId { split, number }: ShardId) -> PathBuf {
        self.0.join(format!("{prefix}{split}_{number}.caps_tails"))
    }

    pub fn meta(self, split: Split) -> PathBuf {
        self.0.join(format!("{split}_meta.pkl"))
    }

    /// The file that holds [`Self::rows_per_second`] where that is not 1.
    pub fn rate_file(self) -> PathBuf {
        self.0.join("rows_per_second.txt")
    }

    /// A copy of the features' manifest, where their model is not MMPT's own.
    pub fn model_file(self) -> PathBuf {
        self.0.join("model.json")
    }

    /// What a set of token shards was made with, unless a dataset's manifest says that.
    pub fn token_settings(self, prefix: &str) -> PathBuf {
        self.0.join(format!("{prefix}{TOKEN_SETTINGS}"))
    }

    /// A copy of such a set's tokenizer, with which later builds make it again.
    pub fn tokenizer(self, prefix: &str) -> PathBuf {
        self.0.join(format!("{prefix}{TOKENIZER}"))
    }

    /// Whether this is the name of one of those two files.
    pub fn is_about_tokens(name: &str) -> bool {
        [TOKEN_SETTINGS, TOKENIZER].iter().any(|ending| name.ends_with(ending))
    }

    /// Whether Reelpack writes files of this name among the shards, as opposed to the user.
    pub fn is_own_file(name: &str) -> bool {
        let shards = Shards(Path::new(""));
        let tables = [shards.meta(Split::Train), shards.meta(Split::Val), shards.rate_file(), shards.model_file()];
        ShardName::parse(name).is_some()
            || tables.contains(&name.into())
            || Self::is_about_tokens(name)
            || crate::NewFile::is_temporary(name)
    }

    /// What the names of each set of token shards start with.
    pub fn prefixes(self) -> Result<BTreeSet<String>> {
        let names = names_in(self.0)?;
        Ok(names.iter().filter_map(|name| ShardName::parse(name)?.prefix).map(str::to_owned).collect())
    }

    /// Row `r` of a video starts at `r / rows_per_second` seconds.
    pub fn rows_per_second(self) -> Result<f64> {
        let text = match read_text(&self.rate_file()) {
            Err(error) if error.is_not_found() => return Ok(1.0),
            text => text?,
        };
        let rate = text.trim().parse().ok().filter(|&rate: &f64| rate.is_normal() && rate > 0.0);
        rate.ok_or_else(|| {
            Error::invalid(self.rate_file(), "does not hold a positive number; run `reelpack shard` again")
        })
    }

    /// The ids in each shard of a split.
    pub fn read_meta(self, split: Split) -> Result<Vec<Vec<String>>> {
        let expected = Expected {
            content: "dict from shard numbers 0, 1, ... to lists of ids",
            remedy: "run `reelpack shard` again",
            longest_text: id::LONGEST,
        };
        let mut atoms = Atoms::of_dict(SharedFile::open(&self.meta(split))?, expected)?;
        let mut shards = BTreeMap::new();
        let mut atom = atoms.read()?;
        while let Atom::Count(number) = atom {
            let (Entry::Vacant(shard), Atom::List) = (shards.entry(number), atoms.read()?) else { break };
            let ids = shard.insert(Vec::new());
            atom = loop {
                match atoms.read()? {
                    Atom::Text(id) => ids.push(String::from_utf8(id).map_err(|_| atoms.unexpected())?),
                    other => break other,
                }
            };
        }
        if atom != Atom::End || !shards.keys().copied().eq(0..shards.len()) {
            return Err(atoms.unexpected());
        }
        Ok(shards.into_values().collect())
    }

    pub fn write_meta(self, split: Split, shards: &[&[&str]]) -> Result<Checksum> {
        let table: BTreeMap<_, _> = (0_u32..).zip(shards).collect();
        write_file(&self.meta(split), &serde_pickle::to_vec(&table, Default::default()).expect("plain data"))
    }

    /// The features of each shard of these splits.
    pub fn open_features(self, splits: &[Split]) -> Result<Vec<FeatureShard>> {
        let mut shards = Vec::<FeatureShard>::new();
        for &split in splits {
            for (number, ids) in self.read_meta(split)?.into_iter().enumerate() {
                let shard = ShardId { split, number };
                let row_type = shards.first().map(|first| &first.tensor.data.row_type);
                let tensor = open_tensor(&self.features(shard), ids.len(), row_type)?;
                shards.push(FeatureShard { shard, ids, tensor });
            }
        }
        Ok(shards)
    }

    /// The cues of a shard that has so many videos.
    pub fn open_cues(self, prefix: &str, shard: ShardId, videos: usize) -> Result<CueTensors<ShardedTensor>> {
        let paths = self.cues(prefix, shard);
        let row_types = CueTensors::row_types();
        let times = open_tensor(&paths.times, videos, Some(&row_types.times))?;
        let tokens = open_tensor(&paths.tokens, videos, Some(&row_types.tokens))?;
        if times.starts() != tokens.starts() {
            return Err(Error::invalid(tokens.data.path, "has other numbers of cues than their times; tokenize again"));
        }
        Ok(CueTensors { times, tokens })
    }

    /// Its [`Self::tails`], if it has any.
    pub fn open_tails(self, prefix: &str, shard: ShardId, videos: usize) -> Result<Option<ShardedTensor>> {
        let path = self.tails(prefix, shard);
        let is_there = sharded::files(&path).iter().any(|file| file.exists());
        is_there.then(|| open_tensor(&path, videos, Some(&tail_type()))).transpose()
    }
}

fn open_tensor(path: &Path, videos: usize, row_type: Option<&RowType>) -> Result<ShardedTensor> {
    let tensor = ShardedTensor::open(path)?;
    let items = tensor.lengths().len();
    let problem = match row_type {
        Some(wanted) if *wanted != tensor.data.row_type => format!("holds {}, not {wanted}", tensor.data.row_type),
        _ if items != videos => format!("holds {items} videos, and the meta file names {videos}"),
        _ => return Ok(tensor),
    };
    Err(Error::invalid(tensor.data.path, format!("{problem}; make the shards again")))
}

/// What a file in a shard folder belongs to.
#[derive(Debug, PartialEq, Eq)]
pub struct ShardName<'a> {
    /// `None` for features; for cues, the prefix that names the captions and the tokenizer.
    pub prefix: Option<&'a str>,
    pub shard: ShardId,
}

impl<'a> ShardName<'a> {
    /// `None` if this is not the name of a shard's data or starts.
    pub fn parse(file_name: &'a str) -> Option<Self> {
        let strip = |name: &'a str, endings: &[&str]| endings.iter().find_map(|ending| name.strip_suffix(ending));
        let tensor = strip(file_name, &["_data.npy", "_starts.npy"])?;
        let cues = strip(tensor, &[".startends", ".caps_ids", ".caps_tails"]);
        let (front, number) = cues.unwrap_or(tensor).rsplit_once('_')?;
        let split = Split::BOTH.into_iter().find(|split| front.ends_with(split.name()))?;
        let prefix = front.strip_suffix(split.name())?;
        let shard = ShardId { split, number: number.parse().ok()? };
        (cues.is_some() || prefix.is_empty()).then_some(Self { prefix: cues.map(|_| prefix), shard })
    }
}

//! One split of a dataset, ours or MMPT's, with every shard mapped.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use xxhash_rust::xxh3::Xxh3Default;

use crate::layout::{CUE_TOKENS, ShardName, Shards, Split};
use crate::npy::{Dtype, RowType};
use crate::{Error, IoContext, MappedTensor, Result, Rows};

/// All shards are opened at once, so a later build cannot change what an open dataset reads.
pub struct Dataset {
    folder: PathBuf,
    prefix: Option<String>,
    rows_per_second: f64,
    ids: Vec<String>,
    /// For each video, its shard and its place there.
    places: Vec<(u32, u32)>,
    shards: Vec<Shard>,
    indices: OnceLock<HashMap<Box<str>, usize>>,
}

struct Shard {
    features: MappedTensor,
    /// Times and token ids.
    cues: Option<[MappedTensor; 2]>,
}

/// One video, borrowed from the maps. It has no cues if the dataset has no token shards.
#[derive(Clone, Copy, Debug)]
pub struct Video<'a> {
    pub id: &'a str,
    pub features: Rows<'a>,
    /// Start and end of each cue, in seconds.
    pub times: &'a [[f32; 2]],
    /// Padded with [`crate::layout::PADDING`].
    pub tokens: &'a [[i32; CUE_TOKENS]],
}

impl<'a> Video<'a> {
    /// One cue's ids, without padding.
    pub fn cue(&self, index: usize) -> &'a [i32] {
        let row = &self.tokens[index];
        &row[..row.iter().position(|&id| id < 0).unwrap_or(CUE_TOKENS)]
    }

    /// All the ids, cue after cue.
    pub fn text(self) -> impl Iterator<Item = i32> + 'a {
        (0..self.tokens.len()).flat_map(move |index| self.cue(index)).copied()
    }
}

impl Dataset {
    /// `folder` is the `--out` of a build, or a folder of shards. `prefix`, such as
    /// `raw_caption_dedup.bert-base-uncased.`, is needed only to choose among several sets of token shards.
    pub fn open(folder: &Path, split: Split, prefix: Option<&str>) -> Result<Self> {
        let folder = Shards::folder_in(folder);
        let identity = || fs::metadata(&folder).map(|metadata| metadata.ino()).or_cannot("open", &folder);
        loop {
            // A build swaps the folder whole; if it did so meanwhile, we may hold shards of both.
            let (before, opened) = (identity()?, Self::open_shards(Shards(&folder), split, prefix));
            if identity()? == before {
                return opened;
            }
        }
    }

    fn open_shards(names: Shards, split: Split, prefix: Option<&str>) -> Result<Self> {
        let (table, prefix) = (names.read_meta(split)?, choose_prefix(names.0, prefix)?);
        let (mut places, mut shards) = (Vec::new(), Vec::<Shard>::new());
        for (number, ids) in table.iter().enumerate() {
            let open = |path: &Path, wanted: Option<&RowType>| {
                let tensor = MappedTensor::open(path)?;
                let (found, len) = (tensor.data().row_type, tensor.len());
                let problem = match wanted {
                    Some(wanted) if wanted != found => format!("holds {found}, not {wanted}"),
                    _ if len != ids.len() => format!("holds {len} videos, and the meta file names {}", ids.len()),
                    _ => return Ok(tensor),
                };
                Err(Error::invalid(tensor.path(), format!("{problem}; make the shards again")))
            };
            let features =
                open(&names.features(split, number), shards.first().map(|first| first.features.data().row_type))?;
            let cues = prefix.as_ref().map(|prefix| {
                let [times, tokens] = names.cues(prefix, split, number);
                let times = open(&times, Some(&RowType::new(Dtype::F32, &[2])))?;
                let tokens = open(&tokens, Some(&RowType::new(Dtype::I32, &[CUE_TOKENS])))?;
                match times.starts() == tokens.starts() {
                    true => Ok([times, tokens]),
                    false => {
                        Err(Error::invalid(tokens.path(), "has other numbers of cues than their times; tokenize again"))
                    }
                }
            });
            places.extend((0..ids.len() as u32).map(|item| (number as u32, item)));
            shards.push(Shard { features, cues: cues.transpose()? });
        }
        let (ids, rows_per_second) = (table.into_iter().flatten().collect(), names.rows_per_second()?);
        Ok(Self { folder: names.0.to_owned(), prefix, rows_per_second, ids, places, shards, indices: OnceLock::new() })
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    pub fn ids(&self) -> &[String] {
        &self.ids
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// `None` if there are no token shards.
    pub fn prefix(&self) -> Option<&str> {
        self.prefix.as_deref()
    }

    /// The tokenizer's name, which is the prefix's last part; an error if there are no token shards.
    pub fn tokenizer(&self) -> Result<&str> {
        let prefix = self
            .prefix()
            .ok_or_else(|| Error::invalid(&self.folder, "has no token shards; run `reelpack tokenize`"))?;
        Ok(prefix.trim_end_matches('.').rsplit('.').next().unwrap_or_default())
    }

    pub fn rows_per_second(&self) -> f64 {
        self.rows_per_second
    }

    pub fn index_of(&self, id: &str) -> Option<usize> {
        self.indices.get_or_init(|| self.ids.iter().map(|id| id.as_str().into()).zip(0..).collect()).get(id).copied()
    }

    /// # Panics
    /// If there is no such video.
    pub fn video(&self, index: usize) -> Video<'_> {
        let (shard, item) = self.places[index];
        let (Shard { features, cues }, item) = (&self.shards[shard as usize], item as usize);
        let (times, tokens) = cues
            .as_ref()
            .map(|[times, tokens]| (times.item(item).as_slice(), tokens.item(item).as_slice()))
            .unwrap_or_default();
        Video { id: &self.ids[index], features: features.item(item), times, tokens }
    }

    pub fn videos(&self) -> impl ExactSizeIterator<Item = Video<'_>> + Clone {
        (0..self.len()).map(|index| self.video(index))
    }

    /// Tells whether another process has opened the same videos, rows and cues.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = Xxh3Default::new();
        self.ids.iter().for_each(|id| hasher.update(id.as_bytes()));
        let tensors = self.shards.iter().flat_map(|shard| shard.cues.iter().flatten().chain([&shard.features]));
        tensors.for_each(|tensor| hasher.update(bytemuck::cast_slice(tensor.starts())));
        hasher.digest()
    }
}

fn choose_prefix(folder: &Path, wanted: Option<&str>) -> Result<Option<String>> {
    if let Some(prefix) = wanted {
        // MMPT's `caption_path` has the folder in front.
        return Ok(prefix.rsplit('/').next().map(str::to_owned));
    }
    let mut prefixes = BTreeSet::new();
    for entry in fs::read_dir(folder).or_cannot("list", folder)? {
        let name = entry.or_cannot("list", folder)?.file_name();
        prefixes.extend(name.to_str().and_then(ShardName::parse).and_then(|name| name.prefix).map(str::to_owned));
    }
    match prefixes.len() {
        0 | 1 => Ok(prefixes.pop_first()),
        _ => Err(Error::invalid(
            folder,
            format!("has several sets of token shards; give the prefix of one: {prefixes:?}"),
        )),
    }
}

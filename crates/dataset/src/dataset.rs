//! One split of a dataset, ours or MMPT's, with every shard mapped.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde_json::{Map, Value, json};
use xxhash_rust::xxh3::Xxh3Default;

use crate::generation::Generation;
use crate::layout::{self, Split};
use crate::shards::{CUE_TOKENS, CueTensors, FeatureShard, PADDING, Shards};
use crate::store::{FeaturesManifest, Manifest, Settings, Store, TokenSettings};
use crate::tables::Shot;
use crate::tokenizer::{BERT, Plain};
use crate::{Captions, Catalogue, Cue, Cursor, Error, IoContext, Key, MappedTensor, Result, Rows};

const MMPT_MODEL: &str = "s3d";

/// All files are opened at once, so a later build cannot change what an open dataset reads.
pub struct Dataset {
    folder: PathBuf,
    split: Split,
    prefix: Option<String>,
    /// What the token shards were made with, if that is known.
    tokens: Option<TokenSettings>,
    /// The same for the rows.
    rows: Option<Settings>,
    rows_per_second: f64,
    ids: Vec<String>,
    places: Vec<Place>,
    shards: Vec<Shard>,
    catalogue: Catalogue,
    indices: OnceLock<HashMap<Key, usize>>,
}

/// Where a video is among the shards.
#[derive(Clone, Copy)]
struct Place {
    shard: u32,
    item: u32,
}

struct Shard {
    features: MappedTensor,
    cues: Option<CueTensors<MappedTensor>>,
    tails: Option<MappedTensor>,
}

/// One video, borrowed from the maps. It has no cues if the dataset has no token shards.
#[derive(Clone, Copy, Debug)]
pub struct Video<'a> {
    pub id: &'a str,
    pub features: Rows<'a>,
    /// Start and end of each cue, in seconds.
    pub times: &'a [[f32; 2]],
    /// Padded with [`PADDING`]. A written caption that is longer has only its start here.
    pub tokens: &'a [[i32; CUE_TOKENS]],
    /// Its item of [`Shards::tails`].
    tails: &'a [i32],
}

impl<'a> Video<'a> {
    /// The ids in one cue's row, without padding.
    pub fn cue(&self, index: usize) -> &'a [i32] {
        let row = &self.tokens[index];
        &row[..row.iter().position(|&id| id < 0).unwrap_or(CUE_TOKENS)]
    }

    /// All the ids of each cue: those of its row, and those that did not fit there.
    pub fn whole_cues(self) -> impl Iterator<Item = [&'a [i32]; 2]> {
        let mut tails = self.tails.split(|&id| id == PADDING);
        (0..self.tokens.len()).map(move |index| [self.cue(index), tails.next().unwrap_or_default()])
    }

    /// All the ids, cue after cue.
    pub fn text(self) -> impl Iterator<Item = i32> + 'a {
        self.whole_cues().flatten().flatten().copied()
    }
}

impl Dataset {
    /// `folder` is the `--out` of a build, or a folder of shards. `prefix`, such as
    /// `raw_caption_dedup.bert-base-uncased.`, chooses among several sets of token shards; by default it
    /// is that of the latest build.
    pub fn open(folder: &Path, split: Split, prefix: Option<&str>) -> Result<Self> {
        let [dataset] = Self::open_splits(folder, [split], prefix)?;
        Ok(dataset)
    }

    /// The same for several splits, all of one build.
    pub fn open_splits<const N: usize>(folder: &Path, splits: [Split; N], prefix: Option<&str>) -> Result<[Self; N]> {
        let datasets: Vec<Self> = match Generation::folder_of(folder) {
            None => {
                let prefix = choose_prefix(Shards(folder), prefix, None)?;
                splits.iter().map(|&split| Self::open_shards(folder, split, prefix.clone())).collect::<Result<_>>()?
            }
            Some(dataset) => Generation::open(&dataset, |generation| {
                let open = |&split| Self::open_built(generation, split, prefix);
                let lasting_folder = |opened| Self { folder: dataset.join(layout::SHARDS), ..opened };
                splits.iter().map(|split| open(split).map(lasting_folder)).collect::<Result<_>>()
            })?,
        };
        Ok(datasets.try_into().ok().expect("one for each split"))
    }

    fn open_built(generation: &Generation, split: Split, prefix: Option<&str>) -> Result<Self> {
        let folder = generation.path(layout::SHARDS);
        let manifest = Manifest::read(&generation.path(layout::MANIFEST))?;
        let prefix = choose_prefix(Shards(&folder), prefix, manifest.as_ref())?;
        let catalogue = Catalogue::open(generation, manifest.as_ref(), prefix.as_deref())?;
        let mut dataset = Self { catalogue, ..Self::open_shards(&folder, split, prefix)? };
        if let Some(Manifest { settings, .. }) = manifest {
            dataset.rows = Some(settings.extract);
            dataset.tokens =
                dataset.tokens.or(settings.tokenize.filter(|built| Some(built.prefix()) == dataset.prefix));
        }
        Ok(dataset)
    }

    fn open_shards(folder: &Path, split: Split, prefix: Option<String>) -> Result<Self> {
        let names = Shards(folder);
        let mut dataset = Self {
            folder: folder.to_owned(),
            split,
            tokens: prefix.as_deref().map(|prefix| TokenSettings::read(names, prefix)).transpose()?.flatten(),
            rows: FeaturesManifest::read(&names.model_file())?.map(|manifest| manifest.settings),
            prefix,
            rows_per_second: names.rows_per_second()?,
            ids: Vec::new(),
            places: Vec::new(),
            shards: Vec::new(),
            catalogue: Catalogue::default(),
            indices: OnceLock::new(),
        };
        for FeatureShard { shard, ids, tensor } in names.open_features(&[split])? {
            let map_cues = |prefix| {
                let CueTensors { times, tokens } = names.open_cues(prefix, shard, ids.len())?;
                Ok(CueTensors { times: MappedTensor::new(times)?, tokens: MappedTensor::new(tokens)? })
            };
            let cues = dataset.prefix.as_deref().map(map_cues).transpose()?;
            let tails = dataset.prefix.as_deref().map(|prefix| names.open_tails(prefix, shard, ids.len()));
            let tails = tails.transpose()?.flatten().map(MappedTensor::new).transpose()?;
            dataset.shards.push(Shard { features: MappedTensor::new(tensor)?, cues, tails });
            dataset.places.extend((0..ids.len() as u32).map(|item| Place { shard: shard.number as u32, item }));
            dataset.ids.extend(ids);
        }
        Ok(dataset)
    }

    pub fn split(&self) -> Split {
        self.split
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

    /// The tokenizer's name, which follows that of the captions in the prefix; an error if there are no token shards.
    pub fn tokenizer(&self) -> Result<&str> {
        let prefix = self
            .prefix()
            .ok_or_else(|| Error::invalid(&self.folder, "has no token shards; run `reelpack tokenize`"))?;
        let after_captions = prefix.split_once('.').map_or(prefix, |(_, name)| name).trim_end_matches('.');
        Ok(self.tokens.as_ref().map_or(after_captions, |tokens| &tokens.tokenizer))
    }

    /// The one that the token shards were made with, of which the dataset has a copy. Format 1 has none.
    pub fn open_tokenizer(&self) -> Result<Plain> {
        let name = self.tokenizer()?;
        let beside_shards = Shards(&self.folder).tokenizer(self.prefix().unwrap_or_default());
        let in_store = Store(&self.folder.with_file_name(layout::STORE)).tokenizer();
        match [beside_shards, in_store].into_iter().find(|copy| copy.exists()) {
            Some(copy) => Plain::read(&copy),
            None if BERT.rsplit('/').next() == Some(name) => Plain::open(BERT),
            None => Err(Error::invalid(&self.folder, format!("has no copy of its tokenizer {name:?}; give that"))),
        }
    }

    /// The values in a row of features, which must be floats; 0 without videos.
    pub fn float_width(&self) -> Result<usize> {
        self.videos().next().map_or(Ok(0), |video| video.features.row_type.float_width(&self.folder))
    }

    /// Fails unless a token id means the same in all these datasets.
    pub fn must_share_tokenizer(datasets: &[&Self]) -> Result<()> {
        must_agree(datasets, "tokenizer", |a, b| match a.tokens.as_ref().zip(b.tokens.as_ref()) {
            Some((a, b)) => a.sha256 == b.sha256,
            None => a.tokenizer().ok() == b.tokenizer().ok(),
        })
    }

    /// Fails unless their rows are in one space. Those that say nothing of a model are S3D's, as MMPT's are.
    pub fn must_share_model(datasets: &[&Self]) -> Result<()> {
        let width = |dataset: &Self| dataset.video(0).features.row_type.shape.clone();
        must_agree(datasets, "feature width", |a, b| width(a) == width(b))?;
        must_agree(datasets, "model or its weights", |a, b| match (&a.rows, &b.rows) {
            (Some(a), Some(b)) => a.weights.is_same(&b.weights) && a.l2_normalize == b.l2_normalize,
            (Some(known), None) | (None, Some(known)) => known.model == MMPT_MODEL,
            (None, None) => true,
        })
    }

    pub fn rows_per_second(&self) -> f64 {
        self.rows_per_second
    }

    /// How much of a video one row shows, which is more than lies between two rows if they overlap.
    pub fn seconds_in_a_row(&self) -> f64 {
        self.rows.as_ref().map_or(1.0 / self.rows_per_second, |rows| rows.recipe.window as f64 / rows.recipe.fps)
    }

    pub fn index_of(&self, id: &str) -> Option<usize> {
        let indices = self.indices.get_or_init(|| self.ids.iter().map(|id| Key::of(id)).zip(0..).collect());
        let index = *indices.get(&Key::of(id))?;
        // Format 1 could hold both normalisations of an id as two videos.
        if self.ids[index] == id { Some(index) } else { self.ids.iter().position(|other| other == id).or(Some(index)) }
    }

    /// # Panics
    /// If there is no such video.
    pub fn video(&self, index: usize) -> Video<'_> {
        let Place { shard, item } = self.places[index];
        let Shard { features, cues, tails } = &self.shards[shard as usize];
        let item = item as usize;
        let times = cues.as_ref().map_or(&[][..], |cues| cues.times.item(item).as_slice());
        let tokens = cues.as_ref().map_or(&[][..], |cues| cues.tokens.item(item).as_slice());
        let tails = tails.as_ref().map_or(&[][..], |tails| tails.item(item).as_slice());
        Video { id: &self.ids[index], features: features.item(item), times, tokens, tails }
    }

    /// For a pass through all videos, whose pages would otherwise all count as the process's memory.
    pub fn release_pages(&self) {
        for Shard { features, cues, tails } in &self.shards {
            let of_cues = cues.iter().flat_map(|cues| [&cues.times, &cues.tokens]);
            of_cues.chain(tails).chain([features]).for_each(MappedTensor::release);
        }
    }

    pub fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    /// A video's published captions, each whole, as they were before they became tokens.
    pub fn cues(&self, index: usize, cursor: &mut Cursor) -> Result<Vec<Cue>> {
        Ok(self.captions(index, cursor)?.cues)
    }

    /// The same, with their kind.
    pub fn captions(&self, index: usize, cursor: &mut Cursor) -> Result<Captions> {
        if !self.catalogue.has_text() {
            let problem = "has no published captions beside it; copy the dataset's tables too, or build it again";
            return Err(Error::invalid(&self.folder, problem));
        }
        self.catalogue.captions(&self.ids[index], cursor)
    }

    /// A video's shots; none if its pictures have not been analysed.
    pub fn shots(&self, index: usize, cursor: &mut Cursor) -> Result<Vec<Shot>> {
        self.catalogue.shots(&self.ids[index], cursor)
    }

    /// A video's row of `videos.parquet`, or without that table what the shards tell.
    pub fn provenance(&self, index: usize, cursor: &mut Cursor) -> Result<Map<String, Value>> {
        let Video { id, features, .. } = self.video(index);
        let Some(values) = self.catalogue.row(id, cursor)? else {
            let known = [
                ("id", json!(id)),
                ("source", Value::Null),
                ("rows", json!(features.len)),
                ("split", json!(self.split)),
            ];
            return Ok(known.into_iter().map(|(name, value)| (name.to_owned(), value)).collect());
        };
        Ok(self.catalogue.columns()?.iter().map(|column| column.name.clone()).zip(values).collect())
    }

    pub fn videos(&self) -> impl ExactSizeIterator<Item = Video<'_>> + Clone {
        (0..self.len()).map(|index| self.video(index))
    }

    /// Tells whether another process has opened the same videos, rows and cues.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = Xxh3Default::new();
        self.ids.iter().for_each(|id| hasher.update(id.as_bytes()));
        for Shard { features, cues, .. } in &self.shards {
            for tensor in cues.iter().map(|cues| &cues.tokens).chain([features]) {
                hasher.update(bytemuck::cast_slice(tensor.starts()));
            }
        }
        hasher.digest()
    }
}

fn must_agree(datasets: &[&Dataset], what: &str, agree: impl Fn(&Dataset, &Dataset) -> bool) -> Result<()> {
    let datasets: Vec<&Dataset> = datasets.iter().copied().filter(|dataset| !dataset.is_empty()).collect();
    for (at, a) in datasets.iter().enumerate() {
        if let Some(b) = datasets[..at].iter().find(|b| !agree(a, b)) {
            let (a, b) = (a.folder.display(), b.folder.display());
            return Err(Error::Argument(format!("{b} and {a} differ in {what}, so they cannot be blended")));
        }
    }
    Ok(())
}

fn choose_prefix(shards: Shards, wanted: Option<&str>, manifest: Option<&Manifest>) -> Result<Option<String>> {
    if let Some(prefix) = wanted {
        // MMPT's path has the folder in front.
        return Ok(prefix.rsplit('/').next().map(str::to_owned));
    }
    shards.0.metadata().or_cannot("open", shards.0)?;
    let mut prefixes = shards.prefixes()?;
    let built = manifest.and_then(|manifest| manifest.settings.tokenize.as_ref()).map(|tokens| tokens.prefix());
    match built.filter(|built| prefixes.contains(built)) {
        Some(built) => Ok(Some(built)),
        None if prefixes.len() < 2 => Ok(prefixes.pop_first()),
        None => {
            let problem = format!("has several sets of token shards; give the prefix of one: {prefixes:?}");
            Err(Error::invalid(shards.0, problem))
        }
    }
}

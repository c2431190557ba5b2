//! Checks a dataset whole, in one pass over its bytes, and names the file and video at fault.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rayon::prelude::*;
use reelpack_dataset::generation::Generation;
use reelpack_dataset::layout::{self, Sides, Split};
use reelpack_dataset::npy::{Dtype, Npy};
use reelpack_dataset::sharded::ShardedTensor;
use reelpack_dataset::shards::{CueTensors, PADDING, ShardId, ShardName, Shards};
use reelpack_dataset::store::Manifest;
use reelpack_dataset::{Checksum, Features, MappedTensor, Stamp, list, names_in};

use crate::progress::{Progress, counted};
use crate::{Error, Result, stop};

/// The ids in each shard of each split.
type Tables = Sides<Vec<Vec<String>>>;

#[derive(Debug, Default)]
pub struct Report {
    pub videos: usize,
    /// Files that were compared with a checksum in the manifest.
    pub checksums: usize,
    pub faults: Vec<String>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.faults.iter().try_for_each(|fault| writeln!(f, "{fault}"))?;
        let verdict = if self.faults.is_empty() { "ok".into() } else { counted(self.faults.len(), "fault") };
        write!(f, "{verdict}: {}, {}", counted(self.videos, "video"), counted(self.checksums, "checksum"))
    }
}

/// `folder` is the `--out` of a build, or a folder of shards, which may be MMPT's.
pub fn verify(folder: &Path) -> Result<Report> {
    Generation::open(folder, |generation| verify_generation(folder, generation))
}

fn verify_generation(folder: &Path, generation: &Generation) -> Result<Report> {
    let shard_folder = Some(generation.path(layout::SHARDS)).filter(|path| path.is_dir()).unwrap_or(folder.to_owned());
    let shards = Shards(&shard_folder);
    let checksums = checksums(generation)?;
    if checksums.is_empty() && !Split::BOTH.iter().any(|&split| shards.meta(split).exists()) {
        return Err(Error::invalid(folder, "has no shards; give the --out of `reelpack build` or `reelpack shard`"));
    }
    let names = names_in(shards.0)?;
    let bytes = names.iter().filter_map(|name| Stamp::of(&shards.0.join(name)).ok()).map(|stamp| stamp.bytes);
    let mut report = Report { checksums: checksums.len(), ..Report::default() };
    let check = Check {
        features: Features::open(&folder.join(layout::FEATURES)).ok(),
        shards,
        unchecked: Mutex::new(checksums),
        faults: Mutex::default(),
        progress: Progress::bytes("verify", bytes.sum()),
    };
    let tables = Sides::from_fn(|split| check.attempt(shards.read_meta(split)).unwrap_or_default());
    report.videos = check.ids(generation, &tables);
    check.all_shards(&names, &tables);
    let rest: Vec<PathBuf> = check.unchecked.lock().expect("no holder panics").keys().cloned().collect();
    rest.par_iter().for_each(|path| {
        check.read(path, |_, _| ());
    });
    stop::check()?;
    report.faults = check.faults.into_inner().expect("no holder panics").into_iter().collect();
    Ok(report)
}

/// Those of the manifest. A copy for MMPT's trainer may do without the tables.
fn checksums(generation: &Generation) -> Result<HashMap<PathBuf, Checksum>> {
    let files = Manifest::read(&generation.path(layout::MANIFEST))?.map(|manifest| manifest.files).unwrap_or_default();
    let located = files.into_iter().filter_map(|(name, checksum)| {
        let mut parts = name.iter();
        let entry = parts.next()?.to_str()?;
        let path: PathBuf = generation.path(entry).iter().chain(parts).collect();
        let is_table = [layout::VIDEOS_TABLE, layout::CUES_TABLE].contains(&entry);
        (!is_table || path.exists()).then_some((path, checksum))
    });
    Ok(located.collect())
}

struct Check<'a> {
    /// Where the build keeps each video's own feature file.
    features: Option<Features>,
    shards: Shards<'a>,
    unchecked: Mutex<HashMap<PathBuf, Checksum>>,
    faults: Mutex<BTreeSet<String>>,
    progress: Progress,
}

impl Check<'_> {
    fn fault(&self, path: &Path, problem: impl fmt::Display) {
        self.attempt::<()>(Err(reelpack_dataset::Error::invalid(
            path,
            format!("{problem}; delete it and build again"),
        )));
    }

    fn attempt<T>(&self, result: reelpack_dataset::Result<T>) -> Option<T> {
        result.map_err(|error| self.faults.lock().expect("no holder panics").insert(error.to_string())).ok()
    }

    /// Compares the lists with the tables, and returns the number of videos.
    fn ids(&self, generation: &Generation, tables: &Tables) -> usize {
        let mut sides = HashMap::new();
        for (split, table) in tables.iter() {
            let list = generation.path(split.list_name());
            let sharded: Vec<&String> = table.iter().flatten().collect();
            let listed = list.exists().then(|| self.attempt(list::read(&list))).flatten();
            for id in &sharded {
                if let Some(other) = sides.insert(id.to_string(), split) {
                    let problem = if other == split { "twice" } else { "in both train and val" };
                    self.fault(&self.shards.meta(split), format_args!("has the video {id:?} {problem}"));
                }
            }
            let Some(listed) = listed else { continue };
            let listed: BTreeSet<_> = listed.iter().collect();
            let sharded: BTreeSet<_> = sharded.into_iter().collect();
            for id in listed.symmetric_difference(&sharded).take(20) {
                let problem = if listed.contains(id) { "is listed, but is not in" } else { "is not listed, but is in" };
                self.fault(&list, format_args!("the video {id:?} {problem} the {split} shards"));
            }
        }
        sides.len()
    }

    /// `names` are those of all files among the shards.
    fn all_shards(&self, names: &[String], tables: &Tables) {
        let mut prefixes = BTreeSet::new();
        for name in names {
            let Some(ShardName { prefix, shard }) = ShardName::parse(name) else { continue };
            prefixes.extend(prefix);
            if shard.number >= tables[shard.split].len() {
                self.fault(&self.shards.0.join(name), "belongs to no shard in the meta file");
            }
        }
        let shards =
            tables.iter().flat_map(|(split, table)| (0..table.len()).map(move |number| ShardId { split, number }));
        let check = |shard: ShardId| {
            stop::check().ok()?;
            let ids = &tables[shard.split][shard.number];
            prefixes.iter().for_each(|prefix| self.cues(self.shards.cues(prefix, shard), ids));
            self.tensor(&self.shards.features(shard), ids).map(|tensor| tensor.data)
        };
        let features: Vec<Npy> = shards.collect::<Vec<_>>().into_par_iter().with_max_len(1).filter_map(check).collect();
        for data in features.iter().filter(|data| data.row_type != features[0].row_type) {
            self.fault(
                &data.path,
                format_args!("holds {}, and the first shard {}", data.row_type, features[0].row_type),
            );
        }
    }

    fn cues(&self, paths: CueTensors<PathBuf>, ids: &[String]) {
        let wanted = CueTensors::row_types();
        let times = self.tensor(&paths.times, ids);
        let tokens = self.tensor(&paths.tokens, ids);
        for (tensor, wanted) in [(&times, wanted.times), (&tokens, wanted.tokens)] {
            if let Some(data) = tensor.as_ref().map(|tensor| &tensor.data).filter(|data| data.row_type != wanted) {
                self.fault(&data.path, format_args!("holds {}, not {wanted}", data.row_type));
            }
        }
        if let Some((times, tokens)) = times.zip(tokens)
            && let Some(item) = times.lengths().zip(tokens.lengths()).position(|(a, b)| a != b)
        {
            let problem = format_args!("the video {:?} has another number of cues here than of times", ids[item]);
            self.fault(&tokens.data.path, problem);
        }
    }

    fn tensor(&self, path: &Path, ids: &[String]) -> Option<ShardedTensor> {
        let tensor = self.attempt(ShardedTensor::open(path))?;
        let data = &tensor.data;
        if tensor.lengths().len() != ids.len() {
            self.fault(
                &data.path,
                format_args!("holds {} videos, and the meta file names {}", tensor.lengths().len(), ids.len()),
            );
            return None;
        }
        if let Some(item) = tensor.lengths().position(|rows| rows == 0) {
            self.fault(&data.path, format_args!("the video {:?} has no rows", ids[item]));
        }
        let mut bad_items = BTreeSet::new();
        let is_intact = self.read(&data.path, |offset, piece| {
            let header = (data.data_start.saturating_sub(offset) as usize).min(piece.len());
            let found = first_bad_value(&piece[header..], data.row_type.dtype);
            bad_items.extend(found.map(|at| tensor.item_at(offset + (header + at) as u64 - data.data_start)));
        });
        if !is_intact {
            self.locate_changes(path, ids);
        }
        for item in bad_items {
            self.fault(
                &data.path,
                format_args!("the video {:?} has a value that is not finite, or no token id", ids[item]),
            );
        }
        Some(tensor)
    }

    /// Names the videos whose rows differ from their feature files, where those are still there.
    fn locate_changes(&self, path: &Path, ids: &[String]) {
        let (Ok(tensor), Some(features)) = (MappedTensor::open(path), &self.features) else { return };
        for (item, id) in ids.iter().enumerate().take(tensor.len()) {
            let source = Npy::open(&features.file(id)).ok().filter(|file| file.row_type == *tensor.data().row_type);
            if source.and_then(|file| file.read::<u8>().ok()).is_some_and(|bytes| bytes != tensor.item(item).bytes) {
                self.fault(tensor.path(), format_args!("the video {id:?} differs from its feature file"));
            }
        }
    }

    /// Reads a file through. It is intact unless the manifest has another checksum for it.
    fn read(&self, path: &Path, mut inspect: impl FnMut(u64, &[u8])) -> bool {
        let expected = self.unchecked.lock().expect("no holder panics").remove(path);
        let found = self.attempt(Checksum::of_file(path, |offset, piece| {
            inspect(offset, piece);
            self.progress.advance(piece.len() as u64);
        }));
        let is_intact = expected.zip(found).is_none_or(|(expected, found)| expected == found);
        if !is_intact {
            self.fault(path, "does not match its checksum in manifest.json");
        }
        is_intact
    }
}

/// The offset of the first NaN, infinity or negative id.
fn first_bad_value(bytes: &[u8], dtype: Dtype) -> Option<usize> {
    fn find<const N: usize>(bytes: &[u8], is_bad: impl Fn([u8; N]) -> bool) -> Option<usize> {
        let values = bytes.as_chunks().0;
        // Without an early exit, the common case vectorises.
        let any = values.iter().fold(false, |any, &value| any | is_bad(value));
        any.then(|| values.iter().position(|&value| is_bad(value)).expect("one was seen") * N)
    }
    match dtype {
        Dtype::F16 => find(bytes, |value| u16::from_le_bytes(value) & 0x7c00 == 0x7c00),
        Dtype::F32 => find(bytes, |value| !f32::from_le_bytes(value).is_finite()),
        Dtype::I32 => find(bytes, |value| i32::from_le_bytes(value) < PADDING),
        Dtype::F64 => find(bytes, |value| !f64::from_le_bytes(value).is_finite()),
        _ => None,
    }
}

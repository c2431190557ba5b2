//! A folder with a feature file for each video, ours or MMPT's, and the manifest that keeps rows of
//! different settings apart.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use super::{Manifest, Settings};
use crate::file::each_name;
use crate::npy::Npy;
use crate::{Checksum, Error, IoContext, NewFile, Result, id, json, layout, remove_if_present, write_file};

const MAX_SUBFOLDERS: u64 = 10_000;
/// Where the weights were when rows were last made, so that later commands need not be told.
const LAST_WEIGHTS: &str = "last_weights.txt";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FeaturesManifest {
    pub format_version: u32,
    pub settings: Settings,
    pub rows_per_second: f64,
    /// If not 0, the files are spread over this many numbered subfolders, by a hash of the id.
    pub subfolders: u64,
    /// Whether the folder began with features that Reelpack did not make.
    pub adopted: bool,
    /// Versions in the run that wrote the first row.
    pub libraries: BTreeMap<String, String>,
}

impl FeaturesManifest {
    /// The format of this file is still the first, and `shards/model.json` is a copy of it.
    const VERSION: u32 = 1;

    pub fn new(settings: Settings, subfolders: u64, mut libraries: BTreeMap<String, String>) -> Self {
        libraries.insert("reelpack".into(), env!("CARGO_PKG_VERSION").into());
        let rows_per_second = settings.recipe.rows_per_second();
        Self { format_version: Self::VERSION, settings, rows_per_second, subfolders, adopted: false, libraries }
    }

    /// `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        match json::read::<Self>(path)? {
            Some(found) if found.rows_per_second <= 0.0 || found.subfolders > MAX_SUBFOLDERS => {
                Err(Error::invalid(path, "is damaged; move it away, or choose another folder"))
            }
            found => Ok(found),
        }
    }

    pub fn write(&self, path: &Path) -> Result<Checksum> {
        json::write(path, self)
    }
}

#[derive(Clone, Debug)]
pub struct Features {
    folder: PathBuf,
    manifest: Option<FeaturesManifest>,
    /// All that a manifest need say of features that were made by other means.
    rate: Option<Rate>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rate {
    rows_per_second: f64,
}

impl Features {
    /// The features of a dataset, or those in `folder` itself.
    pub fn find(folder: &Path) -> Result<Self> {
        let inner = folder.join(layout::FEATURES);
        Self::open(if inner.is_dir() { &inner } else { folder })
    }

    /// The folder need not exist yet.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(layout::MANIFEST);
        if let Some(rate) = json::read::<Rate>(&path).ok().flatten().filter(|rate| rate.rows_per_second > 0.0) {
            return Ok(Self { folder: folder.to_owned(), manifest: None, rate: Some(rate) });
        }
        let manifest = FeaturesManifest::read(&path).map_err(|error| match Manifest::read(&path) {
            Ok(Some(_)) => Error::invalid(folder, "is a dataset, not a folder of features; give its features folder"),
            _ => error,
        })?;
        Ok(Self { folder: folder.to_owned(), manifest, rate: None })
    }

    /// Makes this the folder's manifest. Of machines that start together, the first wins and the
    /// others must agree with it.
    pub fn claim(&mut self, manifest: FeaturesManifest) -> Result<()> {
        let path = self.folder.join(layout::MANIFEST);
        let mut file = NewFile::create(&path)?;
        file.append(json::pretty(&manifest).as_bytes())?;
        file.commit_unless_present()?;
        self.manifest = FeaturesManifest::read(&path)?;
        self.manifest().map_or(Ok(()), |present| manifest.settings.must_match(&present.settings, &self.folder))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The dataset that these are the features of, if they lie where a build puts them.
    pub fn dataset(&self) -> Option<PathBuf> {
        let parent = self.folder.parent().filter(|_| self.folder.ends_with(layout::FEATURES))?;
        Some(Path::new(".").join(parent))
    }

    /// `None` for a folder that Reelpack has not written to.
    pub fn manifest(&self) -> Option<&FeaturesManifest> {
        self.manifest.as_ref()
    }

    pub(super) fn canonical(&self) -> Result<Self> {
        Ok(Self { folder: self.folder.canonicalize().or_cannot("open", &self.folder)?, ..self.clone() })
    }

    /// Row `r` of a video starts at `r / rows_per_second` seconds. Without a manifest it is 1, as MMPT takes it.
    pub fn rows_per_second(&self) -> f64 {
        let stated = self.rate.map(|rate| rate.rows_per_second);
        self.manifest().map(|manifest| manifest.rows_per_second).or(stated).unwrap_or(1.0)
    }

    fn subfolders(&self) -> u64 {
        self.manifest().map_or(0, |manifest| manifest.subfolders)
    }

    /// The file of a video whose id has no [`id::problem`].
    pub fn file(&self, id: &str) -> PathBuf {
        match self.subfolders() {
            0 => self.folder.join(format!("{id}.npy")),
            count => self.folder.join(format!("{}/{id}.npy", xxh3_64(id.as_bytes()) % count)),
        }
    }

    /// The video's file under either normalisation of its id, if it has one.
    pub fn get(&self, id: &str) -> Result<Option<Npy>> {
        for file in self.files_of_any_spelling(id) {
            match Npy::open(&file) {
                Err(error) if error.is_not_found() => {}
                opened => return opened.map(Some),
            }
        }
        Ok(None)
    }

    /// Deletes that file, and any transcript.
    pub fn delete(&self, id: &str) -> Result<()> {
        let files = self.files_of_any_spelling(id).chain([self.transcript_file(id)]);
        files.filter(|_| id::problem(id).is_none()).try_for_each(|file| remove_if_present(&file))
    }

    fn files_of_any_spelling(&self, id: &str) -> impl Iterator<Item = PathBuf> {
        let others =
            (!id.is_ascii()).then(|| [self.file(&id::normalized(id)), self.file(&id.nfd().collect::<String>())]);
        [self.file(id)].into_iter().chain(others.into_iter().flatten())
    }

    /// The folders that hold the files.
    fn file_folders(&self) -> Vec<PathBuf> {
        match self.subfolders() {
            0 => vec![self.folder.clone()],
            count => (0..count).map(|number| self.folder.join(number.to_string())).collect(),
        }
    }

    /// Shows the id of each file to `take`, in no order. Returns the temporary files that lie among them.
    pub fn for_each_id(&self, mut take: impl FnMut(&str)) -> Result<Vec<PathBuf>> {
        let mut temporary = Vec::new();
        for folder in self.file_folders() {
            for name in each_name(&folder)? {
                let name = name?;
                match name.strip_suffix(".npy") {
                    Some(id) if !id.starts_with("._") => take(id),
                    None if NewFile::is_temporary(&name) => temporary.push(folder.join(name)),
                    _ => {}
                }
            }
        }
        Ok(temporary)
    }

    /// Sorted.
    pub fn ids(&self) -> Result<Vec<String>> {
        self.folder.metadata().or_cannot("open", &self.folder)?;
        let mut ids = Vec::new();
        self.for_each_id(|id| ids.push(id.to_owned()))?;
        ids.sort_unstable();
        Ok(ids)
    }

    /// The weights that last made rows here, if they are still where they were.
    pub fn last_weights(&self) -> Option<PathBuf> {
        let path = PathBuf::from(OsString::from_vec(fs::read(self.folder.join(LAST_WEIGHTS)).ok()?));
        path.is_file().then_some(path)
    }

    pub fn set_last_weights(&self, weights: &Path) -> Result<()> {
        let path = std::path::absolute(weights).or_cannot("open", weights)?;
        if self.last_weights().as_ref() != Some(&path) {
            write_file(&self.folder.join(LAST_WEIGHTS), path.as_os_str().as_bytes())?;
        }
        Ok(())
    }
}

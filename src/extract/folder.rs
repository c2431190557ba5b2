//! A feature folder: what it holds, and its manifest, which keeps rows of different settings apart.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use half::f16;
use rayon::iter::Either;
use rayon::prelude::*;
use reelpack_dataset::id::problem as id_problem;
use reelpack_dataset::npy::{Dtype, Npy, RowType};
use reelpack_dataset::{Features, NewFile};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::files::fingerprint;
use crate::media::Recipe;
use crate::models::{Identity, Model, probe};
use crate::{Error, Result, stop};
use reelpack_dataset::Stamp;
use reelpack_dataset::json::FORMAT_VERSION;

/// Everything that changes the rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub model: Model,
    pub weights: Identity,
    #[serde(flatten)]
    pub recipe: Recipe,
    pub width: usize,
    pub l2_normalize: bool,
    pub dtype: Dtype,
}

impl Settings {
    pub fn row_type(&self) -> RowType {
        RowType::new(self.dtype, &[self.width])
    }

    /// A row as it is stored, or `None` if that would not be finite.
    pub fn encode(&self, mut row: Vec<f32>) -> Option<Vec<u8>> {
        if self.l2_normalize {
            probe::normalize(&mut row);
        }
        let largest = if self.dtype == Dtype::F16 { f16::MAX.to_f32() } else { f32::MAX };
        row.iter().all(|value| value.abs() <= largest).then(|| match self.dtype {
            Dtype::F16 => row.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect(),
            Dtype::I16 => row.iter().flat_map(|&id| (id as i16).to_le_bytes()).collect(),
            Dtype::I32 => row.iter().flat_map(|&id| (id as i32).to_le_bytes()).collect(),
            _ => row.iter().flat_map(|value| value.to_le_bytes()).collect(),
        })
    }

    /// Refuses to add rows of these settings to a folder that has `theirs`.
    pub fn must_match(&self, theirs: &Self, folder: &Path) -> Result<()> {
        let [ours, theirs] = [self, theirs].map(|settings| serde_json::json!(settings));
        let differing = ours.as_object().into_iter().flatten().filter(|(name, value)| theirs[name] != **value);
        let differences: Vec<_> = differing
            .map(|(name, value)| format!("\n  {name} is {} there, and {value} in this run", theirs[name]))
            .collect();
        match differences.concat().as_str() {
            "" => Ok(()),
            list => Err(Error::invalid(
                folder,
                format!("its features were made with other settings; use the same, or another --out:{list}"),
            )),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u32,
    pub settings: Settings,
    pub rows_per_second: f64,
    /// If not 0, the files are spread over this many numbered subfolders.
    pub subfolders: u64,
    /// Whether the folder began with features that Reelpack did not make.
    pub adopted: bool,
    /// Versions in the run that wrote the first row.
    pub libraries: BTreeMap<String, String>,
}

impl Manifest {
    pub fn new(settings: &Settings, adopted: bool, mut libraries: BTreeMap<String, String>) -> Self {
        libraries.insert("reelpack".into(), env!("CARGO_PKG_VERSION").into());
        let (rows_per_second, subfolders) = (settings.recipe.rows_per_second(), settings.model.card().subfolders);
        Self {
            format_version: FORMAT_VERSION,
            settings: settings.clone(),
            rows_per_second,
            subfolders,
            adopted,
            libraries,
        }
    }

    /// `None` for a folder that Reelpack has not written to.
    pub fn read(features: &Path) -> Result<Option<Self>> {
        Ok(reelpack_dataset::json::read(&features.join(Features::MANIFEST))?)
    }

    /// Makes this the folder's manifest. Of machines that start together, the first wins and the
    /// others must agree with it.
    pub fn claim(&self, features: &Path) -> Result<()> {
        let mut file = NewFile::create(&features.join(Features::MANIFEST))?;
        if let Some(present) = Self::read(features)? {
            return self.settings.must_match(&present.settings, features);
        }
        file.append(reelpack_dataset::json::pretty(self).as_bytes())?;
        file.commit()?;
        Ok(())
    }
}

/// Changes whenever any feature file does.
pub(crate) fn version(features: &Path) -> Result<String> {
    let features = Features::open(features)?;
    let stamps: Vec<_> = features.ids()?.into_par_iter().map(|id| (Stamp::of(&features.file(&id)).ok(), id)).collect();
    Ok(fingerprint(stamps))
}

/// How long each video is, by its feature file. The default knows of none.
#[derive(Default)]
pub struct Lengths {
    pub(crate) seconds: HashMap<String, f64>,
    /// Feature files that cannot be packed, by id.
    pub(crate) unusable: BTreeMap<String, String>,
}

impl Lengths {
    pub fn read(features: &Path) -> Result<Self> {
        let features = Features::open(features)?;
        let (ids, rate) = (features.ids()?, features.rows_per_second());
        let rows = |id: &str| match (id_problem(id), Npy::open(&features.file(id))?) {
            (Some(problem), file) => Err(Error::invalid(file.path, format!("its id {problem}; rename it"))),
            (None, file) if file.rows == 0 => {
                Err(Error::invalid(file.path, "has no rows; delete it and make it again"))
            }
            (None, file) => Ok(file.rows),
        };
        let (seconds, unusable) =
            ids.into_par_iter().filter(|_| stop::check().is_ok()).partition_map(|id| match rows(&id) {
                Ok(rows) => Either::Left((id, rows as f64 / rate)),
                Err(error) => Either::Right((id, error.to_string())),
            });
        stop::check().map(|()| Self { seconds, unusable })
    }

    pub fn seconds(&self, id: &str) -> Option<f64> {
        self.seconds.get(id).copied()
    }

    /// Changes whenever any length does.
    pub(crate) fn version(&self) -> u64 {
        self.seconds.iter().fold(0, |sum, (id, seconds)| sum ^ xxh3_64_with_seed(id.as_bytes(), seconds.to_bits()))
    }
}

//! A feature folder's manifest, which keeps rows made with different settings from mixing.

use std::collections::BTreeMap;
use std::path::Path;

use half::f16;
use reelpack_dataset::NewFile;
use reelpack_dataset::npy::{Dtype, RowType};
use serde::{Deserialize, Serialize};

use crate::files::{self, FORMAT_VERSION};
use crate::model::{Identity, Model, probe};
use crate::video::Recipe;
use crate::{Error, Result};

pub const FILE_NAME: &str = "manifest.json";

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
    /// Whether the folder began with features that Reelpack did not make.
    pub adopted: bool,
    /// Versions in the run that wrote the first row.
    pub libraries: BTreeMap<String, String>,
}

impl Manifest {
    pub fn new(settings: &Settings, adopted: bool, mut libraries: BTreeMap<String, String>) -> Self {
        libraries.insert("reelpack".into(), env!("CARGO_PKG_VERSION").into());
        let rows_per_second = settings.recipe.rows_per_second();
        Self { format_version: FORMAT_VERSION, settings: settings.clone(), rows_per_second, adopted, libraries }
    }

    /// `None` for a folder that Reelpack has not written to.
    pub fn read(features: &Path) -> Result<Option<Self>> {
        files::read_json(&features.join(FILE_NAME))
    }

    /// Makes this the folder's manifest. Of machines that start together, the first wins and the
    /// others must agree with it.
    pub fn claim(&self, features: &Path) -> Result<()> {
        let mut file = NewFile::create(&features.join(FILE_NAME))?;
        if let Some(present) = Self::read(features)? {
            return self.settings.must_match(&present.settings, features);
        }
        file.append(files::pretty_json(self).as_bytes())?;
        file.commit()?;
        Ok(())
    }
}

/// The rows a second of a feature folder. MMPT's readers take it to be 1.
pub fn rows_per_second(features: &Path) -> Result<f64> {
    Ok(Manifest::read(features)?.map_or(1.0, |manifest| manifest.rows_per_second))
}

/// Shows the id of each feature file in a folder to `take`, in no order.
pub fn for_each_id(features: &Path, mut take: impl FnMut(&str)) -> Result<()> {
    for name in files::names_in(features)? {
        name?.strip_suffix(".npy").filter(|id| !id.starts_with("._")).map(&mut take);
    }
    Ok(())
}

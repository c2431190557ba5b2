//! A dataset's `manifest.json`: how it was made, what each stage kept, and a checksum of each file to share.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::BuildSettings;
use crate::{Checksum, Result, json};

/// It holds no time and no place on a machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u32,
    pub rows_per_second: f64,
    pub sources: Sources,
    pub origins: Origins,
    pub settings: BuildSettings,
    pub libraries: BTreeMap<String, String>,
    /// Each stage's and output's own summary, by its name.
    pub counts: Map<String, Value>,
    pub files: BTreeMap<PathBuf, Checksum>,
}

/// The last part of the path of every input so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sources {
    pub videos: Vec<String>,
    /// Joined by commas.
    pub captions: String,
    pub excluded: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub metadata: Vec<String>,
}

/// How many of the listed videos come from each site, have each licence, and have text from each speech model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origins {
    pub sites: BTreeMap<String, usize>,
    pub licences: BTreeMap<String, usize>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub speech_models: BTreeMap<String, usize>,
}

impl Manifest {
    /// `None` if there is no such file, or it is the manifest of something else, such as a folder of features.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Telltales {
            format_version: Option<IgnoredAny>,
            counts: Option<IgnoredAny>,
        }
        json::read(path).or_else(|error| match json::read(path) {
            Ok(Some(Telltales { format_version: None, .. } | Telltales { counts: None, .. })) => Ok(None),
            _ => Err(error),
        })
    }

    pub fn write(&self, path: &Path) -> Result<Checksum> {
        json::write(path, self)
    }
}

impl Sources {
    /// What stands for a path. A shared dataset should not tell where on a machine it was made.
    pub fn name_of(path: &Path) -> String {
        path.file_name().unwrap_or(path.as_os_str()).display().to_string()
    }

    /// Adds to one of the lists the names that it lacks.
    pub fn add(names: &mut Vec<String>, paths: &[PathBuf]) {
        for name in paths.iter().map(|path| Self::name_of(path)) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
    }

    pub fn remove_captions(&mut self, name: &str) {
        self.captions = self.captions.split(", ").filter(|other| *other != name).collect::<Vec<_>>().join(", ");
    }

    pub fn add_captions(&mut self, name: &str) {
        if self.captions.is_empty() {
            self.captions = name.to_owned();
        } else if !format!(", {}, ", self.captions).contains(&format!(", {name}, ")) {
            self.captions += &format!(", {name}");
        }
    }
}

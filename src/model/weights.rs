//! Finds a model's weights: given, beside the project, cached, or at their home.

use std::env;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Checkpoint;
use crate::progress::note;
use crate::{Error, Result, download, files};

const FOLDER: &str = "pretrained_models";

/// Where a model's authors publish its weights.
pub struct Home {
    pub folder_url: &'static str,
    pub file: &'static str,
}

impl Home {
    /// The places that are searched, in order. The last is the cache.
    fn places(&self) -> Vec<PathBuf> {
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join(FOLDER);
        [FOLDER.into(), checkout, download::cache_folder()].map(|folder| folder.join(self.file)).into()
    }

    /// A local copy, downloaded if there is none.
    pub fn locate(&self) -> Result<PathBuf> {
        if let Some(found) = self.places().into_iter().find(|place| place.exists()) {
            return Ok(found);
        }
        let cached = download::cache_folder().join(self.file);
        let folder_url = env::var("REELPACK_WEIGHTS_URL").unwrap_or_else(|_| self.folder_url.into());
        let url = format!("{}/{}", folder_url.trim_end_matches('/'), self.file);
        note(format_args!("Downloading {url}"));
        match download::fetch(&url, None, &cached, |path| Checkpoint::open(path).map(drop)) {
            Ok(()) => Ok(cached),
            Err(Error::Unavailable(cause)) => Err(Error::Unavailable(format!(
                "no weights: {cause}.\nGet {} and pass it with --weights, or put it in {FOLDER}/ or in {}/",
                self.file,
                download::cache_folder().display()
            ))),
            Err(error) => Err(error),
        }
    }
}

/// Which weights made a set of features.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub sha256: String,
    /// Set for weights that are marked as invented. Its absence does not prove that they are trained.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stand_in: bool,
}

impl Identity {
    pub fn of(path: &Path) -> Result<Self> {
        Ok(Self { stand_in: Checkpoint::open(path)?.is_stand_in(), sha256: files::sha256(path)? })
    }
}

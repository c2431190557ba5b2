//! A folder with a feature file for each video, ours or MMPT's.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::file::each_name;
use crate::npy::Npy;
use crate::{Error, IoContext, Result};

#[derive(Clone, Debug, Deserialize)]
pub struct Features {
    #[serde(skip)]
    folder: PathBuf,
    /// If not 0, the files are spread over this many numbered subfolders, by a hash of the id.
    #[serde(default)]
    subfolders: u64,
    rows_per_second: f64,
}

impl Features {
    pub const MANIFEST: &str = "manifest.json";

    /// The feature folder of a build's `--out`, or else `folder` itself.
    pub fn folder_in(folder: &Path) -> PathBuf {
        Some(folder.join("features")).filter(|inner| inner.is_dir()).unwrap_or(folder.to_owned())
    }

    /// A folder without a manifest is taken to have a row a second, as MMPT's readers take it.
    pub fn open(folder: &Path) -> Result<Self> {
        let (path, folder) = (folder.join(Self::MANIFEST), folder.to_owned());
        let manifest = match fs::read(&path).or_cannot("read", &path) {
            Err(error) if error.is_not_found() => return Ok(Self { folder, subfolders: 0, rows_per_second: 1.0 }),
            bytes => serde_json::from_slice::<Self>(&bytes?).ok(),
        };
        match manifest {
            Some(found) if found.rows_per_second > 0.0 && found.subfolders <= 10_000 => Ok(Self { folder, ..found }),
            _ => {
                Err(Error::invalid(path, "is damaged, or another kind of file; move it away, or choose another folder"))
            }
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Row `r` of a video starts at `r / rows_per_second` seconds.
    pub fn rows_per_second(&self) -> f64 {
        self.rows_per_second
    }

    /// The file of a video whose id has no [`crate::id::problem`].
    pub fn file(&self, id: &str) -> PathBuf {
        match self.subfolders {
            0 => self.folder.join(format!("{id}.npy")),
            count => self.folder.join(format!("{}/{id}.npy", xxh3_64(id.as_bytes()) % count)),
        }
    }

    /// `None` if the video has no file.
    pub fn get(&self, id: &str) -> Result<Option<Npy>> {
        match Npy::open(&self.file(id)) {
            Err(error) if error.is_not_found() => Ok(None),
            opened => opened.map(Some),
        }
    }

    /// Shows the id of each file to `take`, in no order.
    pub fn for_each_id(&self, mut take: impl FnMut(&str)) -> Result<()> {
        let numbered = (0..self.subfolders).map(|number| self.folder.join(number.to_string()));
        for folder in numbered.chain((self.subfolders == 0).then(|| self.folder.clone())) {
            for name in each_name(&folder)? {
                name?.strip_suffix(".npy").filter(|id| !id.starts_with("._")).map(&mut take);
            }
        }
        Ok(())
    }

    /// Sorted.
    pub fn ids(&self) -> Result<Vec<String>> {
        self.folder.metadata().or_cannot("open", &self.folder)?;
        let mut ids = Vec::new();
        self.for_each_id(|id| ids.push(id.to_owned()))?;
        ids.sort_unstable();
        Ok(ids)
    }
}

/// The rows of a video that show the time from `start` to `end`, in seconds. There is at least one,
/// unless it starts after the last.
pub fn rows_between([start, end]: [f64; 2], rows_per_second: f64, rows: usize) -> Option<Range<usize>> {
    // At rates such as 0.8, a time on the border of two rows may land a rounding error off it.
    const SLACK: f64 = 1e-9;
    let (first, end) = ((start * rows_per_second + SLACK) as usize, (end * rows_per_second - SLACK).ceil() as usize);
    (first < rows).then(|| first..end.clamp(first + 1, rows))
}

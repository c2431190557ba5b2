//! Remembers what each output was made from, so that a build redoes only what has changed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use reelpack_dataset::{Checksum, remove_if_present};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::files::Written;
use reelpack_dataset::IoContext;
use reelpack_dataset::Stamp;

#[derive(Clone, Serialize, Deserialize)]
struct Made {
    /// The stamps show that a file is still the one that was written.
    files: Vec<(String, Stamp, Checksum)>,
    counts: serde_json::Value,
}

/// The default remembers nothing.
#[derive(Default)]
pub struct Reuse {
    path: Option<PathBuf>,
    /// Where the last build's shards are, while this one's are made elsewhere.
    previous_folder: PathBuf,
    earlier: BTreeMap<String, Made>,
    current: Mutex<BTreeMap<String, Made>>,
}

impl Reuse {
    /// Losing the file at `path` costs only time.
    pub fn open(path: PathBuf, previous_folder: PathBuf) -> Self {
        let earlier = reelpack_dataset::json::read(&path).ok().flatten().unwrap_or_default();
        Self { path: Some(path), previous_folder, earlier, current: Mutex::default() }
    }

    /// The counts and files made before from these inputs, once the files are in `folder`.
    pub fn find<T: DeserializeOwned>(&self, fingerprint: &str, folder: &Path) -> Option<(T, Written)> {
        let made = self.earlier.get(fingerprint)?;
        let place = |(name, stamp, checksum): &(String, Stamp, Checksum)| {
            let (path, previous) = (folder.join(name), self.previous_folder.join(name));
            let is_intact = |path: &Path| Stamp::of(path).is_ok_and(|found| found == *stamp);
            let link = || remove_if_present(&path).is_ok() && fs::hard_link(&previous, &path).is_ok();
            (is_intact(&path) || (is_intact(&previous) && link())).then(|| (path, checksum.clone()))
        };
        let found = (T::deserialize(&made.counts).ok()?, made.files.iter().map(place).collect::<Option<_>>()?);
        self.current.lock().expect("no holder panics").insert(fingerprint.to_owned(), made.clone());
        Some(found)
    }

    /// Notes at once what has been made, so that a killed build keeps it too.
    pub fn remember(&self, fingerprint: &str, counts: &impl Serialize, written: &Written) -> Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let describe = |(file, checksum): &(PathBuf, Checksum)| {
            let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
            Ok((name, Stamp::of(file).or_cannot("open", file)?, checksum.clone()))
        };
        let made =
            Made { files: written.iter().map(describe).collect::<Result<_>>()?, counts: serde_json::json!(counts) };
        let mut current = self.current.lock().expect("no holder panics");
        current.insert(fingerprint.to_owned(), made);
        reelpack_dataset::json::write(path, &self.earlier.iter().chain(&*current).collect::<BTreeMap<_, _>>())?;
        Ok(())
    }

    /// What was made before from these inputs, or else what `make` makes.
    pub fn or_make<T: Serialize + DeserializeOwned>(
        &self,
        fingerprint: &str,
        folder: &Path,
        make: impl FnOnce() -> Result<(T, Written)>,
    ) -> Result<(T, Written)> {
        if let Some(found) = self.find(fingerprint, folder) {
            return Ok(found);
        }
        let (counts, written) = make()?;
        self.remember(fingerprint, &counts, &written).map(|()| (counts, written))
    }

    /// Forgets all that this build did not use.
    pub fn finish(self) -> Result<()> {
        self.path.map_or(Ok(()), |path| Ok(reelpack_dataset::json::write(&path, &self.current).map(drop)?))
    }
}

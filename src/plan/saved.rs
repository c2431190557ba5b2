//! `meta_plan.json`: MMPT's two lists of paths, and the ids that could not be planned.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use reelpack_dataset::{Checksum, Features, NewFile};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serializer};

use super::{Key, Plan, Video};
use crate::{Error, Result};
use reelpack_dataset::IoContext;

const FILE_NAME: &str = "meta_plan.json";

impl Plan {
    /// Writes the plan into the feature folder, unless it is there already.
    pub fn save(&self, features: &Path) -> Result<()> {
        let (path, features) =
            (features.join(FILE_NAME), Features::open(&fs::canonicalize(features).or_cannot("open", features)?)?);
        let (present, wanted) = rayon::join(
            || Checksum::of_file(&path, |_, _| ()).ok(),
            || Checksum::of_output(|output| self.write(&features, output)).ok(),
        );
        if present.is_none() || present != wanted {
            let mut file = NewFile::create(&path)?;
            self.write(&features, &mut file).or_cannot("write", &path)?;
            file.commit()?;
        }
        Ok(())
    }

    fn write(&self, features: &Features, output: impl Write) -> io::Result<()> {
        let mut output = BufWriter::new(output);
        let mut list = |opening: &str, items: &mut dyn Iterator<Item = String>| {
            output.write_all(opening.as_bytes())?;
            io::Result::Ok(serde_json::Serializer::new(&mut output).collect_seq(items)?)
        };
        let text = |path: PathBuf| path.into_os_string().into_string().unwrap_or_else(|odd| odd.display().to_string());
        list("{\"video_path\": ", &mut self.videos.iter().map(Video::path).map(text))?;
        list(", \"feature_path\": ", &mut self.videos.iter().map(|video| text(features.file(video.id()))))?;
        if !self.rejected.is_empty() {
            list(", \"rejected\": ", &mut self.rejected.iter().map(|rejected| rejected.id.clone()))?;
        }
        output.write_all(b"}\n")?;
        output.flush()
    }
}

/// The videos in the plan that the latest run saved, sorted; none if it saved none.
pub fn saved_keys(features: &Path) -> Result<Vec<Key>> {
    #[derive(Default, Deserialize)]
    struct Saved {
        feature_path: Vec<FeaturePath>,
        #[serde(default)]
        rejected: Vec<String>,
    }

    #[derive(Deserialize)]
    #[serde(from = "String")]
    struct FeaturePath(Key);

    impl From<String> for FeaturePath {
        fn from(path: String) -> Self {
            let name = path.rsplit_once('/').map_or(&*path, |(_, name)| name);
            Self(Key::of(name.strip_suffix(".npy").unwrap_or(name)))
        }
    }

    let saved: Saved = read(features)?;
    let mut keys: Vec<Key> = saved.feature_path.into_iter().map(|path| path.0).collect();
    keys.extend(saved.rejected.iter().map(|id| Key::of(id)));
    keys.sort_unstable();
    keys.dedup();
    Ok(keys)
}

/// Where the latest run found the videos with these ids.
pub fn saved_paths(features: &Path, ids: &[&str]) -> Result<Vec<Option<PathBuf>>> {
    #[derive(Default, Deserialize)]
    struct Saved {
        video_path: Vec<PathBuf>,
    }

    let Saved { video_path } = read(features)?;
    let mut paths = vec![None; ids.len()];
    for path in video_path {
        if let Some(place) = ids.iter().position(|id| path.file_stem() == Some(id.as_ref())) {
            paths[place] = Some(path);
        }
    }
    Ok(paths)
}

fn read<T: DeserializeOwned + Default>(features: &Path) -> Result<T> {
    let path = features.join(FILE_NAME);
    let file = match File::open(&path).or_cannot("open", &path) {
        Err(error) if error.is_not_found() => return Ok(T::default()),
        opened => opened?,
    };
    serde_json::from_reader(BufReader::with_capacity(256 << 10, file))
        .map_err(|error| Error::invalid(&path, format!("is damaged ({error}); run `reelpack extract` again")))
}

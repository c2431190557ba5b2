//! `meta_plan.json`: MMPT's two lists of paths for the latest run, and the ids that could not be planned.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serializer};

use super::Features;
use crate::{Checksum, Error, IoContext, Key, NewFile, Result};

pub struct SavedPlan<'a>(pub &'a Features);

/// The file's three lists, with their items read as these types.
#[derive(Deserialize)]
struct Lists<VideoPath, FeaturePath> {
    video_path: Vec<VideoPath>,
    feature_path: Vec<FeaturePath>,
    #[serde(default)]
    rejected: Vec<String>,
}

/// The key of the id in a feature file's path.
#[derive(Deserialize)]
#[serde(from = "String")]
struct KeyInPath(Key);

impl From<String> for KeyInPath {
    fn from(path: String) -> Self {
        let name = path.rsplit_once('/').map_or(&*path, |(_, name)| name);
        Self(Key::of(name.strip_suffix(".npy").unwrap_or(name)))
    }
}

impl SavedPlan<'_> {
    fn path(&self) -> PathBuf {
        self.0.folder().join("meta_plan.json")
    }

    /// Saves the plan of these `videos`, unless it is there already.
    pub fn write<V: Sync>(
        &self,
        videos: &[V],
        id_of: impl Fn(&V) -> &str + Sync,
        path_of: impl Fn(&V) -> PathBuf + Sync,
        rejected: &[&str],
    ) -> Result<()> {
        let features = self.0.canonical()?;
        let write = |output: &mut dyn Write| {
            let mut output = BufWriter::new(output);
            write_list(&mut output, "{\"video_path\": ", videos.iter().map(&path_of))?;
            write_list(&mut output, ", \"feature_path\": ", videos.iter().map(|video| features.file(id_of(video))))?;
            if !rejected.is_empty() {
                write_list(&mut output, ", \"rejected\": ", rejected.iter().map(PathBuf::from))?;
            }
            output.write_all(b"}\n")?;
            output.flush()
        };
        let path = self.path();
        let (present, wanted) =
            rayon::join(|| Checksum::of_file(&path, |_, _| ()).ok(), || Checksum::of_output(write).ok());
        if present.is_none() || present != wanted {
            let mut file = NewFile::create(&path)?;
            write(&mut file).or_cannot("write", &path)?;
            file.commit()?;
        }
        Ok(())
    }

    /// Of all its ids, sorted; none if no plan was saved.
    pub fn keys(&self) -> Result<Vec<Key>> {
        let Some(lists) = read::<IgnoredAny, KeyInPath>(&self.path())? else { return Ok(Vec::new()) };
        let mut keys: Vec<Key> = lists.feature_path.into_iter().map(|KeyInPath(key)| key).collect();
        keys.extend(lists.rejected.iter().map(|id| Key::of(id)));
        keys.sort_unstable();
        keys.dedup();
        Ok(keys)
    }

    /// Where the run found each video.
    pub fn video_paths(&self) -> Result<Vec<(Key, String)>> {
        let Some(lists) = read::<String, KeyInPath>(&self.path())? else { return Ok(Vec::new()) };
        Ok(lists.feature_path.into_iter().map(|KeyInPath(key)| key).zip(lists.video_path).collect())
    }
}

fn write_list(output: &mut impl Write, opening: &str, paths: impl Iterator<Item = PathBuf>) -> io::Result<()> {
    let text = |path: PathBuf| path.into_os_string().into_string().unwrap_or_else(|odd| odd.display().to_string());
    output.write_all(opening.as_bytes())?;
    Ok(serde_json::Serializer::new(output).collect_seq(paths.map(text))?)
}

fn read<V: DeserializeOwned, F: DeserializeOwned>(path: &Path) -> Result<Option<Lists<V, F>>> {
    let file = match File::open(path).or_cannot("open", path) {
        Err(error) if error.is_not_found() => return Ok(None),
        opened => opened?,
    };
    serde_json::from_reader(BufReader::with_capacity(256 << 10, file))
        .map_err(|error| Error::invalid(path, format!("is damaged ({error}); run `reelpack extract` again")))
}

//! A caption file that is to be read.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use reelpack_dataset::Stamp;
use reelpack_dataset::id::{Naming, without_video_extension};
use reelpack_runtime::storage::{self, Kind};
use reelpack_runtime::{IoContext, Result};

use super::format::Format;
use super::names::FileStem;
use crate::options::Options;

#[derive(Clone, Debug)]
pub struct CaptionFile {
    pub path: Box<Path>,
    /// What its tracks give as their source.
    pub source: Arc<str>,
    pub stamp: Stamp,
    pub format: Format,
    /// Of its video, if it holds only one.
    pub id: String,
}

impl CaptionFile {
    /// A file that the user named.
    pub fn named(path: &Path, options: &Options) -> Result<Self> {
        let format = Format::of_named(path, options)?;
        let stamp = Stamp::of(path).or_cannot("open", path)?;
        let source = path.file_name().unwrap_or_default().to_string_lossy().into();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let id = FileStem::split(&stem, None, |_| false).video.to_owned();
        Ok(Self { path: path.into(), source, stamp, format, id })
    }

    /// The path that a row of this table means by `listed`, from the folder that was named, with forward slashes.
    pub fn video_path<'a>(&self, listed: &'a str, naming: Naming) -> Cow<'a, str> {
        let listed: Cow<str> = if listed.contains('\\') { listed.replace('\\', "/").into() } else { listed.into() };
        let Some((folder, name)) = self.source.rsplit_once('/') else { return listed };
        // Hugging Face's tables count from their own folder. Others may, if the file is there.
        let is_there = || naming == Naming::Path && is_file(&self.path.with_file_name(&*listed));
        if name.to_lowercase().starts_with("metadata.") || is_there() {
            return format!("{folder}/{}", listed.trim_start_matches("./")).into();
        }
        listed
    }
}

fn is_file(path: &Path) -> bool {
    storage::kind_of(path).is_ok_and(|kind| kind == Kind::File)
}

/// The video that `raw_caption.json` or a pickle means by `id`. Where paths are ids, it may be written as one.
pub fn recorded_video(id: String, naming: Naming) -> String {
    match naming {
        Naming::Name => id,
        Naming::Path => naming.id(without_video_extension(&id)).into_owned(),
    }
}

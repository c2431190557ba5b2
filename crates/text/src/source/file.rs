//! A caption file that is to be read.

use std::path::Path;
use std::sync::Arc;

use reelpack_dataset::Stamp;
use reelpack_runtime::{IoContext, Result};

use super::format::Format;
use super::names::FileStem;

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
    pub fn named(path: &Path) -> Result<Self> {
        let format = Format::of_named(path)?;
        let stamp = Stamp::of(path).or_cannot("open", path)?;
        let source = path.file_name().unwrap_or_default().to_string_lossy().into();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let id = FileStem::split(&stem, |_| false).video.to_owned();
        Ok(Self { path: path.into(), source, stamp, format, id })
    }
}

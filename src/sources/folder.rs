//! Videos on a disk: a folder at any depth, or one file.

use std::path::{Path, PathBuf};

use reelpack_dataset::id::VIDEO_EXTENSIONS;
use reelpack_runtime::scan::{Listing, scan};

use super::Source;
use crate::Result;

pub struct Folder;

impl Source for Folder {
    /// Even a path that does not exist, so as to say that.
    fn takes(&self, _: &Path) -> bool {
        true
    }

    fn list(&self, places: &[PathBuf]) -> Result<Listing> {
        scan(places, VIDEO_EXTENSIONS)
    }
}

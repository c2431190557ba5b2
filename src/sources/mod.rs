//! Where videos come from. `--videos` names some [`places`], and the [`Plan`] gives each video there an id.
//!
//! A place may be an archive or in S3: [`storage`](crate::storage) makes those look like folders.

mod members;
mod part;
mod places;
mod plan;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub use members::Alias;
pub use part::Part;
pub use places::places;
pub use plan::{Plan, Rejected, VideoFile};

/// What all links to one file have in common.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Identity {
    Inode {
        device: u64,
        number: u64,
    },
    /// A member or an object has only this.
    Path(PathBuf),
}

impl Identity {
    pub fn of(path: &Path) -> Self {
        match fs::metadata(path) {
            Ok(metadata) => Self::Inode { device: metadata.dev(), number: metadata.ino() },
            Err(_) => Self::Path(path.to_owned()),
        }
    }
}

//! Where videos come from. Each [`Source`] lists its files, and the [`Plan`] gives each an id.

mod folder;
mod part;
mod plan;

use std::path::{Path, PathBuf};

use reelpack_runtime::scan::Listing;

pub use part::Part;
pub use plan::{Plan, Rejected, VideoFile};

use crate::Result;

/// A kind of place that `--videos` can name.
pub trait Source: Sync {
    fn takes(&self, place: &Path) -> bool;

    /// The videos in all of these places, each as a file that the decoder can open.
    fn list(&self, places: &[PathBuf]) -> Result<Listing>;
}

/// The first that takes a place lists it.
const SOURCES: &[&dyn Source] = &[&folder::Folder];

/// The places that `--videos` names. Each value may be a comma-separated list, unless it exists under that very name.
pub fn places(values: &[PathBuf]) -> Vec<PathBuf> {
    let split = |value: &PathBuf| match value.to_str() {
        Some(list) if !value.exists() => {
            list.split(',').map(str::trim).filter(|part| !part.is_empty()).map(PathBuf::from).collect()
        }
        _ => vec![value.clone()],
    };
    values.iter().flat_map(split).collect()
}

fn list(mut places: Vec<PathBuf>) -> Result<Listing> {
    let mut listing = Listing::default();
    for source in SOURCES {
        let taken: Vec<PathBuf> = places.extract_if(.., |place| source.takes(place)).collect();
        listing.add(source.list(&taken)?);
    }
    Ok(listing)
}

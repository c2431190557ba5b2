//! Writes a finished dataset in the formats of other trainers and loaders.

mod destination;
mod format;
mod lighthouse;
mod parquet;
mod tokens;
mod univl;
mod webdataset;

use std::fmt;
use std::path::{Path, PathBuf};

use reelpack_dataset::Dataset;
use reelpack_dataset::layout::Split;

use destination::Destination;
use format::{Export, Videos};
pub use format::{Format, Options};

use crate::Result;
use crate::progress::{Progress, counted};

pub const FORMATS: &[&dyn Format] = &[
    &tokens::Megatron,
    &tokens::Nanoset,
    &webdataset::Webdataset,
    &parquet::Parquet,
    &lighthouse::Lighthouse,
    &univl::Univl,
];

#[derive(Debug)]
pub struct Summary {
    pub videos: usize,
    pub files: Vec<PathBuf>,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "export: {} in {}", counted(self.videos, "video"), counted(self.files.len(), "file"))
    }
}

/// Exports both splits of the dataset in `folder`, which may be MMPT's, into the folder `out`, which may be in
/// S3. An earlier export on a disk stays until all of this one is written; in S3, its numbered parts do.
pub fn export(folder: &Path, format: &dyn Format, out: &Path, options: &Options) -> Result<Summary> {
    crate::storage::mount();
    let datasets = Dataset::open_splits(folder, Split::BOTH, options.prefix.as_deref())?;
    let progress = Progress::bytes("export", datasets.iter().flat_map(Dataset::videos).map(format::size).sum());
    let destination = Destination::new(format, out)?;
    let export = Export { folder, destination, progress, bytes_read: Default::default() };
    let splits: Vec<Videos> = datasets.iter().map(|dataset| Videos::all(dataset, &export)).collect();
    let files = export.destination.publish(&format.write(&splits, &export.destination.draft, options)?)?;
    Ok(Summary { videos: datasets.iter().map(Dataset::len).sum(), files })
}

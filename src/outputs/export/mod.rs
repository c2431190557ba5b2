//! Writes a finished dataset in the formats of other trainers and loaders.

mod format;
mod parquet;
mod tokens;
mod webdataset;

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use reelpack_dataset::layout::Split;
use reelpack_dataset::{Dataset, IoContext, names_in, remove_if_present};
use reelpack_runtime::scan;

use format::Videos;
pub use format::{Format, Options};

use crate::Result;
use crate::progress::{Progress, counted};

pub const FORMATS: &[&dyn Format] = &[&tokens::Megatron, &tokens::Nanoset, &webdataset::Webdataset, &parquet::Parquet];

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

/// Exports both splits of the dataset in `folder`, which may be MMPT's, into the folder `out`. An earlier
/// export there stays until all of this one is written.
pub fn export(folder: &Path, format: &dyn Format, out: &Path, options: &Options) -> Result<Summary> {
    let datasets = Dataset::open_splits(folder, Split::BOTH, options.prefix.as_deref())?;
    let progress = Progress::bytes("export", datasets.iter().flat_map(Dataset::videos).map(format::size).sum());
    let splits: Vec<Videos> = datasets.iter().map(|dataset| Videos::all(dataset, &progress)).collect();

    let draft = out.join(format!(".reelpack-{}", format.name()));
    let files = format.write(&splits, &draft, options).and_then(|drafts| replace(format, &drafts, &draft, out));
    // With it goes whatever a killed export left there.
    let _ = fs::remove_dir_all(&draft);
    let files = files?;
    scan::mark_export(out, &files)?;
    Ok(Summary { videos: datasets.iter().map(Dataset::len).sum(), files })
}

fn replace(format: &dyn Format, drafts: &[PathBuf], draft: &Path, out: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in drafts {
        let place = out.join(path.strip_prefix(draft).expect("a format writes in its folder"));
        let folder = place.parent().expect("it is in `out`");
        fs::create_dir_all(folder).and_then(|()| fs::rename(path, &place)).or_cannot("write", &place)?;
        files.push(place);
    }
    // Readers take every file of the pattern, so those of an earlier export would repeat videos.
    for name in names_in(out)?.iter().filter(|name| format.is_part(name)) {
        if !files.contains(&out.join(name)) {
            remove_if_present(&out.join(name))?;
        }
    }
    Ok(files)
}

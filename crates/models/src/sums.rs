//! The checksums of weights. Those of large files are remembered until the files are next written.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use reelpack_dataset::store::now;
use reelpack_dataset::{Fingerprint, cache, digest, write_file};
use reelpack_runtime::Result;
use sha1::Sha1;
use sha2::{Digest, Sha256};

/// From this size on, hashing a checkpoint would hold up the start, so its sum is remembered.
const LARGE_BYTES: u64 = 100 << 20;
/// A file that changed so lately could change again without its times showing it.
const SETTLING_SECONDS: f64 = 3.0;

pub fn sha256_of(files: &[PathBuf]) -> Result<String> {
    remembered::<Sha256>("sha256", files)
}

pub fn sha1_of(files: &[PathBuf]) -> Result<String> {
    remembered::<Sha1>("sha1", files)
}

fn remembered<Hasher: Digest>(folder: &str, files: &[PathBuf]) -> Result<String> {
    let Some(state) = state_of(files) else { return Ok(digest::<Hasher>(files)?) };
    let memo = cache::folder().join(folder).join(state.to_string());
    if let Some(sum) = fs::read_to_string(&memo).ok().filter(|sum| sum.len() == 2 * <Hasher as Digest>::output_size()) {
        return Ok(sum);
    }
    let sum = digest::<Hasher>(files)?;
    // A cache that cannot be written only costs time.
    let _ = write_file(&memo, sum.as_bytes());
    Ok(sum)
}

/// What the sum of the files as they are now is kept under. Any write changes a file's `ctime`, which no program can set.
fn state_of(files: &[PathBuf]) -> Option<Fingerprint> {
    let states: Vec<fs::Metadata> = files.iter().map(|file| fs::metadata(file).ok()).collect::<Option<_>>()?;
    let is_large = states.iter().map(fs::Metadata::len).sum::<u64>() >= LARGE_BYTES;
    let has_settled = states.iter().all(|state| now() - state.ctime() as f64 > SETTLING_SECONDS);
    let marks = states.iter().map(|state| (state.ino(), state.len(), state.ctime(), state.ctime_nsec()));
    (is_large && has_settled).then(|| Fingerprint::of_each(marks))
}

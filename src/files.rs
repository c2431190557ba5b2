//! What outputs were made from.

use std::hash::Hash;
use std::path::PathBuf;

use reelpack_dataset::Checksum;
use xxhash_rust::xxh3::Xxh3Default;

/// Files that were written, with their checksums.
pub type Written = Vec<(PathBuf, Checksum)>;

/// Stands for everything that an output depends on.
pub fn fingerprint(inputs: impl Hash) -> String {
    let mut hasher = Xxh3Default::new();
    (env!("CARGO_PKG_VERSION"), inputs).hash(&mut hasher);
    format!("{:032x}", hasher.digest128())
}

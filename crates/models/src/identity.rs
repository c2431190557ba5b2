//! Tells one set of weights from another, and the published files from other copies.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use reelpack_dataset::store::{Identity, now};
use reelpack_dataset::{Fingerprint, cache, digest, sha256, write_file};
use reelpack_runtime::Result;
use sha2::Sha256;

use crate::card::Text;
use crate::checkpoint::{Checkpoint, index};
use crate::hub::CONFIG_FILE;
use crate::model::Model;
use crate::weights::dictionary_at_hand;

const NO_CONFIG: &str = "none";
/// From this size on, hashing a checkpoint would hold up the start, so its sum is remembered.
const LARGE_BYTES: u64 = 200 << 20;
/// A file that changed so lately could change again without its times showing it.
const SETTLING_SECONDS: f64 = 3.0;

impl Model {
    /// `vocabulary` is the one in use, if any is. Otherwise a dictionary that is at hand is checked.
    pub fn identity(self, checkpoint: &Checkpoint, vocabulary: Option<&Path>) -> Result<Identity> {
        let weights = checkpoint.path();
        let files = index::files(weights)?;
        let (sha256, sha1_matches) = rayon::join(|| sha256_of(&files), || self.sha1_matches(weights, vocabulary));
        Ok(Identity {
            sha256: sha256?,
            config_sha256: self.config_sha256(weights)?,
            sha1_matches: sha1_matches?,
            stand_in: checkpoint.is_stand_in(),
        })
    }

    /// See [`Identity::sha1_matches`].
    pub fn sha1_matches(self, weights: &Path, vocabulary: Option<&Path>) -> Result<BTreeMap<String, bool>> {
        let card = self.card();
        let mut copies = vec![(card.home, weights.to_owned())];
        if let Some(Text::Words { dictionary }) = card.text {
            let copy = vocabulary.map(Path::to_owned).or_else(|| dictionary_at_hand(weights, dictionary));
            copies.extend(copy.map(|copy| (dictionary, copy)));
        }
        let mut verdicts = BTreeMap::new();
        for (home, copy) in copies {
            verdicts.extend(home.has_sha1_of(&copy)?.map(|matches| (home.name().to_owned(), matches)));
        }
        Ok(verdicts)
    }

    fn config_sha256(self, weights: &Path) -> Result<Option<String>> {
        if self.card().family().is_none() {
            return Ok(None);
        }
        match sha256(&weights.with_file_name(CONFIG_FILE)) {
            Err(error) if error.is_not_found() => Ok(Some(NO_CONFIG.into())),
            sum => Ok(Some(sum?)),
        }
    }
}

fn sha256_of(files: &[PathBuf]) -> Result<String> {
    let Some(memo) = memo_for(files) else { return Ok(digest::<Sha256>(files)?) };
    if let Some(sum) = fs::read_to_string(&memo).ok().filter(|sum| sum.len() == 64) {
        return Ok(sum);
    }
    let sum = digest::<Sha256>(files)?;
    // A cache that cannot be written only costs time.
    let _ = write_file(&memo, sum.as_bytes());
    Ok(sum)
}

/// Where the sum of the files as they are now is kept. Any write changes a file's `ctime`, which no program can set.
fn memo_for(files: &[PathBuf]) -> Option<PathBuf> {
    let states: Vec<fs::Metadata> = files.iter().map(|file| fs::metadata(file).ok()).collect::<Option<_>>()?;
    let is_large = states.iter().map(fs::Metadata::len).sum::<u64>() >= LARGE_BYTES;
    let has_settled = states.iter().all(|state| now() - state.ctime() as f64 > SETTLING_SECONDS);
    let marks = states.iter().map(|state| (state.ino(), state.len(), state.ctime(), state.ctime_nsec()));
    (is_large && has_settled).then(|| cache::folder().join("sha256").join(Fingerprint::of_each(marks).to_string()))
}

/// One entry of [`Identity::sha1_matches`], for people.
pub fn sha1_verdict(file: &str, matches: bool) -> String {
    if matches {
        format!("The SHA-1 matches that of the published {file}.")
    } else {
        format!("The SHA-1 does not match that of the published {file}: another file stands in its place.")
    }
}

//! Tells one set of weights from another, and the published files from other copies.

use std::collections::BTreeMap;
use std::path::Path;

use reelpack_dataset::sha256;
use reelpack_dataset::store::Identity;
use reelpack_runtime::Result;

use crate::card::Text;
use crate::checkpoint::{Checkpoint, index};
use crate::hub::CONFIG_FILE;
use crate::model::Model;
use crate::sums::sha256_of;
use crate::weights::dictionary_at_hand;

const NO_CONFIG: &str = "none";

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

/// One entry of [`Identity::sha1_matches`], for people.
pub fn sha1_verdict(file: &str, matches: bool) -> String {
    if matches {
        format!("The SHA-1 matches that of the published {file}.")
    } else {
        format!("The SHA-1 does not match that of the published {file}: another file stands in its place.")
    }
}

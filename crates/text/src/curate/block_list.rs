//! Words and phrases that no video may say, in any case or accent.

use std::path::Path;

use aho_corasick::AhoCorasick;
use reelpack_dataset::read_text;
use reelpack_runtime::{Error, Result};

use crate::minhash::normalize;
use crate::track::Cue;

pub struct BlockList {
    /// Normalized, so each has a space at both ends and matches only whole words.
    phrases: Vec<String>,
    matcher: AhoCorasick,
}

impl BlockList {
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path)?;
        let lines = text.split(['\n', '\r']).map(|line| normalize([line]));
        let phrases: Vec<String> = lines.filter(|phrase| !phrase.trim().is_empty()).collect();
        let matcher =
            AhoCorasick::new(&phrases).map_err(|error| Error::invalid(path, format!("{error}; shorten it")))?;
        Ok(Self { phrases, matcher })
    }

    /// The first phrase that the cues say, even across two of them.
    pub fn find(&self, cues: &[Cue]) -> Option<&str> {
        let found = self.matcher.find(&normalize(cues.iter().map(|cue| &*cue.text)))?;
        Some(self.phrases[found.pattern()].trim())
    }
}

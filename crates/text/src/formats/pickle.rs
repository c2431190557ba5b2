//! MMPT's caption pickles: a dict from video id to a JSON string.

use std::path::Path;

use reelpack_dataset::SharedFile;
use reelpack_dataset::pickle::Atoms;
use reelpack_runtime::Result;

use crate::rows::json::Entry;

pub struct Entries(Atoms);

impl Entries {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self(Atoms::of_captions(SharedFile::open(path)?)?))
    }

    pub fn next(&mut self) -> Result<Option<Entry>> {
        Ok(self.0.next_captions()?.map(|(id, json)| Entry { id, line: None, json }))
    }
}

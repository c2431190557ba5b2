//! MMPT's caption pickles: a dict from video id to a JSON string.

use std::path::Path;

use reelpack_dataset::pickle::{Atom, Atoms};
use reelpack_runtime::{Error, Result};

use super::columns::Entry;
use crate::rows::input::MAX_RECORD_BYTES;

pub struct Entries(Atoms);

impl Entries {
    pub fn open(path: &Path) -> Result<Self> {
        let expected = ["dict from video id to JSON string", "make it again, or save it as JSON"];
        let mut entries = Self(Atoms::open(path, expected, MAX_RECORD_BYTES)?);
        match entries.0.read()? {
            Atom::Dict => Ok(entries),
            _ => Err(entries.unexpected()),
        }
    }

    pub fn next(&mut self) -> Result<Option<Entry>> {
        let id = match self.0.read()? {
            Atom::End => return Ok(None),
            Atom::Text(id) => String::from_utf8(id).ok(),
            _ => None,
        };
        match (id, self.0.read()?) {
            (Some(id), Atom::Text(json)) => Ok(Some(Entry { id, line: None, json })),
            _ => Err(self.unexpected()),
        }
    }

    fn unexpected(&self) -> Error {
        self.0.unexpected().into()
    }
}

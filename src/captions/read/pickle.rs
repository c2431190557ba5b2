//! MMPT's caption pickles: a dict from video id to a JSON string.

use std::path::Path;
use std::sync::Arc;

use reelpack_dataset::pickle::{Atom, Atoms};

use super::format::Content;
use super::{MAX_RECORD_BYTES, Record};
use crate::Result;

pub struct Records {
    path: Arc<Path>,
    atoms: Atoms,
}

impl Records {
    pub fn open(path: Arc<Path>) -> Result<Self> {
        let expected = ["dict from video id to JSON string", "make it again, or save it as JSON"];
        let mut atoms = Atoms::open(&path, expected, MAX_RECORD_BYTES)?;
        if atoms.read()? == Atom::Dict { Ok(Self { path, atoms }) } else { Err(atoms.unexpected().into()) }
    }

    pub fn next(&mut self) -> Result<Option<Record>> {
        let id = match self.atoms.read()? {
            Atom::End => return Ok(None),
            Atom::Text(id) => String::from_utf8(id).ok(),
            _ => None,
        };
        let (Some(id), Atom::Text(json)) = (id, self.atoms.read()?) else { return Err(self.atoms.unexpected().into()) };
        Ok(Some(Record {
            id,
            path: self.path.clone(),
            line: 0,
            bytes: json.len() as u64,
            content: Content::Columns(json),
        }))
    }
}

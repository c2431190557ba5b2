//! How long each video is, by its feature file.

use std::collections::HashMap;

use rayon::prelude::*;
use reelpack_dataset::npy::Npy;
use reelpack_dataset::{Features, Key, id};

use crate::progress::{MAX_NAMED, note};
use crate::{Error, Result, captions, stop};

/// The default knows of no video.
#[derive(Default)]
pub struct Lengths {
    /// Sorted by id.
    pub(crate) files: Vec<FeatureFile>,
    places: HashMap<Key, usize>,
    rows_per_second: f64,
}

pub(crate) struct FeatureFile {
    pub id: String,
    /// Or why it cannot be packed.
    pub rows: Result<usize, Box<str>>,
}

impl Lengths {
    pub fn read(features: &Features) -> Result<Self> {
        let open = |id: String| {
            stop::check()?;
            let rows = rows_of(features, &id).map_err(|error| error.to_string().into());
            Ok(FeatureFile { id, rows })
        };
        let mut files: Vec<FeatureFile> = features.ids()?.into_par_iter().map(open).collect::<Result<_>>()?;
        let mut places = HashMap::with_capacity(files.len());
        files.retain(|file| {
            let place = places.len();
            let is_first = *places.entry(Key::of(&file.id)).or_insert(place) == place;
            if !is_first {
                let path = features.file(&file.id);
                note(format_args!(
                    "left out: {}: another file spells the same id otherwise; rename one",
                    path.display()
                ));
            }
            is_first
        });
        Ok(Self { files, places, rows_per_second: features.rows_per_second() })
    }

    pub fn seconds(&self, id: &str) -> Option<f64> {
        let rows = self.file(id)?.rows.as_ref().ok()?;
        Some(*rows as f64 / self.rows_per_second)
    }

    pub fn for_captions(&self) -> captions::Lengths {
        self.files.iter().filter_map(|file| Some((Key::of(&file.id), self.seconds(&file.id)?))).collect()
    }

    pub(crate) fn file(&self, id: &str) -> Option<&FeatureFile> {
        self.place(id).map(|at| &self.files[at])
    }

    pub(crate) fn place(&self, id: &str) -> Option<usize> {
        self.places.get(&Key::of(id)).copied()
    }

    pub(crate) fn name_unusable_files(&self) {
        let problems = self.files.iter().filter_map(|file| file.rows.as_ref().err());
        problems.take(MAX_NAMED).for_each(|problem| note(format_args!("left out: {problem}")));
    }
}

fn rows_of(features: &Features, id: &str) -> Result<usize> {
    let file = Npy::open(&features.file(id))?;
    match id::problem(id) {
        Some(problem) => Err(Error::invalid(file.path, format!("its id {problem}; rename it"))),
        None if file.rows == 0 => Err(Error::invalid(file.path, "has no rows; delete it and make it again")),
        None => Ok(file.rows),
    }
}

//! The caption files that a build is given.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use reelpack_dataset::store::Sources;
use reelpack_dataset::{Key, Xxh3, layout};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::captions::write::must_differ;
use crate::captions::{self, Pass, Reading, Source, Track, Tracks};
use crate::ledger::Ledger;
use crate::{Result, storage};

/// What the ledger calls the [`Place`].
const PLACE: &str = "raw captions";
const BESIDE: &str = "the files beside the videos";

pub struct Captions {
    pub(super) source: Source,
    pub(super) name: String,
    place: Place,
}

/// Where the raw captions are, for the report to show them.
#[derive(Serialize, Deserialize)]
struct Place {
    paths: Vec<OsString>,
    #[serde(flatten)]
    reading: captions::Options,
}

impl Captions {
    /// Those that are `named`, or else any that lie among the `videos`.
    pub fn find(named: Option<&Path>, videos: &[PathBuf], reading: &captions::Options) -> Result<Option<Self>> {
        let source = match named {
            Some(path) => Some(Source::open(path, reading)?),
            None => Source::find(videos, reading)?,
        };
        let paths = named.map_or(videos.to_vec(), |path| vec![path.to_owned()]);
        let paths = paths.iter().map(|path| storage::absolute(path).unwrap_or_default().into()).collect();
        let place = Place { paths, reading: reading.clone() };
        Ok(source.map(|source| Self { source, name: Self::name_of(named), place }))
    }

    /// What a dataset knows them by: the last part of the path that was named.
    pub fn name_of(named: Option<&Path>) -> String {
        named.map_or(BESIDE.into(), Sources::name_of)
    }

    pub fn must_not_be_outputs_of(&self, dataset: &Path) -> Result<()> {
        let outputs = [layout::CAPTIONS, layout::UNCURATED, layout::CUES_TABLE];
        outputs.iter().try_for_each(|name| must_differ(self.source.path(), &dataset.join(name)))
    }

    /// Those that the dataset was last given, if it says where they were.
    pub fn last_given(dataset: &Path) -> Option<Result<Source>> {
        let Place { paths, reading } = Ledger::note(dataset, PLACE)?;
        Some(match &paths.iter().map(PathBuf::from).collect::<Vec<_>>()[..] {
            [path] => Source::open(path, &reading),
            folders => Source::in_folders(folders, &reading),
        })
    }

    pub(super) fn note_place(given: Option<&Self>, ledger: &Ledger) {
        ledger.set_note(PLACE, given.map(|captions| json!(captions.place)));
    }

    /// Which of these videos they have any cue for. What cannot be read is left for the text stage to name.
    pub fn those_with_cues(&self, videos: &HashSet<Key>) -> Result<HashSet<Key>> {
        let mut found = HashSet::new();
        let pass = Pass { is_quiet: true, reading: Reading::WithoutMarkup, ..Pass::new("captions") };
        let key = |track: Track| track.cues.iter().any(|cue| !cue.text.trim().is_empty()).then(|| Key::of(&track.id));
        let take = |key| {
            found.extend(key);
            Ok(())
        };
        self.source.for_each_in(pass, |id| videos.contains(&Key::of(id)), key, take)?;
        Ok(found)
    }

    pub fn are_beside(&self) -> bool {
        self.name == BESIDE
    }

    pub fn origin(&self) -> Xxh3 {
        Xxh3::of(self.name.as_bytes())
    }
}

//! The one mechanism for staleness: what each result was made from, so that a build redoes only what has changed.
//!
//! A result is saved under the [`Fingerprint`] of its inputs, with its files and its counts. Losing the ledger
//! costs only time.

use std::collections::BTreeMap;
use std::fs;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use reelpack_dataset::generation::Draft;
use reelpack_dataset::store::Journal;
use reelpack_dataset::{Checksum, Fingerprint, IoContext, Stamp, Written, json, layout, remove_if_present};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Result;

/// In a draft, the results of a build that has not finished.
const JOURNAL: &str = ".ledger";

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    files: Vec<SavedFile>,
    counts: Value,
}

/// Its path in the dataset, the stamp that shows it to be still the file that was written, and its checksum.
#[derive(Clone, Serialize, Deserialize)]
struct SavedFile(PathBuf, Stamp, Checksum);

#[derive(Serialize, Deserialize)]
struct Line {
    name: String,
    entry: Entry,
}

/// The default remembers nothing.
#[derive(Default)]
pub struct Ledger {
    folders: Option<Folders>,
    earlier: BTreeMap<String, Entry>,
    current: Mutex<Current>,
}

struct Folders {
    dataset: PathBuf,
    draft: PathBuf,
    journal: Journal<Line>,
}

/// What this build has made or reused.
#[derive(Default)]
struct Current {
    entries: BTreeMap<String, Entry>,
    files: Written,
}

/// Stands for these inputs in this version of Reelpack.
pub fn fingerprint(inputs: impl Hash) -> Fingerprint {
    Fingerprint::of((env!("CARGO_PKG_VERSION"), json::FORMAT_VERSION, inputs))
}

impl Ledger {
    pub fn open(draft: &Draft) -> Self {
        let mut earlier = read_published(draft.dataset());
        let journal = draft.folder().join(JOURNAL);
        earlier.extend(Journal::read(&journal, |line: Line| (line.name, line.entry)).unwrap_or_default());
        let folders = Folders {
            dataset: draft.dataset().to_owned(),
            draft: draft.folder().to_owned(),
            journal: Journal::new(journal),
        };
        Self { folders: Some(folders), earlier, current: Mutex::default() }
    }

    /// If so, nobody reads the files until all are written.
    pub fn is_of_a_build(&self) -> bool {
        self.folders.is_some()
    }

    /// The counts of what was made before from these inputs, once its files are in the draft.
    pub fn find<T: DeserializeOwned>(&self, fingerprint: Fingerprint) -> Option<T> {
        let name = fingerprint.to_string();
        let entry = self.earlier.get(&name)?;
        let folders = self.folders.as_ref()?;
        let counts = T::deserialize(&entry.counts).ok()?;
        let files: Written = entry.files.iter().map(|file| folders.bring(file)).collect::<Option<_>>()?;
        self.keep(name, entry.clone(), files);
        Some(counts)
    }

    /// Notes at once what has been made, so that a killed build keeps it too.
    pub fn remember(&self, fingerprint: Fingerprint, counts: &impl Serialize, files: Written) -> Result<()> {
        let Some(folders) = &self.folders else { return Ok(()) };
        let describe = |(path, checksum): (&PathBuf, &Checksum)| {
            let name = path.strip_prefix(&folders.draft).expect("a build writes in its draft");
            Ok(SavedFile(name.to_owned(), Stamp::of(path).or_cannot("open", path)?, *checksum))
        };
        let entry = Entry { files: files.iter().map(describe).collect::<Result<_>>()?, counts: json!(counts) };
        let line = Line { name: fingerprint.to_string(), entry };
        folders.journal.append(&line)?;
        self.keep(line.name, line.entry, files);
        Ok(())
    }

    /// The counts of what was made before from these inputs, or else of what `make` makes.
    pub fn or_make<T: Serialize + DeserializeOwned>(
        &self,
        fingerprint: Fingerprint,
        make: impl FnOnce() -> Result<(T, Written)>,
    ) -> Result<T> {
        if let Some(counts) = self.find(fingerprint) {
            return Ok(counts);
        }
        let (counts, files) = make()?;
        self.remember(fingerprint, &counts, files)?;
        Ok(counts)
    }

    /// The same for one file that has no counts.
    pub fn or_write(
        &self,
        fingerprint: Fingerprint,
        path: &Path,
        write: impl FnOnce(&Path) -> Result<Checksum>,
    ) -> Result<()> {
        self.or_make(fingerprint, || Ok(((), Written::from([(path.to_owned(), write(path)?)]))))
    }

    /// Adds files that are so small that every build writes them.
    pub fn add(&self, files: impl IntoIterator<Item = (PathBuf, Checksum)>) {
        self.current.lock().expect("no holder panics").files.extend(files);
    }

    /// Saves a value for commands that come after the build. `None` keeps the last one.
    pub fn set_note(&self, name: &str, value: Option<Value>) {
        let new = value.map(|counts| Entry { files: Vec::new(), counts });
        if let Some(entry) = new.or_else(|| self.earlier.get(name).cloned()) {
            self.keep(name.to_owned(), entry, Written::new());
        }
    }

    pub fn note<T: DeserializeOwned>(dataset: &Path, name: &str) -> Option<T> {
        T::deserialize(&read_published(dataset).get(name)?.counts).ok()
    }

    /// All that this build has made or reused so far.
    pub fn files(&self) -> Written {
        self.current.lock().expect("no holder panics").files.clone()
    }

    /// Writes the ledger into the draft, less all that this build has not used.
    pub fn save(&self) -> Result<()> {
        let Some(folders) = &self.folders else { return Ok(()) };
        let path = folders.draft.join(layout::LEDGER);
        let checksum = json::write(&path, &self.current.lock().expect("no holder panics").entries)?;
        self.add([(path, checksum)]);
        Ok(())
    }

    fn keep(&self, name: String, entry: Entry, files: Written) {
        let mut current = self.current.lock().expect("no holder panics");
        current.entries.insert(name, entry);
        current.files.extend(files);
    }
}

fn read_published(dataset: &Path) -> BTreeMap<String, Entry> {
    json::read(&dataset.join(layout::LEDGER)).ok().flatten().unwrap_or_default()
}

impl Folders {
    /// `None` if neither the draft nor the dataset has the file as it was written.
    fn bring(&self, SavedFile(name, stamp, checksum): &SavedFile) -> Option<(PathBuf, Checksum)> {
        let is_intact = |path: &Path| Stamp::of(path).is_ok_and(|found| found == *stamp);
        let path = self.draft.join(name);
        let published = self.dataset.join(name);
        let is_there = is_intact(&path) || (is_intact(&published) && link(&published, &path).is_ok());
        is_there.then_some((path, *checksum))
    }
}

/// Gives a file that never changes a second name, or a copy where the file system has no links.
pub fn link(file: &Path, new_name: &Path) -> Result<()> {
    remove_if_present(new_name)?;
    let folder = new_name.parent().expect("it is in a draft");
    fs::create_dir_all(folder).or_cannot("create", folder)?;
    let copy = || {
        fs::copy(file, new_name)?;
        let copy = fs::File::options().write(true).open(new_name)?;
        copy.set_modified(fs::metadata(file)?.modified()?)?;
        copy.sync_data()
    };
    Ok(fs::hard_link(file, new_name).or_else(|_| copy()).or_cannot("write", new_name)?)
}

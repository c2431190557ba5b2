//! Replaces all of a dataset's files together, so that a reader gets those of one build.
//!
//! A build writes a [`Draft`] in a hidden folder. One rename makes it the ready folder, and from that
//! moment it is the dataset. Its entries then move to their places one by one. A reader takes each entry
//! from the ready folder if it is still there, and the next writer finishes a move that was killed.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::layout;
use crate::shards::Shards;
use crate::store::State;
use crate::{Error, IoContext, Result, names_in, remove_if_present};

/// What the name of each draft starts with.
const DRAFT: &str = ".build.next-";
const READY: &str = ".build.ready";
/// Where in the ready folder those that it replaces wait to be deleted.
const RETIRED: &str = ".retired";
/// An empty file with this ending stands for an entry that the generation no longer has.
const GONE: &str = ".gone";

/// The files that one build published.
pub struct Generation {
    folder: PathBuf,
}

/// Changes whenever an entry is replaced or moved.
#[derive(PartialEq)]
struct Sighting {
    path: PathBuf,
    inode_and_change: Option<[i64; 3]>,
}

impl Generation {
    /// Runs `open` until it has seen the dataset in `folder` stand still. The files that it has
    /// opened by then are of one build, and stay readable.
    pub fn open<T, E>(folder: &Path, mut open: impl FnMut(&Self) -> Result<T, E>) -> Result<T, E> {
        let generation = Self { folder: folder.to_owned() };
        loop {
            let before = generation.sight();
            let opened = open(&generation);
            if generation.sight() == before {
                return opened;
            }
        }
    }

    /// The dataset that `folder` is, or whose shards it holds; `None` for any other folder.
    pub fn folder_of(folder: &Path) -> Option<PathBuf> {
        let has = |folder: &Path, name: &str| folder.join(name).exists();
        // The shards are missing only while the ready folder is there.
        if has(folder, layout::SHARDS) || has(folder, READY) || has(folder, layout::SHARDS) {
            return Some(folder.to_owned());
        }
        let parent = folder.parent().filter(|_| folder.ends_with(layout::SHARDS))?;
        Some(Path::new(".").join(parent))
    }

    /// Where the entry of this name is now.
    pub fn path(&self, name: &str) -> PathBuf {
        let ready = self.folder.join(READY);
        let is_ready = ready.join(name).exists() || ready.join(format!("{name}{GONE}")).exists();
        if is_ready { ready.join(name) } else { self.folder.join(name) }
    }

    fn sight(&self) -> Vec<Sighting> {
        let sight = |name: &&str| {
            let path = self.path(name);
            let identity = |found: fs::Metadata| [found.ino() as i64, found.ctime(), found.ctime_nsec()];
            Sighting { inode_and_change: fs::metadata(&path).ok().map(identity), path }
        };
        layout::PUBLISHED.iter().map(sight).collect()
    }
}

/// The next generation, which nobody reads yet.
///
/// Writers need no lock to be safe. Each has a draft under a name of its own, and takes away all others
/// before it reads the dataset. So an earlier writer has either published by then, or never can.
pub struct Draft {
    dataset: PathBuf,
    folder: PathBuf,
}

impl Draft {
    /// What a killed build left in its draft is kept, for reuse.
    pub fn open(dataset: &Path) -> Result<Self> {
        let folder = dataset.join(format!("{DRAFT}{:016x}", fastrand::u64(..)));
        let draft = Self { dataset: dataset.to_owned(), folder };
        if let Err(error) = draft.take_over() {
            if error.is_not_found() {
                draft.must_be_ours()?;
            }
            return Err(error);
        }
        let store = dataset.join(layout::STORE);
        if store.exists() && !State::file(&store).exists() {
            draft.discard()?;
            let problem = "is not a store of Reelpack's, or has lost its state.json; move it away";
            return Err(Error::invalid(store, problem));
        }
        Ok(draft)
    }

    /// A later writer may take the folder away at any step.
    fn take_over(&self) -> Result<()> {
        if let Some(earlier) = self.other_drafts()?.first() {
            rename_unless_done(earlier, &self.folder)?;
        }
        create(&self.mark())?;
        for other in self.other_drafts()? {
            self.delete(&other)?;
        }
        self.move_into_place()
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn dataset(&self) -> &Path {
        &self.dataset
    }

    pub fn discard(&self) -> Result<()> {
        remove_folder(&self.folder)
    }

    /// Fails if a later writer has taken this draft away.
    pub fn must_be_ours(&self) -> Result<()> {
        if self.mark().exists() {
            return Ok(());
        }
        let problem = "another build of it has begun meanwhile; let that finish, then run this one again";
        Err(Error::invalid(&self.dataset, problem))
    }

    /// Makes these files of the draft the dataset's, and deletes its other files.
    pub fn publish(&self, files: &HashSet<&Path>) -> Result<()> {
        let mark = self.mark();
        sweep(&self.folder, &|path| files.contains(path) || path == mark)?;
        // In a folder that is no dataset yet, a file of one of our names is the user's.
        let is_built = self.dataset.join(layout::MANIFEST).exists();
        for name in layout::PUBLISHED.iter().filter(|_| is_built).chain(&layout::OUTDATED_BY_A_BUILD) {
            if !self.folder.join(name).exists() && self.dataset.join(name).exists() {
                create(&self.folder.join(format!("{name}{GONE}")))?;
            }
        }
        // A folder can retire only once, so a slow helper cannot retire its successor. See `move_into_place`.
        for name in [layout::STORE, layout::SHARDS].iter().filter(|name| !self.dataset.join(name).is_dir()) {
            create(&self.folder.join(RETIRED).join(name).join("none"))?;
        }
        let retired = self.folder.join(RETIRED);
        fs::create_dir_all(&retired).or_cannot("create", &retired)?;
        self.must_be_ours()?;
        rename(&self.folder, &self.dataset.join(READY))?;
        // Some file systems cannot sync a folder; the files themselves are on the disk.
        let _ = File::open(&self.dataset).and_then(|folder| folder.sync_all());
        self.move_into_place()
    }

    /// An empty file that shows the folder to be the one that we began with.
    fn mark(&self) -> PathBuf {
        self.folder.join(self.folder.file_name().expect("it has a name"))
    }

    fn other_drafts(&self) -> Result<Vec<PathBuf>> {
        let names = names_in(&self.dataset)?;
        let drafts = names.iter().filter(|name| name.starts_with(DRAFT)).map(|name| self.dataset.join(name));
        Ok(drafts.filter(|folder| *folder != self.folder).collect())
    }

    /// Frees the folder's name at once, since deleting can take long. If we are killed, it passes for a draft.
    fn delete(&self, folder: &Path) -> Result<()> {
        let doomed = self.dataset.join(format!("{DRAFT}{:016x}", fastrand::u64(..)));
        rename_unless_done(folder, &doomed)?;
        remove_folder(&doomed)
    }

    /// Two writers may do this at once.
    fn move_into_place(&self) -> Result<()> {
        let ready = self.dataset.join(READY);
        let mut names = names_in(&ready)?;
        names.retain(|name| !name.starts_with('.'));
        // A program that is not ours can wait for the manifest.
        names.sort_by_key(|name| name == layout::MANIFEST);
        if names.iter().any(|name| name == layout::SHARDS) {
            keep_users_files(&self.dataset.join(layout::SHARDS), &ready.join(layout::SHARDS))?;
        }
        for name in &names {
            let place = self.dataset.join(name.strip_suffix(GONE).unwrap_or(name));
            if place.is_dir() {
                rename_unless_done(&place, &ready.join(RETIRED).join(name))?;
            }
            match name.ends_with(GONE) {
                true => remove_if_present(&place)?,
                false => rename_unless_done(&ready.join(name), &place)?,
            }
        }
        self.delete(&ready)
    }
}

fn create(empty_file: &Path) -> Result<()> {
    let folder = empty_file.parent().expect("it is in a draft");
    fs::create_dir_all(folder).and_then(|()| File::create(empty_file)).or_cannot("create", folder)?;
    Ok(())
}

/// For a move that another writer may have made already.
fn rename_unless_done(from: &Path, to: &Path) -> Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty && to.iter().any(|part| part == RETIRED) => Ok(()),
        result => result.or_cannot("move", from),
    }
}

fn keep_users_files(old_shards: &Path, new_shards: &Path) -> Result<()> {
    let names = names_in(old_shards)?;
    let mut theirs = names.iter().filter(|name| !Shards::is_own_file(name));
    theirs.try_for_each(|name| rename_unless_done(&old_shards.join(name), &new_shards.join(name)))
}

fn sweep(folder: &Path, is_kept: &dyn Fn(&Path) -> bool) -> Result<()> {
    for entry in fs::read_dir(folder).or_cannot("list", folder)? {
        let path = entry.or_cannot("list", folder)?.path();
        if is_kept(&path) {
            continue;
        }
        match path.is_dir() {
            true => sweep(&path, is_kept)?,
            false => remove_if_present(&path)?,
        }
    }
    // This fails, as it should, unless nothing was kept.
    let _ = fs::remove_dir(folder);
    Ok(())
}

fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).or_cannot("move", from)
}

fn remove_folder(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder).or_cannot("remove", folder) {
        Err(error) if error.is_not_found() => Ok(()),
        result => result,
    }
}

//! What one folder holds, be it on a disk, in an archive or in S3.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use reelpack_dataset::id::VIDEO_EXTENSIONS;

use super::found::{Folder, Found};
use super::{DamagedArchive, Listing, UnreadableFolder, exports, has_extension, leftovers};
use crate::stop;
use crate::storage::{self, Entry, Kind, Listed};

/// The subfolders of a dataset that Reelpack fills.
const DATASET_FOLDERS: [&str; 4] = ["store", "features", "shards", "logs"];

#[derive(Default)]
pub struct Contents {
    pub listing: Listing,
    /// Archives too.
    pub subfolders: Vec<Folder>,
    pub linked_folders: Vec<Folder>,
    signs: Signs,
}

pub fn list(folder: Folder, extensions: &[&str]) -> Contents {
    let folder = Arc::new(folder);
    let mut contents = Contents::default();
    if stop::check().is_err() {
        return contents;
    }
    let is_on_disk = folder.kind == Kind::Folder && !storage::is_remote(&folder.path);
    let read = if is_on_disk { Contents::read_disk } else { Contents::read_storage };
    if let Err(error) = read(&mut contents, &folder, extensions) {
        contents.listing.unreadable_folders.push(UnreadableFolder { path: folder.path.clone(), error });
    }
    let is_root = folder.relative.as_os_str().is_empty();
    if contents.signs.is_of_features() && !is_root {
        return Contents::default();
    }
    if contents.signs.dataset_card {
        contents.pass_over(|name| DATASET_FOLDERS.iter().any(|ours| name == *ours));
    }
    if contents.signs.export {
        let exported = exports::names_in(&folder.path);
        // Whoever names a folder of exported clips wants them.
        let is_wanted = is_root && exported.iter().any(|name| has_extension(name, VIDEO_EXTENSIONS));
        contents.pass_over(|name| !is_wanted && exported.contains(name));
    }
    contents.pass_over_tables_of_shards();
    contents.listing.passed_over += leftovers::remove(&mut contents.listing.files);
    contents
}

impl Contents {
    fn pass_over(&mut self, is_ours: impl Fn(&OsStr) -> bool) {
        let is_theirs = |subfolder: &Folder| !subfolder.relative.file_name().is_some_and(&is_ours);
        self.subfolders.retain(is_theirs);
        self.linked_folders.retain(is_theirs);
        self.listing.files.retain(|file| !is_ours(file.name()));
    }

    /// video2dataset repeats what `00000.tar` holds in `00000.parquet`, along with the downloads that failed.
    fn pass_over_tables_of_shards(&mut self) {
        let archives = self.subfolders.iter().filter(|folder| folder.kind == Kind::Archive);
        let shards: HashSet<&[u8]> = archives.filter_map(|shard| Some(shard.path.file_stem()?.as_bytes())).collect();
        if !shards.is_empty() {
            self.listing
                .files
                .retain(|file| !(has_extension(file.name(), &["parquet"]) && shards.contains(file.stem())));
        }
    }

    fn read_disk(&mut self, folder: &Arc<Folder>, extensions: &[&str]) -> io::Result<()> {
        for entry in fs::read_dir(&folder.path)? {
            let entry = entry?;
            let name = entry.file_name();
            let mut kind = entry.file_type()?;
            let is_link = kind.is_symlink();
            if is_link {
                // A dangling link stays a link, and fails later under its own name.
                kind = fs::metadata(entry.path()).map_or(kind, |target| target.file_type());
            }
            if kind.is_file() || kind.is_symlink() {
                self.add_file(folder, &name, extensions);
            } else if !kind.is_dir() {
                self.listing.passed_over += 1;
            } else if !is_link {
                self.add_subfolder(folder, &name, Kind::Folder);
            } else if !is_hidden(&name) {
                let path = fs::canonicalize(entry.path())?;
                self.linked_folders.push(Folder { path, ..folder.below(&name, Kind::Folder) });
            }
        }
        Ok(())
    }

    fn read_storage(&mut self, folder: &Arc<Folder>, extensions: &[&str]) -> io::Result<()> {
        let Listed { entries, damage } = storage::list(&folder.path, folder.kind)?;
        self.listing.damaged_archives.extend(damage.map(|damage| DamagedArchive { path: folder.path.clone(), damage }));
        let kind = if folder.is_in_archive() { Kind::InArchive } else { Kind::Folder };
        for Entry { name, is_folder } in entries {
            match is_folder {
                true => self.add_subfolder(folder, name.as_ref(), kind),
                false => self.add_file(folder, name.as_ref(), extensions),
            }
        }
        Ok(())
    }

    fn add_file(&mut self, folder: &Arc<Folder>, name: &OsStr, extensions: &[&str]) {
        self.signs.note(name);
        // The ids of all members depend on the videos among them.
        let is_wanted =
            has_extension(name, extensions) || (folder.is_in_archive() && has_extension(name, VIDEO_EXTENSIONS));
        if is_wanted && !is_never_input(name) {
            self.listing.files.push(Found::new(folder.clone(), name));
        } else if !folder.is_in_archive() && storage::has_archive_name(Path::new(name)) {
            self.add_subfolder(folder, name, Kind::Archive);
        } else {
            self.listing.passed_over += 1;
        }
    }

    fn add_subfolder(&mut self, parent: &Folder, name: &OsStr, kind: Kind) {
        if !is_hidden(name) {
            self.subfolders.push(parent.below(name, kind));
        }
    }
}

/// Snapshots and trash cans hold copies of everything.
fn is_hidden(folder: &OsStr) -> bool {
    folder.as_bytes().starts_with(b".") || folder == "lost+found" || folder == "__MACOSX"
}

/// The files of a folder that tell whether Reelpack made it.
#[derive(Default)]
struct Signs {
    dataset_card: bool,
    export: bool,
    manifest: bool,
    plan: bool,
    video: bool,
}

impl Signs {
    fn note(&mut self, name: &OsStr) {
        self.dataset_card |= name == "DATASET_CARD.md";
        self.export |= name == exports::MARK;
        self.manifest |= name == "manifest.json";
        self.plan |= name == "meta_plan.json";
        self.video = self.video || has_extension(name, VIDEO_EXTENSIONS);
    }

    /// Features that were extracted into a folder of videos do not hide those.
    fn is_of_features(&self) -> bool {
        self.manifest && self.plan && !self.video
    }
}

/// The `._` files that macOS leaves on other systems' disks, and our lists of what was left out.
fn is_never_input(name: &OsStr) -> bool {
    let name = name.as_bytes();
    name.starts_with(b"._") || name.ends_with(b".removed.jsonl") || name == b"left_out.jsonl"
}

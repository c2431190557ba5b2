//! Where an export goes. A format writes into a draft folder, whose files then move to a folder or to S3.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rayon::prelude::*;
use reelpack_dataset::{IoContext, SharedFile, remove_if_present, write_file};
use reelpack_runtime::scan::{EXPORT_MARK, export_mark};

use super::Format;
use crate::storage::{self, Upload};
use crate::{Result, stop};

/// Dropping it deletes the draft, and with that whatever a killed export left there.
pub struct Destination<'a> {
    format: &'a dyn Format,
    out: &'a Path,
    pub draft: PathBuf,
    /// The parts that S3 has, but does not show yet.
    uploads: Mutex<Vec<Upload>>,
}

impl<'a> Destination<'a> {
    pub fn new(format: &'a dyn Format, out: &'a Path) -> Result<Self> {
        let name = format!(".reelpack-{}", format.name());
        let draft = match storage::is_remote(out) {
            true => tempfile::tempdir().or_cannot("create in", &std::env::temp_dir())?.keep(),
            false => out.join(name),
        };
        let destination = Self { format, out, draft, uploads: Mutex::default() };
        if storage::is_remote(out) {
            // Wrong settings then show before any work is done.
            destination.mark(&[])?;
        } else {
            let _ = fs::remove_dir_all(&destination.draft);
        }
        Ok(destination)
    }

    /// Takes a finished file off the local disk, if it is bound for S3.
    pub fn hand_over(&self, file: &Path) -> Result<()> {
        if !storage::is_remote(self.out) {
            return Ok(());
        }
        let content = SharedFile::open(file)?;
        let target = self.place_of(file);
        // Old and new parts side by side would pass for one export.
        let sent = match file.file_name().is_some_and(|name| self.format.is_part(&name.to_string_lossy())) {
            true => Upload::send(&content, &target)
                .map(|upload| self.uploads.lock().expect("no holder panics").push(upload)),
            false => storage::upload(&content, &target),
        };
        stop::check()?;
        sent.or_cannot("write", &target)?;
        Ok(remove_if_present(file)?)
    }

    /// `drafts` are files or folders. Returns where they now are.
    pub fn publish(&self, drafts: &[PathBuf]) -> Result<Vec<PathBuf>> {
        drafts.iter().try_for_each(|draft| self.move_out(draft))?;
        let uploads = std::mem::take(&mut *self.uploads.lock().expect("no holder panics"));
        storage::patiently(|| uploads.into_par_iter().try_for_each(Upload::publish)).or_cannot("write", self.out)?;
        let files: Vec<PathBuf> = drafts.iter().map(|draft| self.place_of(draft)).collect();
        self.remove_other_parts(&files)?;
        self.mark(&files)?;
        Ok(files)
    }

    fn place_of(&self, draft: &Path) -> PathBuf {
        self.out.join(draft.strip_prefix(&self.draft).expect("a format writes in its folder"))
    }

    /// A folder joins any that is there, since that may hold the user's own files.
    fn move_out(&self, draft: &Path) -> Result<()> {
        if draft.is_dir() {
            let mut entries = fs::read_dir(draft).or_cannot("list", draft)?;
            return entries.try_for_each(|entry| self.move_out(&entry.or_cannot("list", draft)?.path()));
        }
        if storage::is_remote(self.out) {
            return if draft.exists() { self.hand_over(draft) } else { Ok(()) };
        }
        let place = self.place_of(draft);
        let folder = place.parent().expect("it is in `out`");
        Ok(fs::create_dir_all(folder).and_then(|()| fs::rename(draft, &place)).or_cannot("write", &place)?)
    }

    /// Readers take every file of the pattern, so those of an earlier export would repeat videos.
    fn remove_other_parts(&self, files: &[PathBuf]) -> Result<()> {
        let names = storage::names_in(self.out)?;
        let ours: HashSet<&PathBuf> = files.iter().collect();
        let parts = names.iter().filter(|name| self.format.is_part(name)).map(|name| self.out.join(name));
        Ok(parts.filter(|part| !ours.contains(part)).try_for_each(|stale| storage::remove(&stale))?)
    }

    fn mark(&self, files: &[PathBuf]) -> Result<()> {
        let mark = self.draft.join(EXPORT_MARK);
        write_file(&mark, &export_mark(self.out, files))?;
        self.move_out(&mark)
    }
}

impl Drop for Destination<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.draft);
    }
}

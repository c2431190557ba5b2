//! Finds caption files, and streams them video by video.

mod file;
mod folder;
mod format;
mod names;
mod records;
mod stream;

use std::hash::Hash;
use std::path::{Path, PathBuf};

use reelpack_dataset::id::Naming;
use reelpack_runtime::{Error, IoContext, Result};

use file::CaptionFile;
use folder::Choice;
use stream::Stream;

use crate::losses::Losses;
use crate::track::{Pass, Track, Tracks};

/// Caption files, in any of the formats of docs/captions.md.
#[derive(Clone, Debug)]
pub struct Source {
    root: PathBuf,
    files: Vec<CaptionFile>,
    naming: Naming,
    /// Files of a folder that lost to another language or format.
    pub passed_over: usize,
}

impl Source {
    /// A file, or a folder at any depth. `language` chooses among a video's files, such as `id.de.vtt`.
    pub fn open(path: &Path, language: Option<&str>, naming: Naming) -> Result<Self> {
        if path.metadata().or_cannot("open", path)?.is_dir() {
            return Self::in_folders(&[path.to_owned()], language, naming);
        }
        Ok(Self { root: path.to_owned(), files: vec![CaptionFile::named(path)?], naming, passed_over: 0 })
    }

    /// Of folders that must have captions.
    pub fn in_folders(folders: &[PathBuf], language: Option<&str>, naming: Naming) -> Result<Self> {
        let choice = folder::choose(folders, language, naming)?;
        Self::chosen(choice, folders, language, naming)
    }

    /// `None` if the folders have no caption file at all. Having them only in other languages is an error.
    pub fn find(folders: &[PathBuf], language: Option<&str>, naming: Naming) -> Result<Option<Self>> {
        let choice = folder::choose(folders, language, naming)?;
        if choice.files.is_empty() && choice.passed_over == 0 {
            return Ok(None);
        }
        Self::chosen(choice, folders, language, naming).map(Some)
    }

    fn chosen(choice: Choice, folders: &[PathBuf], language: Option<&str>, naming: Naming) -> Result<Self> {
        let Choice { mut files, unreadable_folders, passed_over } = choice;
        files.extend(unreadable_folders);
        let root = folders.first().cloned().unwrap_or_default();
        if files.is_empty() {
            let which = language.map_or(String::new(), |language| format!(" in the language {language:?}"));
            let problem = format!("has no caption file{which}, such as ID.en.vtt; check --captions and --language");
            return Err(Error::invalid(root, problem));
        }
        Ok(Self { root, files, naming, passed_over })
    }

    /// The file or first folder that was given.
    pub fn path(&self) -> &Path {
        &self.root
    }

    /// Changes whenever any of the files does, or the video that it is for.
    pub fn version(&self) -> impl Hash + '_ {
        let files: Vec<_> = self.files.iter().map(|file| (&file.path, &file.source, &file.id, file.stamp)).collect();
        (files, self.naming)
    }
}

impl Tracks for Source {
    fn for_each<T: Send>(
        &self,
        stage: &str,
        wanted: impl Fn(&str) -> bool + Sync,
        work: impl Fn(Track) -> T + Sync,
        take: impl FnMut(T) -> Result<()>,
    ) -> Result<Losses> {
        self.for_each_in(Pass::new(stage), wanted, work, take)
    }

    fn for_each_in<T: Send>(
        &self,
        pass: Pass,
        wanted: impl Fn(&str) -> bool + Sync,
        work: impl Fn(Track) -> T + Sync,
        take: impl FnMut(T) -> Result<()>,
    ) -> Result<Losses> {
        Stream { root: &self.root, files: &self.files, naming: self.naming, pass }.run(wanted, work, take)
    }
}

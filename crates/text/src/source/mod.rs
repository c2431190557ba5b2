//! Finds caption files, and streams them video by video.

mod file;
mod folder;
mod format;
mod grouped;
mod names;
mod records;
mod stream;
mod tables;

use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use reelpack_runtime::storage::{self, Kind};
use reelpack_runtime::{Error, IoContext, Result};

use file::CaptionFile;
use folder::Choice;
use stream::Stream;

use crate::lengths::Lengths;
use crate::losses::Losses;
use crate::meaning::Interpreter;
use crate::options::Options;
use crate::track::{Pass, Track, Tracks};

/// Caption files, in any of the formats of docs/captions.md.
#[derive(Clone, Debug)]
pub struct Source {
    root: PathBuf,
    /// Those of written captions come last, and are read together.
    files: Vec<CaptionFile>,
    options: Options,
    lengths: Arc<Lengths>,
    /// Files of a folder that lost to another language, format or folder.
    pub passed_over: usize,
}

impl Source {
    /// A file, or a folder or archive at any depth.
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        storage::mount();
        if storage::kind_of(path).or_cannot("open", path)? != Kind::File {
            return Self::in_folders(&[path.to_owned()], options);
        }
        Ok(Self::new(path.to_owned(), vec![CaptionFile::named(path, options)?], options))
    }

    /// Of folders that must have captions.
    pub fn in_folders(folders: &[PathBuf], options: &Options) -> Result<Self> {
        Self::chosen(folder::choose(folders, options)?, folders, options)
    }

    /// `None` if the folders have no caption file at all. Having them only in other languages is an error.
    pub fn find(folders: &[PathBuf], options: &Options) -> Result<Option<Self>> {
        // These are the places of the videos, whose plan tells of any damage.
        let choice = Choice { damaged_archives: Vec::new(), ..folder::choose(folders, options)? };
        if choice.files.is_empty() && choice.passed_over == 0 {
            return Ok(None);
        }
        Self::chosen(choice, folders, options).map(Some)
    }

    fn chosen(choice: Choice, folders: &[PathBuf], options: &Options) -> Result<Self> {
        let Choice { mut files, unreadable_folders, damaged_archives, passed_over } = choice;
        files.extend(unreadable_folders.into_iter().chain(damaged_archives));
        let root = folders.first().cloned().unwrap_or_default();
        if files.is_empty() {
            let which = options.language.as_ref().map_or(String::new(), |tag| format!(" in the language {tag:?}"));
            let problem = format!("has no caption file{which}, such as ID.en.vtt; check --captions and --language");
            return Err(Error::invalid(root, problem));
        }
        files.sort_by_key(|file| file.format.is_written());
        Ok(Self { passed_over, ..Self::new(root, files, options) })
    }

    fn new(root: PathBuf, files: Vec<CaptionFile>, options: &Options) -> Self {
        Self { root, files, options: options.clone(), lengths: Arc::default(), passed_over: 0 }
    }

    pub fn set_lengths(&mut self, lengths: Lengths) {
        self.lengths = lengths.into();
    }

    pub fn lengths(&self) -> &Lengths {
        &self.lengths
    }

    /// The file or first folder that was given.
    pub fn path(&self) -> &Path {
        &self.root
    }

    /// Changes whenever any of the files does, or the video that it is for, or how it is read.
    pub fn version(&self) -> impl Hash + '_ {
        let files: Vec<_> = self.files.iter().map(|file| (&file.path, &file.source, &file.id, file.stamp)).collect();
        (files, &self.options)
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
        let context = Context { root: &self.root, options: &self.options, lengths: &self.lengths, pass };
        storage::without_outage(|| Stream { files: &self.files, context }.run(wanted, work, take))
    }
}

/// What every reader of one pass knows.
#[derive(Clone, Copy)]
struct Context<'a> {
    /// The file or folder that was named.
    root: &'a Path,
    options: &'a Options,
    lengths: &'a Lengths,
    pass: Pass<'a>,
}

impl<'a> Context<'a> {
    fn interpreter(self) -> Interpreter<'a> {
        Interpreter { options: self.options, reading: self.pass.reading, lengths: self.lengths }
    }

    /// In a folder, even a file of many videos costs only itself: what is wrong with it does not stop the others.
    fn own_problem(self, file: &CaptionFile, read: Result<()>) -> Result<Option<String>> {
        match read {
            Err(Error::File(reelpack_dataset::Error::Invalid { problem, .. })) if *file.path != *self.root => {
                Ok(Some(problem))
            }
            read => read.map(|()| None),
        }
    }
}

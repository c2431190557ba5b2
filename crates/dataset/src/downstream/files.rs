//! Tells annotation files apart, by the names that they are handed out under.

use std::path::{Path, PathBuf};

use crate::table::Header;
use crate::{IoContext, Result, names_in, read_text};

/// What an annotation file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Youcook2,
    Milnce,
    MsrvttCaptions,
    List7k,
    List9k,
    Jsfusion,
    ListFull,
}

/// Each role's first name is the one that MMPT opens, if it opens any.
const NAMES: [(Role, &[&str]); 7] = [
    (Role::Youcook2, &["youcookii_annotations_trainval.json"]),
    (Role::Milnce, &["validation_youcook.csv"]),
    (Role::MsrvttCaptions, &["MSRVTT_data.json", "train_val_videodatainfo.json", "test_videodatainfo.json"]),
    (Role::List7k, &["MSRVTT_train.csv", "MSRVTT_train.7k.csv"]),
    (Role::List9k, &["MSRVTT_train.9k.csv"]),
    (Role::Jsfusion, &["MSRVTT_JSFUSION_test.csv", "msrvtt_test.csv"]),
    (Role::ListFull, &["MSRVTT_FULL_test.csv", "MSRVTT_test.full.csv"]),
];

impl Role {
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1[0]
    }

    pub fn by_name(path: &Path) -> Option<Self> {
        let found = path.file_name()?;
        NAMES.iter().find(|(_, names)| names.iter().any(|name| found.eq_ignore_ascii_case(name))).map(|known| known.0)
    }

    fn by_content(path: &Path) -> Result<Self> {
        let text = read_text(path)?;
        let is_timed = |header: &Header| header.columns.id.and(header.columns.start).is_some();
        let has_times = || Header::find(text.as_bytes(), is_timed).is_some();
        Ok(match text.trim_start().starts_with('{') {
            true if text.contains("\"sentences\"") => Self::MsrvttCaptions,
            true => Self::Youcook2,
            false if has_times() => Self::Milnce,
            false => Self::Jsfusion,
        })
    }
}

type Files = Vec<(Role, PathBuf)>;

/// The known files in a folder and its subfolders; or a named file, with its role, and those beside it.
pub fn find(path: &Path) -> Result<(Files, Option<Role>)> {
    if path.metadata().or_cannot("open", path)?.is_dir() {
        let mut paths = paths_in(path)?;
        let inner = paths.iter().filter(|path| path.is_dir()).flat_map(|folder| paths_in(folder).unwrap_or_default());
        paths.extend(inner.collect::<Vec<_>>());
        return Ok((known(paths).collect(), None));
    }
    let role = Role::by_name(path).map_or_else(|| Role::by_content(path), Ok)?;
    let beside = known(paths_in(&Path::new(".").join(path).with_file_name(""))?);
    Ok(([(role, path.to_owned())].into_iter().chain(beside).collect(), Some(role)))
}

fn paths_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths: Vec<_> = names_in(folder)?.iter().map(|name| folder.join(name)).collect();
    paths.sort();
    Ok(paths)
}

fn known(paths: Vec<PathBuf>) -> impl Iterator<Item = (Role, PathBuf)> {
    paths.into_iter().filter_map(|path| Some((Role::by_name(&path)?, path)))
}

//! Finds the caption files in folders, and chooses one for each video.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use reelpack_dataset::id::{Naming, VIDEO_EXTENSIONS, normalized};
use reelpack_dataset::{Key, Stamp, has_extension};
use reelpack_runtime::scan::{Found, UnreadableFolder, scan};
use reelpack_runtime::{IoContext, Result, stop};

use super::file::CaptionFile;
use super::format::Format;
use super::names::{FileStem, base_language};
use crate::formats::{delimited, parquet};
use crate::rows::parquet::Table;

/// In the order in which they are preferred.
const EXTENSIONS: &[&str] = &["vtt", "srt", "json3", "json", "csv", "tsv", "jsonl", "ndjson", "parquet"];
/// How the stems end of what yt-dlp saves beside a video that is JSON, but no captions.
const OTHER_JSON: [&str; 2] = [".info", ".live_chat"];
const DEFAULT_LANGUAGE: &str = "en";

pub struct Choice {
    pub files: Vec<CaptionFile>,
    /// As refused files, so that they are reported like those.
    pub unreadable_folders: Vec<CaptionFile>,
    /// How many files lost to the chosen ones, or were in another language.
    pub passed_over: usize,
}

pub fn choose(folders: &[PathBuf], language: Option<&str>, naming: Naming) -> Result<Choice> {
    let listing = scan(folders, &[EXTENSIONS, VIDEO_EXTENSIONS].concat())?;
    let (mut of_one_video, of_many): (Vec<_>, Vec<_>) =
        candidates(&listing.files, naming)?.into_iter().partition(|candidate| candidate.file.format.is_of_one_video());

    of_one_video.par_sort_by(|a, b| normalized(&a.file.id).cmp(&normalized(&b.file.id)));
    let by_video = of_one_video.chunk_by(|a, b| normalized(&a.file.id) == normalized(&b.file.id));
    let mut files: Vec<CaptionFile> = by_video.flat_map(|rivals| best(rivals, language)).collect();
    let passed_over = of_one_video.len() - files.len();
    files.extend(of_many.into_iter().map(|candidate| candidate.file));

    let unreadable_folders = listing.unreadable_folders.into_iter().map(refuse_folder).collect();
    Ok(Choice { files, unreadable_folders, passed_over })
}

fn refuse_folder(UnreadableFolder { path, error }: UnreadableFolder) -> CaptionFile {
    let format = Format::Refused(format!("cannot be listed ({error}); check its permissions"));
    CaptionFile { path: path.into(), source: "".into(), stamp: Stamp::default(), format, id: String::new() }
}

struct Candidate {
    file: CaptionFile,
    /// In lower case.
    language: Option<String>,
}

/// The files that hold captions, or should. The videos among `found` help to tell.
fn candidates(found: &[Found], naming: Naming) -> Result<Vec<Candidate>> {
    let (files, videos): (Vec<&Found>, Vec<&Found>) =
        found.iter().partition(|found| has_extension(found.name().as_ref(), EXTENSIONS));
    let key = |video: &Found| Key::of(&video.id_beside(&String::from_utf8_lossy(video.stem()), naming));
    let videos: HashSet<Key> = videos.into_iter().map(key).collect();
    let examined = files.into_par_iter().map(|found| stop::check().map(|()| examine(found, &videos, naming)));
    examined.filter_map(Result::transpose).collect()
}

fn examine(found: &Found, videos: &HashSet<Key>, naming: Naming) -> Option<Candidate> {
    let path = found.path();
    let stem = String::from_utf8_lossy(found.stem());
    if has_extension(&path, &["json"]) && OTHER_JSON.iter().any(|ending| stem.ends_with(ending)) {
        return None;
    }
    let is_video = |stem: &str| videos.contains(&Key::of(&found.id_beside(stem, naming)));
    let FileStem { video, language } = FileStem::split(&stem, is_video);
    // Among videos, a table may be about anything. Among captions, or named after a video, it is one that went wrong.
    let must_have_cues = videos.is_empty() || is_video(video);
    let (stamp, format) = match stamp_and_format(&path, must_have_cues) {
        Ok((stamp, format)) => (stamp, format?),
        Err(error) => (Stamp::default(), Format::Refused(error.without_path())),
    };
    let source = found.relative_path().to_string_lossy().into();
    let id = found.id_beside(video, naming).into_owned();
    let file = CaptionFile { path: path.into(), source, stamp, format, id };
    Some(Candidate { file, language: language.map(str::to_lowercase) })
}

/// The format is `None` for a file that is about something else.
fn stamp_and_format(path: &Path, must_have_cues: bool) -> Result<(Stamp, Option<Format>)> {
    let stamp = Stamp::of(path).or_cannot("open", path)?;
    let format = match Format::of(path)? {
        None if must_have_cues && has_extension(path, &["csv", "tsv"]) => {
            Some(Format::Refused(delimited::NO_HEADER.into()))
        }
        Some(Format::Parquet) if is_other_parquet(path, must_have_cues) => None,
        format => format,
    };
    Ok((stamp, format))
}

fn is_other_parquet(path: &Path, must_have_cues: bool) -> bool {
    // One that does not open is left to its reader, which says why.
    let Ok(table) = Table::open(path) else { return false };
    table.is_ours() || !(must_have_cues || parquet::has_cues(&table))
}

/// How well a file's language fits the wanted one, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Exact,
    /// As `en-US` is of `en`.
    Variant,
    Untagged,
    Other,
}

/// Of one video's files, the least is read. The fields count in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    fit: Fit,
    is_refused: bool,
    extension: Option<usize>,
    name: String,
}

impl Candidate {
    fn rank(&self, wanted: &str) -> Rank {
        let is_variant = |tag: &str| tag.strip_prefix(wanted).is_some_and(|rest| rest.starts_with(['-', '_']));
        let fit = match self.language.as_deref() {
            Some(tag) if tag == wanted => Fit::Exact,
            Some(tag) if is_variant(tag) => Fit::Variant,
            None => Fit::Untagged,
            Some(_) => Fit::Other,
        };
        let path = &self.file.path;
        let extension = EXTENSIONS.iter().position(|extension| has_extension(path, &[extension]));
        let name = normalized(&path.file_name().unwrap_or_default().to_string_lossy()).into_owned();
        Rank { fit, is_refused: self.file.format.is_refused(), extension, name }
    }
}

/// The best of one video's files. Several come back if namesakes in different folders tie, and
/// all but the first are then reported.
fn best(rivals: &[Candidate], language: Option<&str>) -> Vec<CaptionFile> {
    let wanted = language.unwrap_or(DEFAULT_LANGUAGE).to_lowercase();
    let ranks: Vec<Rank> = rivals.iter().map(|rival| rival.rank(&wanted)).collect();
    let top = ranks.iter().min().expect("a video has a file");
    if top.fit == Fit::Other {
        if language.is_some() {
            return Vec::new();
        }
        if let Some(refused) = refuse_to_guess(rivals) {
            return vec![refused];
        }
    }
    let winners = rivals.iter().zip(&ranks).filter(|(_, rank)| *rank == top);
    winners.map(|(rival, _)| rival.file.clone()).collect()
}

/// `None` if all files are in one language, which then needs no guess.
fn refuse_to_guess(rivals: &[Candidate]) -> Option<CaptionFile> {
    let languages: BTreeSet<&str> =
        rivals.iter().filter_map(|rival| rival.language.as_deref()).map(base_language).collect();
    if languages.len() < 2 {
        return None;
    }
    let languages = Vec::from_iter(languages).join(", ");
    let reason = format!("it has captions in {languages}, and none in English; choose with --language");
    Some(CaptionFile { format: Format::Refused(reason), ..rivals[0].file.clone() })
}

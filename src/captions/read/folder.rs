//! Finds the caption files in folders, and chooses one for each video.

use std::collections::HashSet;
use std::path::PathBuf;

use isolang::Language;
use rayon::prelude::*;

use super::format::{File, Format};
use crate::plan::scan::{Found, scan};
use crate::plan::{self, Key};
use crate::{Error, Result, stop};
use reelpack_dataset::IoContext;
use reelpack_dataset::Stamp;
use reelpack_dataset::has_extension;

/// In the order in which they are preferred.
const EXTENSIONS: [&str; 9] = ["vtt", "srt", "json3", "json", "csv", "tsv", "jsonl", "ndjson", "parquet"];
/// What yt-dlp saves beside a video that is JSON, but no captions.
const OTHER_JSON: [&str; 2] = [".info", ".live_chat"];

/// Splits a file's stem, such as `id.en-US` or `id.mp4`. An id may have dots of its own.
pub fn id_and_language(stem: &str, is_video: impl Fn(&str) -> bool) -> (&str, Option<&str>) {
    let is_language = |tag: &str| match tag.split(['-', '_']).next().unwrap_or(tag).to_lowercase().as_str() {
        // YouTube's codes that ISO 639-1 has dropped or never had.
        "iw" | "in" | "fil" | "haw" | "yue" | "ceb" | "hmn" => true,
        code => Language::from_639_1(code)
            .or_else(|| Language::from_639_3(code).filter(|language| language.to_639_1().is_some()))
            .is_some(),
    };
    let (id, language) = match stem.rsplit_once('.') {
        Some((id, tag)) if !is_video(stem) && (is_video(id) || is_language(tag)) => {
            (id, Some(tag).filter(|tag| is_language(tag)))
        }
        _ => (stem, None),
    };
    (if is_video(id) { id } else { plan::without_video_extension(id) }, language)
}

struct Candidate {
    file: File,
    language: Option<String>,
}

/// The files to read, and how many others lost to them.
pub fn choose(folders: &[PathBuf], language: Option<&str>) -> Result<(Vec<File>, usize)> {
    let listing = scan(folders, &[&EXTENSIONS, plan::EXTENSIONS].concat())?;
    let (files, videos): (Vec<_>, Vec<_>) =
        listing.files.iter().partition(|found| has_extension(&found.path(), &EXTENSIONS));
    let videos: HashSet<Key> = videos.iter().map(|video| Key::of(&String::from_utf8_lossy(video.stem()))).collect();
    let examined = files.into_par_iter().map(|found| stop::check().map(|()| examine(found, &videos)));
    let candidates: Vec<Candidate> = examined.filter_map(Result::transpose).collect::<Result<_>>()?;
    let (mut single, collections): (Vec<_>, Vec<_>) =
        candidates.into_iter().partition(|candidate| candidate.file.format.is_of_one_video());
    single.par_sort_by(|a, b| a.file.id.cmp(&b.file.id));

    let mut chosen: Vec<File> =
        single.chunk_by(|a, b| a.file.id == b.file.id).flat_map(|rivals| best(rivals, language)).collect();
    let passed_over = single.len() - chosen.len();
    chosen.extend(collections.into_iter().map(|candidate| candidate.file));
    chosen.extend(listing.unreadable_folders.into_iter().map(|(path, error)| {
        let format = Format::Refused(format!("cannot be listed ({error}); check its permissions"));
        File { path: path.into(), stamp: Stamp::default(), format, id: String::new() }
    }));
    Ok((chosen, passed_over))
}

fn examine(found: &Found, videos: &HashSet<Key>) -> Option<Candidate> {
    let (path, stem) = (found.path(), String::from_utf8_lossy(found.stem()));
    if has_extension(&path, &["json"]) && OTHER_JSON.iter().any(|ending| stem.ends_with(ending)) {
        return None;
    }
    let is_video = |id: &str| videos.contains(&Key::of(id));
    let (id, language) = id_and_language(&stem, is_video);
    let (stamp, format) = match Stamp::of(&path)
        .or_cannot("open", &path)
        .map_err(Error::from)
        .and_then(|stamp| Ok((stamp, Format::of(&path)?)))
    {
        Ok((stamp, Some(format))) => (stamp, format),
        // Among videos, a table may be about anything. Among captions it is one that went wrong.
        Ok((stamp, None)) if has_extension(&path, &["csv", "tsv"]) && (videos.is_empty() || is_video(id)) => {
            (stamp, Format::Refused(super::delimited::NO_HEADER.into()))
        }
        Ok((_, None)) => return None,
        Err(error) => (Stamp::default(), Format::Refused(error.without_path())),
    };
    Some(Candidate {
        file: File { path: path.into(), stamp, format, id: id.to_owned() },
        language: language.map(str::to_lowercase),
    })
}

/// The best of one video's files. Several come back if namesakes in different folders tie, and
/// all but the first are then reported.
fn best(rivals: &[Candidate], language: Option<&str>) -> Vec<File> {
    let wanted = language.unwrap_or("en").to_lowercase();
    let rank = |candidate: &Candidate| {
        let fit = match candidate.language.as_deref() {
            Some(tag) if tag == wanted => 0,
            Some(tag) if tag.strip_prefix(&wanted).is_some_and(|rest| rest.starts_with(['-', '_'])) => 1,
            None => 2,
            Some(_) => 3,
        };
        let extension = EXTENSIONS.iter().position(|extension| has_extension(&candidate.file.path, &[extension]));
        (
            fit,
            matches!(candidate.file.format, Format::Refused(_)),
            extension,
            candidate.file.path.file_name().map(ToOwned::to_owned),
        )
    };
    let top = rivals.iter().map(rank).min().expect("a video has a file");
    let base = |candidate: &Candidate| Some(candidate.language.as_deref()?.split(['-', '_']).next()?.to_owned());
    let languages: std::collections::BTreeSet<String> = rivals.iter().filter_map(base).collect();
    match (top.0, language) {
        (3, Some(_)) => Vec::new(),
        (3, None) if languages.len() > 1 => {
            let reason = format!(
                "it has captions in {}, and none in English; choose with --language",
                Vec::from_iter(languages).join(", ")
            );
            vec![File { format: Format::Refused(reason), ..rivals[0].file.clone() }]
        }
        _ => rivals.iter().filter(|candidate| rank(candidate) == top).map(|candidate| candidate.file.clone()).collect(),
    }
}

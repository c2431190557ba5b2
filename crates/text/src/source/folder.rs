//! Finds the caption files in folders, and chooses one for each video.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use reelpack_dataset::id::{VIDEO_EXTENSIONS, normalized};
use reelpack_dataset::{Key, Stamp, has_extension};
use reelpack_runtime::scan::{DamagedArchive, Found, UnreadableFolder, scan};
use reelpack_runtime::{IoContext, Result, stop, storage};

use super::file::CaptionFile;
use super::format::{EXTENSIONS, Format, OneVideo, Setting};
use super::names::FileStem;
use crate::language::{self, Fit, Language};
use crate::options::Options;

pub struct Choice {
    pub files: Vec<CaptionFile>,
    /// As refused files, so that they are reported like those.
    pub unreadable_folders: Vec<CaptionFile>,
    pub damaged_archives: Vec<CaptionFile>,
    /// How many files lost to the chosen ones, or were in another language.
    pub passed_over: usize,
}

pub fn choose(folders: &[PathBuf], options: &Options) -> Result<Choice> {
    let listing = scan(folders, &[EXTENSIONS, VIDEO_EXTENSIONS].concat())?;
    let (files, videos): (Vec<&Found>, Vec<&Found>) =
        listing.files.iter().partition(|found| has_extension(found.name().as_ref(), EXTENSIONS));
    let chooser = Chooser::new(videos, options);
    let examined = files.into_par_iter().map(|found| stop::check().map(|()| chooser.examine(found)));
    let candidates: Vec<Candidate> =
        storage::without_outage(|| storage::patiently(|| examined.filter_map(Result::transpose).collect()))?;
    let (mut of_one_video, of_many): (Vec<_>, Vec<_>) =
        candidates.into_iter().partition(|candidate| candidate.file.format.is_of_one_video());

    of_one_video.par_sort_by(|a, b| normalized(&a.file.id).cmp(&normalized(&b.file.id)));
    let by_video = of_one_video.chunk_by(|a, b| normalized(&a.file.id) == normalized(&b.file.id));
    let mut files: Vec<CaptionFile> = by_video.flat_map(|rivals| chooser.best(rivals)).collect();
    let passed_over = of_one_video.len() - files.len();
    files.extend(of_many.into_iter().map(|candidate| candidate.file));

    let unreadable_folders = listing.unreadable_folders.iter().map(refuse_folder).collect();
    let damaged_archives = listing.damaged_archives.iter().map(refuse_archive).collect();
    Ok(Choice { files, unreadable_folders, damaged_archives, passed_over })
}

fn refuse_folder(UnreadableFolder { path, error }: &UnreadableFolder) -> CaptionFile {
    refuse(path, format!("cannot be listed ({error}); check its permissions"))
}

fn refuse_archive(DamagedArchive { path, damage }: &DamagedArchive) -> CaptionFile {
    refuse(path, format!("{damage}; download it again"))
}

fn refuse(path: &Path, reason: String) -> CaptionFile {
    let format = Format::Refused(reason);
    CaptionFile { path: path.into(), source: "".into(), stamp: Stamp::default(), format, id: String::new() }
}

struct Candidate {
    file: CaptionFile,
    language: Option<Language>,
    is_flagged: bool,
    whereabouts: Whereabouts,
}

/// Where a caption file lies, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Whereabouts {
    BesideItsVideo,
    /// In a folder of captions, or above its video.
    Apart,
    /// Beside other videos, so it is of a namesake that is missing there.
    AmongOthers,
}

/// Of one video's files, the least is read. The fields count in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    whereabouts: Whereabouts,
    fit: Fit,
    is_refused: bool,
    is_metadata: bool,
    is_plain_text: bool,
    is_flagged: bool,
    extension: Option<usize>,
    name: String,
}

struct Chooser<'a> {
    options: &'a Options,
    asked: Option<Language>,
    wanted: Language,
    /// The folder of each video.
    videos: HashMap<Key, &'a Path>,
    video_folders: HashSet<&'a Path>,
}

impl<'a> Chooser<'a> {
    fn new(videos: Vec<&'a Found>, options: &'a Options) -> Self {
        let key = |video: &Found| Key::of(&video.id_beside(&String::from_utf8_lossy(video.stem()), options.naming));
        Self {
            options,
            asked: options.language.as_deref().map(Language::asked),
            wanted: Language::wanted(options.language.as_deref()),
            video_folders: videos.iter().map(|video| video.folder()).collect(),
            videos: videos.into_iter().map(|video| (key(video), video.folder())).collect(),
        }
    }

    /// `None` unless the file holds captions, or should.
    fn examine(&self, found: &Found) -> Option<Candidate> {
        let path = found.path();
        let stem = String::from_utf8_lossy(found.stem());
        let folder_of = |stem: &str| self.videos.get(&Key::of(&found.id_beside(stem, self.options.naming))).copied();
        let FileStem { video, language, is_side_track, is_flagged } =
            FileStem::split(&stem, self.asked.as_ref(), |stem| folder_of(stem).is_some());
        if is_side_track {
            return None;
        }
        let video_folder = folder_of(video);
        let setting = match video_folder {
            Some(_) => Setting::NamedAfterVideo,
            None if self.videos.is_empty() => Setting::AmongCaptions,
            None => Setting::AmongVideos,
        };
        let is_of_sample = setting == Setting::NamedAfterVideo && found.is_in_archive();
        let examine = if is_of_sample { Format::of_sample } else { Format::of };
        let examined = || Ok((Stamp::of(&path).or_cannot("open", &path)?, examine(&path, setting, self.options)?));
        let (stamp, format) = examined().unwrap_or_else(|error: reelpack_runtime::Error| {
            (Stamp::default(), Some(Format::Refused(error.without_path())))
        });
        let source = found.relative_path().to_string_lossy().into();
        let id = found.id_beside(video, self.options.naming).into_owned();
        let file = CaptionFile { path: path.into(), source, stamp, format: format?, id };
        Some(Candidate { file, language, is_flagged, whereabouts: self.whereabouts(found.folder(), video_folder) })
    }

    fn whereabouts(&self, folder: &Path, video_folder: Option<&Path>) -> Whereabouts {
        match video_folder {
            Some(own) if own == folder => Whereabouts::BesideItsVideo,
            Some(own) if self.video_folders.contains(folder) && !own.starts_with(folder) => Whereabouts::AmongOthers,
            _ => Whereabouts::Apart,
        }
    }

    fn rank(&self, candidate: &Candidate) -> Rank {
        let Candidate { file, language, is_flagged, whereabouts } = candidate;
        Rank {
            whereabouts: *whereabouts,
            fit: self.wanted.fit(language.as_ref()),
            is_refused: file.format.is_refused(),
            is_metadata: file.format == Format::OneVideo(OneVideo::Sample),
            is_plain_text: has_extension(&file.path, &["txt"]),
            is_flagged: *is_flagged,
            extension: EXTENSIONS.iter().position(|extension| has_extension(&file.path, &[extension])),
            name: normalized(&file.path.file_name().unwrap_or_default().to_string_lossy()).into_owned(),
        }
    }

    /// The best of one video's files. Several come back if namesakes in different folders tie, and
    /// all but the first are then reported.
    fn best(&self, rivals: &[Candidate]) -> Vec<CaptionFile> {
        let may_be_read = |rank: &Rank| {
            rank.whereabouts != Whereabouts::AmongOthers && (self.asked.is_none() || rank.fit != Fit::Other)
        };
        let ranked: Vec<(&Candidate, Rank)> =
            rivals.iter().map(|rival| (rival, self.rank(rival))).filter(|(_, rank)| may_be_read(rank)).collect();
        let Some(top) = ranked.iter().map(|(_, rank)| rank).min() else { return Vec::new() };
        let as_near = ranked.iter().filter(|(_, rank)| rank.whereabouts == top.whereabouts).map(|(rival, _)| *rival);
        if top.fit == Fit::Other
            && let Err(reason) = language::must_be_one(as_near.filter_map(|rival| rival.language.as_ref()))
        {
            return vec![CaptionFile { format: Format::Refused(reason), ..ranked[0].0.file.clone() }];
        }
        ranked.iter().filter(|(_, rank)| rank == top).map(|(rival, _)| rival.file.clone()).collect()
    }
}

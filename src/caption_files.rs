//! Deduplication and curation from one caption file to another.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use reelpack_dataset::{IoContext, Key, NewFile};

use crate::captions::curate::{self, Curator, Decision, Facts, Outcome, PictureJudge, Videos};
use crate::captions::dedup::{self, Deduplicated, Filmed};
use crate::captions::metadata::InfoFiles;
use crate::captions::write::{Format, Writer, must_differ};
use crate::captions::{Source, Stats, record};
use crate::extract::folder::Lengths;
use crate::files::Written;
use crate::picture_match::Pictures;
use crate::{Error, Result};

/// Writes the deduplicated `captions` to `out`, a `.pkl` or `.json` file. `lengths` only adds figures.
pub fn dedup(
    captions: &Source,
    lengths: &Lengths,
    out: &Path,
    options: &dedup::Options,
) -> Result<(dedup::Summary, Written)> {
    struct Encoded {
        id: String,
        record: Vec<u8>,
        before: Stats,
        after: Stats,
    }
    let mut writer = create(out, captions)?;
    let mut filmed = Filmed::default();
    let encode = |Deduplicated { track, before, after }| Encoded {
        record: record::encode(&track.cues),
        id: track.id,
        before,
        after,
    };
    let mut summary = dedup::for_each(captions, options, encode, |video| {
        if let Some(seconds) = lengths.seconds(&video.id) {
            filmed.before += video.before;
            filmed.after += video.after;
            filmed.seconds += seconds;
        }
        writer.append(&video.id, &video.record)
    })?;
    summary.filmed = filmed;
    summary.files_passed_over = captions.passed_over;
    summary.must_have_read_any(captions.path())?;
    Ok((summary, vec![(out.to_owned(), writer.commit()?)]))
}

/// Checks the options, and that there are licences to judge by, without reading any caption.
pub fn curator<'a>(options: &'a curate::Options, info: &InfoFiles) -> Result<Curator<'a>> {
    if !options.licence.is_empty() && info.is_empty() {
        let message = "--licence needs yt-dlp's ID.info.json files, and none was found; give their folder with --info";
        return Err(Error::Usage(message.into()));
    }
    Curator::new(options)
}

/// Writes what stays of the deduplicated `captions` to `out`, and the rest to [`removals_file`].
/// `lengths` and `info` say how long videos are, and `info` under which licence.
pub fn curate(
    captions: &Source,
    lengths: &Lengths,
    info: &InfoFiles,
    pictures: Option<&Pictures>,
    out: &Path,
    options: &curate::Options,
) -> Result<(curate::Summary, Written)> {
    struct Encoded {
        id: String,
        /// If the video is kept.
        record: Option<Vec<u8>>,
        removal_lines: String,
    }
    let curator = curator(options, info)?;
    let mut writer = create(out, captions)?;
    let mut removals = NewFile::create(&removals_file(out))?;
    let encode = |decision: Decision| {
        let record = match &decision.outcome {
            Outcome::Kept(kept) => Some(record::encode(&kept.cues)),
            Outcome::Removed(_) => None,
        };
        Encoded { removal_lines: decision.removal_lines(), id: decision.id, record }
    };
    let pictures = pictures.map(|pictures| pictures as &dyn PictureJudge);
    let summary = curator.for_each(captions, &Known { lengths, info }, pictures, encode, |video| {
        removals.append(video.removal_lines.as_bytes())?;
        video.record.map_or(Ok(()), |record| writer.append(&video.id, &record))
    })?;
    let written = vec![(removals_file(out), removals.commit()?), (out.to_owned(), writer.commit()?)];
    Ok((summary, written))
}

fn create(out: &Path, input: &Source) -> Result<Writer> {
    let format = Format::of(out)?;
    must_differ(input.path(), out)?;
    Writer::create(out, format)
}

/// What files say of videos.
struct Known<'a> {
    lengths: &'a Lengths,
    info: &'a InfoFiles,
}

impl Videos for Known<'_> {
    fn feature_seconds(&self, id: &str) -> Option<f64> {
        self.lengths.seconds(id)
    }

    fn facts(&self, id: &str) -> Facts {
        let info = self.info.read(id).unwrap_or_default();
        Facts { duration: info.duration, licence: info.licence().map(Into::into) }
    }
}

/// Where the removals of a curated file are listed.
pub fn removals_file(out: &Path) -> PathBuf {
    out.with_extension("removed.jsonl")
}

/// The videos that were removed on the way to the curated file `out`.
pub(crate) fn removed_videos(out: &Path) -> Result<HashSet<Key>> {
    let path = removals_file(out);
    let file = File::open(&path).or_cannot("open", &path)?;
    let mut videos = HashSet::new();
    for line in BufReader::new(file).lines() {
        let removal: serde_json::Value = serde_json::from_str(&line.or_cannot("read", &path)?).unwrap_or_default();
        let is_of_one_cue = removal.get("cue").is_some();
        if !is_of_one_cue {
            videos.extend(removal["id"].as_str().map(Key::of));
        }
    }
    Ok(videos)
}

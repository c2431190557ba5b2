//! Deduplication and curation from one caption file to another.

use std::path::{Path, PathBuf};

use reelpack_dataset::NewFile;

use super::corpus::pictures::Pictures;
use crate::captions::curate::{self, Curator, Decision, Facts, Outcome, PictureJudge, Videos};
use crate::captions::dedup::{self, Deduplicated, Filmed};
use crate::captions::metadata::InfoFiles;
use crate::captions::write::{Format, Writer, must_differ};
use crate::captions::{Source, Stats, record};
use crate::corpus::Lengths;
use crate::{Error, Result};

/// Writes the deduplicated `captions` to `out`, a `.pkl` or `.json` file. `lengths` only adds figures.
pub fn dedup(captions: &Source, lengths: &Lengths, out: &Path, options: &dedup::Options) -> Result<dedup::Summary> {
    struct Encoded {
        id: String,
        record: Vec<u8>,
        before: Stats,
        after: Stats,
    }
    let mut writer = create(out, captions)?;
    let mut filmed = Filmed::default();
    let encode = |Deduplicated { track, before, after }| Encoded {
        record: record::encode(&track.cues, track.kind),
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
    writer.commit()?;
    Ok(summary)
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
) -> Result<curate::Summary> {
    struct Encoded {
        id: String,
        /// If the video is kept.
        record: Option<Vec<u8>>,
        removal_lines: String,
    }
    if !options.licence.is_empty() && info.is_empty() {
        let message = "--licence needs yt-dlp's ID.info.json files, and none was found; give their folder with --info";
        return Err(Error::Usage(message.into()));
    }
    let curator = Curator::new(options)?;
    let mut writer = create(out, captions)?;
    let mut removals = NewFile::create(&removals_file(out))?;
    let encode = |decision: Decision| {
        let record = match &decision.outcome {
            Outcome::Kept(kept) => Some(record::encode(&kept.cues, kept.kind)),
            Outcome::Removed(_) => None,
        };
        Encoded { removal_lines: decision.removal_lines(), id: decision.id, record }
    };
    let pictures = pictures.map(|pictures| pictures as &dyn PictureJudge);
    let summary = curator.for_each(captions, &Known { lengths, info }, pictures, encode, |video| {
        removals.append(video.removal_lines.as_bytes())?;
        video.record.map_or(Ok(()), |record| writer.append(&video.id, &record))
    })?;
    removals.commit()?;
    writer.commit()?;
    Ok(summary)
}

fn create(out: &Path, input: &Source) -> Result<Writer> {
    let format = Format::of(out)?;
    must_differ(input.path(), out)?;
    out.parent().into_iter().for_each(NewFile::remove_leftovers);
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

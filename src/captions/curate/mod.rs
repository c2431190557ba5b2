//! Removes videos whose captions are unfit to train on, and says for each which rule did it.
//!
//! One pass judges every video and finds the near-duplicates among those that pass; a second
//! writes the rest, less any cues that do not match their pictures.

mod judge;
mod limits;
mod mask;
mod measures;
mod picture;

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use reelpack_dataset::NewFile;
use serde::{Deserialize, Serialize};
use serde_json::json;

use judge::Judge;
pub use limits::Limit;
pub(crate) use mask::mask;
use picture::Mismatches;
pub use picture::Pictures;

use super::info::InfoFiles;
use super::minhash::{self, Signature};
use super::stats::ratio;
use super::write::{self, Format, Writer};
use super::{Losses, Source, Track};
use crate::extract::folder::Lengths;
use crate::files::Written;
use crate::plan::Key;
use crate::progress::counted;
use crate::{Error, Result};
use reelpack_dataset::IoContext;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Options {
    /// Spoken languages to keep, comma-separated, or `any`
    pub keep_language: Vec<String>,
    /// Change a rule's threshold, or switch it off: --limit min_words=20 --limit min_stop_words=off
    pub limit: Vec<Limit>,
    /// Remove videos that say any word or phrase of this file, one a line
    #[serde(serialize_with = "is_given")]
    pub block_list: Option<PathBuf>,
    /// Keep only videos whose .info.json names this licence; cc-by stands for YouTube's. Repeatable.
    pub licence: Vec<String>,
    /// Drop cues whose text has a lower cosine than this with their features, by the model's text tower
    pub min_picture_match: Option<f64>,
    /// Keep one video of each group of near-duplicates
    pub drop_duplicates: bool,
    /// Mask e-mail addresses and phone numbers
    pub mask_contacts: bool,
}

fn is_given<S: serde::Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bool(path.is_some())
}

impl Default for Options {
    fn default() -> Self {
        Self {
            keep_language: vec!["en".into()],
            limit: Vec::new(),
            block_list: None,
            licence: Vec::new(),
            min_picture_match: None,
            drop_duplicates: true,
            mask_contacts: true,
        }
    }
}

impl Options {
    /// With every limit that is in force.
    pub(crate) fn settings(&self) -> serde_json::Value {
        let rules = limits::DEFAULTS.into_iter().chain([limits::LANGUAGE_CONFIDENCE]);
        let mut settings = json!(self);
        settings["limit"] = rules
            .map(|rule| (rule.0, limits::resolve(rule, &self.limit).map_or(json!("off"), |limit| json!(limit))))
            .collect();
        settings["block_list"] =
            json!(self.block_list.as_ref().and_then(|path| path.file_name()).map(|name| name.display().to_string()));
        settings
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub videos: usize,
    pub kept: usize,
    /// Videos by the first rule that they broke.
    pub removed: BTreeMap<String, usize>,
    /// Cues that did not match their pictures.
    pub unmatched_cues: usize,
    pub masked_emails: usize,
    pub masked_phones: usize,
    #[serde(skip)]
    pub losses: Losses,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "curate: {} of {} kept{}", self.kept, counted(self.videos, "video"), self.losses)?;
        if !self.removed.is_empty() {
            write!(f, "\n  {:<30}{:>9}{:>8}", "rule", "removed", "share")?;
        }
        for (rule, &count) in &self.removed {
            write!(f, "\n  {rule:<30}{count:>9}{:>7.1}%", 100.0 * ratio(count as f64, self.videos as f64))?;
        }
        if self.unmatched_cues > 0 {
            write!(f, "\n  {} dropped for not matching the picture", counted(self.unmatched_cues, "cue"))?;
        }
        write!(f, "\n  masked: {} e-mail, {} phone", self.masked_emails, self.masked_phones)
    }
}

/// Where the removals of a curated file are listed.
pub fn removals_file(out: &Path) -> PathBuf {
    out.with_extension("removed.jsonl")
}

/// Checks the options without reading any caption.
pub(crate) fn check(options: &Options, info: &InfoFiles) -> Result<()> {
    Judge::new(options, info).map(drop)
}

/// Writes what stays of the deduplicated `captions` to `out`, and the rest to [`removals_file`].
/// `lengths` and `info` say how long videos are, and `info` under which licence. `pictures` are
/// needed for [`Options::min_picture_match`].
pub fn curate(
    captions: &Source,
    lengths: &Lengths,
    info: &InfoFiles,
    pictures: Option<&Pictures>,
    out: &Path,
    options: &Options,
) -> Result<(Summary, Written)> {
    let (format, judge) = (Format::of(out)?, Judge::new(options, info)?);
    write::must_differ(captions.path(), out)?;
    if options.min_picture_match.is_some() && pictures.is_none() {
        return Err(Error::Usage(
            "--min-picture-match needs the videos' features; give their folder with --features".into(),
        ));
    }
    let (mut removals, mut summary, mut removed) =
        (NewFile::create(&removals_file(out))?, Summary::default(), HashSet::new());
    let mut remove = |id: &str, rule: &str, value| {
        *summary.removed.entry(rule.to_owned()).or_default() += 1;
        removed.insert(Key::of(id));
        removals.append(format!("{}\n", json!({"id": id, "rule": rule, "value": value})).as_bytes())
    };

    let mut passed = Vec::new();
    let examine = |track: Track| {
        let verdict = judge.verdict(&track, lengths.seconds(&track.id));
        let signature = (verdict.is_none() && options.drop_duplicates).then(|| Signature::of(&track.cues, 1)).flatten();
        (track.id, verdict, signature)
    };
    let losses = captions.for_each(
        "curate",
        |_| true,
        examine,
        |(id, verdict, signature)| match verdict {
            Some((rule, value)) => Ok(remove(&id, rule, value)?),
            None => {
                passed.push((id, signature));
                Ok(())
            }
        },
    )?;
    // A group keeps its first, so those with features go before those without.
    passed.sort_by_cached_key(|(id, _)| lengths.seconds(id).is_none());
    let (ids, signatures): (Vec<String>, Vec<_>) = passed.into_iter().unzip();
    for (at, first) in minhash::groups(&signatures).into_iter().enumerate().filter(|(at, first)| at != first) {
        let bands = signatures[at].zip(signatures[first]).map(|(a, b)| a.shared_bands(&b));
        remove(&ids[at], "near_duplicate", json!({"of": ids[first], "shared_bands": bands}))?;
    }

    let (mut writer, mut unmatched) = (Writer::create(out, format)?, 0);
    let finish = |mut track: Track| {
        // Masking comes first, since the dropped cues are listed.
        let cues = track.cues.iter_mut().filter(|_| options.mask_contacts);
        let masked = cues.map(|cue| mask(&mut cue.text)).fold([0; 2], |a, b| [a[0] + b[0], a[1] + b[1]]);
        // A video without usable features cannot be judged, and `split` accounts for it.
        let rule = pictures.zip(options.min_picture_match).filter(|_| lengths.seconds(&track.id).is_some());
        let mismatches = rule.map(|(pictures, limit)| pictures.remove_mismatches(&mut track, limit));
        Ok((format.encode(&track), track.id, masked, mismatches.transpose()?.unwrap_or_default()))
    };
    let take = |finished: Result<(Vec<u8>, String, [usize; 2], Mismatches)>| {
        let (entry, id, [emails, phones], mismatches) = finished?;
        summary.unmatched_cues += mismatches.cues.len();
        for (cue, cosine) in mismatches.cues {
            let value = (f64::from(cosine) * 1e4).round() / 1e4;
            removals.append(
                format!("{}\n", json!({"id": id, "rule": picture::RULE, "value": value, "cue": cue})).as_bytes(),
            )?;
        }
        if mismatches.took_all {
            unmatched += 1;
            return Ok(removals
                .append(format!("{}\n", json!({"id": id, "rule": picture::RULE, "value": "every cue"})).as_bytes())?);
        }
        summary.kept += 1;
        summary.masked_emails += emails;
        summary.masked_phones += phones;
        writer.append(&entry)
    };
    captions.quiet().for_each("curate", |id| !removed.contains(&Key::of(id)), finish, take)?;
    summary.removed.extend((unmatched > 0).then(|| (picture::RULE.to_owned(), unmatched)));
    let written = vec![(removals_file(out), removals.commit()?), (out.to_owned(), writer.commit()?)];
    Ok((Summary { videos: summary.kept + removed.len() + unmatched, losses, ..summary }, written))
}

/// The videos that were removed on the way to the curated file `out`.
pub(crate) fn removed_videos(out: &Path) -> Result<HashSet<Key>> {
    let path = removals_file(out);
    let lines = BufReader::new(std::fs::File::open(&path).or_cannot("open", &path)?).lines();
    let key = |line: String| {
        let removal: serde_json::Value = serde_json::from_str(&line).ok()?;
        removal["id"].as_str().filter(|_| removal.get("cue").is_none()).map(Key::of)
    };
    Ok(lines.filter_map(|line| line.map(key).transpose()).collect::<Result<_, _>>().or_cannot("read", &path)?)
}

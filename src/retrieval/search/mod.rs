//! Finds the rows that score best against a text, or against another video.

mod best;
mod likeness;
mod scan;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use reelpack_dataset::generation::Generation;
use reelpack_dataset::store::Manifest;
use reelpack_dataset::{Catalogue, Cue, Cursor, IoContext, Key, layout};
use serde::Serialize;

use best::Hit;
use likeness::Likeness;
pub use likeness::Wanted;
use scan::{Haystack, Query, Scanned};

use crate::Result;
use crate::captions::{Source, Track, Tracks};
use crate::models::native;
use crate::progress::{MAX_NAMED, note};
use crate::text;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Moments to list
    pub top: NonZeroUsize,
    /// At most this many of them from one video
    pub per_video: Option<NonZeroUsize>,
    /// Show these captions [default: the dataset's]
    pub captions: Option<PathBuf>,
    pub text: text::Options,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            top: NonZeroUsize::new(10).expect("not zero"),
            per_video: None,
            captions: None,
            text: Default::default(),
        }
    }
}

/// One row.
#[derive(Clone, Debug, Serialize)]
pub struct Moment {
    pub video: String,
    /// When the row starts, in seconds.
    pub time: f64,
    pub score: f32,
    /// The cue that covers most of it.
    pub caption: Option<String>,
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let line = format!(
            "{:8.4}  {:7.1} s  {}  {}",
            self.score,
            self.time,
            self.video,
            self.caption.as_deref().unwrap_or("")
        );
        f.write_str(line.replace(char::is_control, " ").trim_end())
    }
}

pub struct Found {
    /// Best first; among equals, by video and time.
    pub moments: Vec<Moment>,
    /// Files that could not be searched.
    pub bad_files: usize,
}

/// `folder` is the `--out` of a build, a folder of features, or one of shards.
pub fn search(folder: &Path, wanted: &Wanted, options: &Options) -> Result<Found> {
    folder.metadata().or_cannot("open", folder)?;
    Generation::open(folder, |generation| {
        let manifest = Manifest::read(&generation.path(layout::MANIFEST))?;
        let (haystack, likeness) = rayon::join(
            || Haystack::open(folder, generation, manifest.is_some()),
            || wanted.embed(folder, &options.text),
        );
        let haystack = haystack?;
        let mut found = find(&haystack, likeness?, options)?;
        let cues = match &options.captions {
            Some(path) => cues_in_file(&found.moments, path)?,
            None => published_cues(&found.moments, &Catalogue::open(generation, manifest.as_ref(), None)?)?,
        };
        for moment in &mut found.moments {
            let end = moment.time + 1.0 / haystack.rows_per_second;
            moment.caption = cues.get(&Key::of(&moment.video)).and_then(|cues| longest_within(cues, moment.time, end));
        }
        Ok(found)
    })
}

fn find(haystack: &Haystack, Likeness { embedding, model }: Likeness, options: &Options) -> Result<Found> {
    let query = Query { embedding, isa: native::isa()?, model, options };
    let Scanned { hits, mut errors } = haystack.scan(&query)?;
    if hits.is_empty() && !errors.is_empty() {
        return Err(errors.swap_remove(0));
    }
    errors.iter().take(MAX_NAMED).for_each(|error| note(format_args!("left out: {error}")));
    let moment = |Hit { score, video, row }: Hit| Moment {
        video: video.into(),
        time: row as f64 / haystack.rows_per_second,
        score,
        caption: None,
    };
    Ok(Found { moments: hits.into_iter().map(moment).collect(), bad_files: errors.len() })
}

fn published_cues(moments: &[Moment], catalogue: &Catalogue) -> Result<HashMap<Key, Vec<Cue>>> {
    let mut cursor = Cursor::default();
    let ids: HashSet<&str> = moments.iter().map(|moment| &*moment.video).collect();
    ids.into_iter().map(|id| Ok((Key::of(id), catalogue.cues(id, &mut cursor)?))).collect()
}

fn cues_in_file(moments: &[Moment], captions: &Path) -> Result<HashMap<Key, Vec<Cue>>> {
    let wanted: HashSet<Key> = moments.iter().map(|moment| Key::of(&moment.video)).collect();
    let mut found = HashMap::new();
    let take = |Track { id, cues, .. }| {
        found.insert(Key::of(&id), cues);
        Ok(())
    };
    let captions = Source::open(captions, &Default::default())?;
    captions.for_each("captions", |id| wanted.contains(&Key::of(id)), |track| track, take)?;
    Ok(found)
}

/// The text of the first cue that covers most of this time.
fn longest_within(cues: &[Cue], start: f64, end: f64) -> Option<String> {
    let overlap = |cue: &Cue| cue.end.min(end) - cue.start.max(start);
    let longest = cues.iter().filter(|cue| overlap(cue) > 0.0).rev().max_by(|a, b| overlap(a).total_cmp(&overlap(b)));
    longest.map(|cue| cue.text.clone())
}

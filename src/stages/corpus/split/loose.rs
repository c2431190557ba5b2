//! The split as a command of its own, from a folder of features and a caption file.

use std::path::Path;

use reelpack_dataset::generation::Generation;
use reelpack_dataset::id::Naming;
use reelpack_dataset::store::{Record, Records, State, Video};
use reelpack_dataset::{Features, Key, layout};

use super::candidates::{Candidates, Rules, Transcript};
use super::{Options, Summary, decide, exclude, forget_places_if_changed, must_list_any, refuse_pending};
use crate::Result;
use crate::captions::{Source, Track, Tracks};
use crate::corpus::{EarlierLists, Lengths, write_lists};
use crate::extract::Status;

/// Writes `train.lst`, `val.lst` and `left_out.jsonl` into `out`. With `captions`, only videos that
/// have a cue are listed, and near-duplicates stay together.
pub fn split(features: &Path, captions: Option<&Source>, out: &Path, options: &Options) -> Result<Summary> {
    let features = Features::find(features)?;
    if !options.allow_incomplete && features.manifest().is_some() {
        refuse_pending(features.folder(), Status::of(features.folder())?.pending)?;
    }
    let lists = exclude::Lists::read(&options.exclude, Naming::Name)?;
    let mut state = dataset_state(&features)?;
    state.excluded.extend(lists.ids());
    state.excluded.extend(state.removed.into_iter().map(|video| video.id));

    let lengths = Lengths::read(&features)?;
    lengths.name_unusable_files();
    let mut videos = with_features(&lengths, &Records::read(&features)?);
    let mut candidates = Candidates::new(Rules {
        needs_captions: captions.is_some(),
        keep_late_cues: false,
        excluded: &state.excluded,
        rows_per_second: features.rows_per_second(),
    });
    if let Some(captions) = captions {
        let examine = |Track { id, cues, kind, subset, .. }| (id, Transcript::of(&cues, kind, subset));
        candidates.summary.losses = captions.for_each(
            "split",
            |_| true,
            examine,
            |(id, transcript): (String, _)| {
                let at = lengths.place(&id).unwrap_or_else(|| {
                    videos.push(Video::new(&id));
                    videos.len() - 1
                });
                candidates.add(at, &videos[at], transcript);
                Ok(())
            },
        )?;
    }

    let earlier = EarlierLists::read(out)?;
    videos.iter_mut().for_each(|video| video.place = earlier.places.get(&Key::of(&video.id)).copied());
    forget_places_if_changed(&mut videos, earlier.drawn_with, options.drawing);
    let summary = decide(&mut videos, candidates, options.drawing);
    must_list_any(&videos, features.folder())?;
    write_lists(&videos, options.drawing, out)?;
    Ok(Summary { matches: lists.matches(&videos), ..summary })
}

/// What a dataset excludes stays out of any list that is drawn from its features.
fn dataset_state(features: &Features) -> Result<State> {
    let read = |dataset: &Path| Generation::open(dataset, |generation| State::read(&generation.path(layout::STORE)));
    Ok(features.dataset().as_deref().map(read).transpose()?.flatten().unwrap_or_default())
}

/// In the order of the `lengths`.
fn with_features(lengths: &Lengths, records: &Records) -> Vec<Video> {
    let videos = lengths.files.iter().map(|file| {
        let made = records.made(Key::of(&file.id));
        Video {
            former_ids: made.and_then(|made| made.renamed_from.as_deref()).into_iter().map(Into::into).collect(),
            content: made.map(Record::content),
            rows: file.rows.as_ref().map_or(0, |rows| *rows),
            has_bad_features: file.rows.is_err(),
            ..Video::new(&file.id)
        }
    });
    videos.collect()
}

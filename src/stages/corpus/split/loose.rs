//! The split as a command of its own, from a folder of features and a caption file.

use std::path::Path;

use reelpack_dataset::generation::Generation;
use reelpack_dataset::id::Naming;
use reelpack_dataset::store::{Record, Records, State, Store, Video};
use reelpack_dataset::{Features, Key, layout};

use super::candidates::{Candidates, Rules, Transcript};
use super::{Options, Summary, decide, exclude, forget_places_if_changed, must_list_any, refuse_pending};
use crate::captions::{Source, Track, Tracks};
use crate::corpus::{EarlierLists, Lengths, write_lists};
use crate::extract::Status;
use crate::{Error, Result};

/// Writes `train.lst`, `val.lst` and `left_out.jsonl` into `out`. With `captions`, only videos that
/// have a cue are listed, and near-duplicates stay together.
pub fn split(features: &Path, captions: Option<&Source>, out: &Path, options: &Options) -> Result<Summary> {
    let features = Features::find(features)?;
    if !options.allow_incomplete && features.manifest().is_some() {
        refuse_pending(features.folder(), Status::of(features.folder())?.pending)?;
    }
    if let Some(folder) = options.excluded_folders().first() {
        return Err(Error::invalid(folder, "is a folder, which only `reelpack build` can exclude; give a list of ids"));
    }
    let lists = exclude::Lists::read(&options.exclude, Naming::Name)?;
    let Known { mut state, videos: known } = Known::of_dataset(&features)?;
    state.excluded.extend(lists.ids());
    state.excluded.extend(state.removed.into_iter().map(|video| video.id));

    let lengths = Lengths::read(&features)?;
    lengths.name_unusable_files();
    let mut videos = with_features(&lengths, &Records::read(&features)?);
    for Video { id, duplicate_of, bar, .. } in known {
        if let Some(at) = lengths.place(&id) {
            videos[at].duplicate_of = duplicate_of;
            videos[at].bar = bar;
        }
    }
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

/// What a dataset excludes, and the copies that it has found, hold for any list that is drawn from its features.
#[derive(Default)]
struct Known {
    state: State,
    videos: Vec<Video>,
}

impl Known {
    fn of_dataset(features: &Features) -> Result<Self> {
        let Some(dataset) = features.dataset() else { return Ok(Self::default()) };
        Generation::open(&dataset, |generation| {
            let store = generation.path(layout::STORE);
            let Some(state) = State::read(&store)? else { return Ok(Self::default()) };
            Ok(Self { state, videos: Store(&store).read_videos()? })
        })
    }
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

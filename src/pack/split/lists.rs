//! The two lists: those that a folder has, and those that replace them.

use std::collections::HashMap;
use std::path::Path;

use reelpack_dataset::layout::Split;
use reelpack_dataset::{list, remove_if_present, write_file};

use super::{Candidates, Options, Reason, Summary, assign};
use crate::files::Written;
use crate::plan::Key;
use crate::progress::{counted, note};
use crate::{Error, Result};

const SETTINGS_FILE: &str = "split.json";

pub(crate) struct Lists<'a> {
    /// Train, then val.
    pub ids: [Vec<String>; 2],
    pub summary: Summary,
    left_out: Vec<(Reason, String)>,
    options: &'a Options,
}

impl<'a> Lists<'a> {
    pub fn decide(candidates: Candidates, out: &Path, options: &'a Options) -> Result<Self> {
        let (features, mut summary) = (candidates.features, Summary::default());
        let mut videos = candidates.videos(&mut summary)?;
        let earlier = earlier_places(out, options)?;
        videos.iter_mut().for_each(|video| video.earlier = earlier.get(&Key::of(&video.id)).copied());
        let ids = assign::assign(&mut videos, options);
        let mut left_out: Vec<_> = videos.into_iter().filter_map(|video| Some((video.left_out?, video.id))).collect();
        left_out.sort_unstable();
        let by_reason = || left_out.chunk_by(|a, b| a.0 == b.0);
        if ids.iter().all(Vec::is_empty) {
            let examples = by_reason()
                .map(|all| format!("\n  {} {}, such as {:?}", counted(all.len(), "video"), all[0].0, all[0].1));
            let problem = "no video is left for the lists; check the folder, \
                           and that caption ids are the videos' names less the extension";
            return Err(Error::invalid(features, format!("{problem}{}", examples.collect::<String>())));
        }
        summary.left_out = by_reason().map(|all| (all[0].0, all.len())).collect();
        (summary.train, summary.val) = (ids[0].len(), ids[1].len());
        Ok(Self { ids, summary, left_out, options })
    }

    pub fn save(&self, out: &Path) -> Result<Written> {
        let mut written = Vec::new();
        for (split, ids) in Split::BOTH.into_iter().zip(&self.ids) {
            written.push((split.list(out), list::write(&split.list(out), ids)?));
        }
        let lines: String = self
            .left_out
            .iter()
            .map(|(reason, id)| format!("{}\n", serde_json::json!({"id": id, "reason": reason})))
            .collect();
        match out.join("left_out.jsonl") {
            path if lines.is_empty() => remove_if_present(&path)?,
            path => drop(write_file(&path, lines.as_bytes())?),
        }
        reelpack_dataset::json::write(&out.join(SETTINGS_FILE), self.options)?;
        Ok(written)
    }
}

/// Each video's side and place in the lists that `out` has, unless those were drawn otherwise.
fn earlier_places(out: &Path, options: &Options) -> Result<HashMap<Key, (Split, usize)>> {
    let mut places = HashMap::new();
    let earlier: Option<Options> = reelpack_dataset::json::read(&out.join(SETTINGS_FILE))?;
    if earlier
        .is_some_and(|earlier| (earlier.val_fraction, earlier.split_seed) != (options.val_fraction, options.split_seed))
    {
        note("note: the validation share or seed has changed, so every video is assigned anew");
        return Ok(places);
    }
    for split in Split::BOTH {
        match list::read(&split.list(out)) {
            Err(error) if error.is_not_found() => {}
            ids => places.extend(ids?.iter().enumerate().map(|(place, id)| (Key::of(id), (split, place)))),
        }
    }
    Ok(places)
}

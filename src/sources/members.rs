//! Keys that repeat across shards are different videos, even if the shards come in different runs.
//!
//! A scan tells apart those that it finds together. Here a member keeps the id that a feature folder has for it, and a
//! new one whose id is taken gets a longer one.

use std::collections::HashSet;
use std::path::Path;

use rayon::prelude::*;
use reelpack_dataset::store::{Record, Records};
use reelpack_dataset::{Key, Stamp, Xxh3};

use super::{Plan, VideoFile};
use crate::storage::{self, has_archive_name};

/// A video that has another id than this run's files give it.
#[derive(Hash)]
pub struct Alias {
    pub name: Box<str>,
    pub id: Box<str>,
}

/// An id that a member could have, best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    /// The rows under this id were made from it.
    Own(String),
    /// They were made from the same video in another place.
    Moved(String),
    New,
}

impl Plan {
    pub(crate) fn fit_members_to(&mut self, records: &Records) {
        if records.iter().next().is_none() {
            return;
        }
        let members = self.videos.par_iter().enumerate().filter(|(_, video)| video.found.is_in_archive());
        let unsettled =
            members.filter(|(_, video)| !records.made(video.key()).is_some_and(|made| lay_there(made, video)));
        let mut claims: Vec<(Claim, usize)> = unsettled.map(|(at, video)| (claim(video, records), at)).collect();
        claims.par_sort_unstable();

        let mut taken = HashSet::new();
        let mut changes = Vec::new();
        for (claim, at) in claims {
            let video = &self.videos[at];
            let is_open = |id: &String| {
                let is_another_files =
                    id != video.id() && (self.video(id).is_some() || self.rejected_file(id).is_some());
                !is_another_files && !taken.contains(&Key::of(id))
            };
            let held = match claim {
                Claim::Own(id) | Claim::Moved(id) => Some(id).filter(is_open),
                Claim::New => None,
            };
            let mut longer = video.found.possible_ids().skip_while(|id| id != video.id());
            let free = || longer.find(|id| records.made(Key::of(id)).is_none() && is_open(id));
            if let Some(id) = held.or_else(free).filter(|id| id != video.id()) {
                taken.insert(Key::of(&id));
                changes.push((at, Alias { name: video.id().into(), id: id.into() }));
            }
        }
        changes.sort_unstable_by_key(|(at, _)| *at);
        for (at, alias) in changes {
            self.videos[at].respell(&alias.id);
            self.aliases.push(alias);
        }
        if !self.aliases.is_empty() {
            self.videos.par_sort_by(|a, b| a.normalized_id().cmp(&b.normalized_id()));
        }
    }
}

fn claim(video: &VideoFile, records: &Records) -> Claim {
    let made = |id: String| Some((records.made(Key::of(&id))?, id));
    let holders: Vec<(&Record, String)> = video.found.possible_ids().filter_map(made).collect();
    let first = |fits: fn(&Record, &VideoFile) -> bool| {
        holders.iter().find(|(made, _)| fits(made, video)).map(|(_, id)| id.clone())
    };
    first(lay_there).map(Claim::Own).or_else(|| first(has_moved).map(Claim::Moved)).unwrap_or(Claim::New)
}

/// In any container.
fn lay_there(made: &Record, video: &VideoFile) -> bool {
    made.path().and_then(Path::parent) == Some(video.found.folder())
}

/// A copy in another shard that is still there is another sample, with its own text.
fn has_moved(made: &Record, video: &VideoFile) -> bool {
    let path = video.path();
    let Some(stamp) = Stamp::of(&path).ok().filter(|stamp| stamp.bytes == made.bytes) else { return false };
    let shard = |path: &Path| Some(path.ancestors().find(|path| has_archive_name(path))?.file_stem()?.to_owned());
    let is_in_another_shard = |theirs: &Path| shard(theirs).is_some_and(|theirs| Some(theirs) != shard(&path));
    if made.path().is_some_and(|theirs| is_in_another_shard(theirs) && !storage::is_gone(theirs)) {
        return false;
    }
    stamp == made.stamp() || made.xxh3.is_none_or(|theirs| Xxh3::of_file(&path).is_ok_and(|ours| ours == theirs))
}

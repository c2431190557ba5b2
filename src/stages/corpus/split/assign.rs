//! Gives each video its side, so that none moves without need and no duplicates are on both.

use std::collections::HashMap;

use reelpack_dataset::layout::{Sides, Split};
use reelpack_dataset::store::{Place, Reason};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Wish;
use crate::corpus::Drawing;

pub struct Candidate<'a> {
    pub id: &'a str,
    /// Shared by copies, and by videos whose text is nearly the same.
    pub group: usize,
    /// Shared by copies, of the file or of its pictures.
    pub original: usize,
    pub wish: Option<Wish>,
    /// In the lists that exist.
    pub earlier: Option<Place>,
    pub left_out: Option<Reason>,
}

/// Where the videos of a group are already. Those that are left out count too.
#[derive(Clone, Copy, Default)]
struct Ties {
    train: bool,
    val: bool,
    test: bool,
    benchmark: bool,
}

/// A video in a list. They sort as they stand there: those that were listed before, then the others by id.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Listed<'a> {
    earlier_index: usize,
    id: &'a str,
    candidate: usize,
}

impl Candidate<'_> {
    /// The side that it has been given or has had.
    fn side(&self) -> Option<Split> {
        match self.wish {
            Some(Wish::Listed(split)) => Some(split),
            Some(Wish::Test) => None,
            None => self.earlier.map(|place| place.split),
        }
    }
}

/// Returns each list as places among the `videos`, and marks the videos that would leak.
pub fn assign(videos: &mut [Candidate], drawing: Drawing) -> Sides<Vec<usize>> {
    take_copies_of_held_out_from_train(videos);
    let groups = ties(videos);
    let mut lists = Sides::<Vec<Listed>>::default();
    let mut new_groups = HashMap::<usize, Vec<Listed>>::new();
    for (candidate, video) in videos.iter_mut().enumerate().filter(|(_, video)| video.left_out.is_none()) {
        let ties = groups[video.group];
        let earlier = video.earlier.filter(|place| Some(place.split) == video.side());
        let listed = Listed { earlier_index: earlier.map_or(usize::MAX, |place| place.index), id: video.id, candidate };
        if ties.benchmark {
            video.left_out = Some(Reason::DuplicateOfExcluded);
        } else if let Some(split) = video.side() {
            lists[split].push(listed);
        } else if ties.train && ties.val {
            video.left_out = Some(Reason::BridgesSplits);
        } else if ties.val {
            lists.val.push(listed);
        } else if ties.test {
            video.left_out = Some(Reason::CopyOfHeldOut);
        } else if ties.train {
            lists.train.push(listed);
        } else {
            new_groups.entry(video.group).or_default().push(listed);
        }
    }
    draw(new_groups.into_values().collect(), &mut lists, drawing);
    Sides::from_fn(|split| {
        lists[split].sort_unstable();
        lists[split].iter().map(|listed| listed.candidate).collect()
    })
}

/// Not even the metadata can put one video on both sides.
fn take_copies_of_held_out_from_train(videos: &mut [Candidate]) {
    let mut is_held_out = vec![false; videos.len()];
    for video in videos.iter() {
        is_held_out[video.original] |= video.side() == Some(Split::Val) || video.wish == Some(Wish::Test);
    }
    for video in videos.iter_mut().filter(|video| is_held_out[video.original] && video.side() == Some(Split::Train)) {
        video.earlier = None;
        if video.wish.take().is_some() {
            video.left_out.get_or_insert(Reason::CopyOfHeldOut);
        }
    }
}

fn ties(videos: &[Candidate]) -> Vec<Ties> {
    let mut groups = vec![Ties::default(); videos.len()];
    for video in videos {
        let ties = &mut groups[video.group];
        ties.train |= video.side() == Some(Split::Train);
        ties.val |= video.side() == Some(Split::Val);
        ties.test |= video.wish == Some(Wish::Test);
        ties.benchmark |= matches!(video.left_out, Some(Reason::Excluded | Reason::DuplicateOfExcluded));
    }
    groups
}

/// A seeded hash of each group's least id decides.
fn draw<'a>(mut groups: Vec<Vec<Listed<'a>>>, lists: &mut Sides<Vec<Listed<'a>>>, drawing: Drawing) {
    let Drawing { val_fraction, split_seed } = drawing;
    let least_id = |group: &[Listed<'a>]| group.iter().map(|listed| listed.id).min().expect("a group has a video");
    let lot = |group: &[Listed<'a>]| xxh3_64_with_seed(least_id(group).as_bytes(), split_seed);
    groups.sort_by_cached_key(|group| (lot(group), least_id(group)));
    let mut to_val = groups.partition_point(|group| (lot(group) as f64) < val_fraction * 2_f64.powi(64));
    if val_fraction > 0.0 && val_fraction < 1.0 {
        // Each side gets at least one, and train the first.
        let needed = Sides::from_fn(|split| usize::from(lists[split].is_empty()));
        to_val = to_val.max(needed.val).min(groups.len().saturating_sub(needed.train));
    }
    lists.train.extend(groups.split_off(to_val).into_iter().flatten());
    lists.val.extend(groups.into_iter().flatten());
}

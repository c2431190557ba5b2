//! Gives each video its side, so that none ever moves and no near-duplicates are on both.

use std::collections::HashMap;

use reelpack_dataset::layout::Split;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Options, Reason};

pub struct Video {
    pub id: String,
    /// Shared by near-duplicates.
    pub group: usize,
    /// Its side and place in the lists that exist.
    pub earlier: Option<(Split, usize)>,
    pub left_out: Option<Reason>,
}

/// Returns the train and val lists, and marks the videos that would leak. Videos that are left out
/// still tie their groups together.
pub fn assign(videos: &mut [Video], options: &Options) -> [Vec<String>; 2] {
    // For each group: whether it has a video in train, in val, and in a benchmark.
    let mut ties = vec![[false; 3]; videos.len()];
    for video in videos.iter() {
        video.earlier.into_iter().for_each(|(side, _)| ties[video.group][side as usize] = true);
        ties[video.group][2] |= video.left_out == Some(Reason::Excluded);
    }
    let (mut lists, mut new_groups) = ([Vec::new(), Vec::new()], HashMap::<usize, Vec<&str>>::new());
    for video in videos.iter_mut().filter(|video| video.left_out.is_none()) {
        match (video.earlier, ties[video.group]) {
            (_, [.., true]) => video.left_out = Some(Reason::DuplicateOfExcluded),
            (Some((side, place)), _) => lists[side as usize].push((place, &*video.id)),
            (None, [true, true, _]) => video.left_out = Some(Reason::BridgesSplits),
            (None, [false, false, _]) => new_groups.entry(video.group).or_default().push(&video.id),
            (None, [_, in_val, _]) => lists[usize::from(in_val)].push((usize::MAX, &video.id)),
        }
    }

    let draw =
        |ids: &[&str]| xxh3_64_with_seed(ids.iter().min().expect("a group has a video").as_bytes(), options.split_seed);
    let mut new_groups: Vec<(u64, Vec<&str>)> = new_groups.into_values().map(|ids| (draw(&ids), ids)).collect();
    new_groups.sort_unstable();
    let mut to_val = new_groups.partition_point(|(draw, _)| (*draw as f64) < options.val_fraction * 2_f64.powi(64));
    if options.val_fraction > 0.0 && options.val_fraction < 1.0 {
        // Each side gets at least one, and train the first.
        let [for_train, for_val] = lists.each_ref().map(|list| usize::from(list.is_empty()));
        to_val = to_val.max(for_val).min(new_groups.len().saturating_sub(for_train));
    }
    for (number, (_, ids)) in new_groups.into_iter().enumerate() {
        lists[usize::from(number < to_val)].extend(ids.into_iter().map(|id| (usize::MAX, id)));
    }
    lists.map(|mut list| {
        list.sort_unstable();
        list.into_iter().map(|(_, id)| id.to_owned()).collect()
    })
}

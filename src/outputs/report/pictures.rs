//! What the analysis of the pictures found, and the videos by which a person can judge its thresholds.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rayon::prelude::*;
use reelpack_dataset::Key;
use reelpack_dataset::generation::Generation;
use reelpack_dataset::layout::{SHOTS_TABLE, VIDEOS_TABLE};
use reelpack_dataset::store::{Reason, Records};
use reelpack_dataset::tables::{ShotCursor, ShotTable, for_each_video};
use serde::Deserialize;

use super::histogram::Histogram;
use super::samples::Sample;
use crate::media::Thumbnail;
use crate::{Result, worker};

/// Videos in a row of the page.
const ROW: usize = 6;
const MAX_GROUPS: usize = 6;
/// After the worst two, a row has the worst at or under each of these shares, so that it spans any threshold.
const STEPS: [f64; ROW - 2] = [0.95, 0.8, 0.5, 0.25];

pub struct Pictures {
    pub shot_lengths: Histogram,
    pub motion: Histogram,
    /// In per cent.
    pub still_shares: Histogram,
    pub black_shares: Histogram,
    pub stillest: Vec<Exhibit>,
    pub darkest: Vec<Exhibit>,
    /// The largest.
    pub groups: Vec<Group>,
    pub all_groups: usize,
}

pub struct Group {
    /// The one to keep, and then some of its copies.
    pub shown: Vec<Exhibit>,
    pub videos: usize,
}

pub struct Exhibit {
    pub row: Row,
    pub thumbnail: Option<Thumbnail>,
}

/// What is needed of a row of `videos.parquet`.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Row {
    pub id: String,
    pub duration: f64,
    pub width: u32,
    pub height: u32,
    pub black_share: f64,
    pub still_share: f64,
    motion: Option<f64>,
    duplicate_of: Option<String>,
    left_out: Option<Reason>,
}

impl Pictures {
    /// Also gives the `samples` their shots. `None` for a folder without the tables.
    pub fn gather(generation: &Generation, samples: &mut [Sample]) -> Result<Option<Self>> {
        let Some(shots) = ShotTable::open(&generation.path(SHOTS_TABLE))? else { return Ok(None) };
        let mut shot_lengths = Histogram::new(0.1);
        shots.for_each(|shot| shot_lengths.add(shot.end - shot.start))?;
        for sample in samples {
            sample.shots = shots.get(&sample.id, &mut ShotCursor::default())?;
        }

        let columns =
            ["id", "duration", "width", "height", "black_share", "still_share", "motion", "duplicate_of", "left_out"];
        let mut rows: Vec<Row> = Vec::new();
        for_each_video(&generation.path(VIDEOS_TABLE), &columns, |row| {
            rows.extend(serde_json::from_value(row.into()).ok())
        })?;
        // What was removed must not come back on the page in a copy.
        rows.retain(|row| row.motion.is_some() && row.left_out != Some(Reason::CopyOfRemoved));
        let histogram = |step: f64, value: fn(&Row) -> f64| {
            let mut histogram = Histogram::new(step);
            rows.iter().for_each(|row| histogram.add(100.0 * value(row)));
            histogram
        };
        let mut groups = groups(&rows);
        let all_groups = groups.len();
        groups.truncate(MAX_GROUPS);
        let group = |rows: &Vec<&Row>| Group { shown: exhibits(rows.iter().copied().take(ROW)), videos: rows.len() };
        Ok(Some(Self {
            shot_lengths,
            motion: histogram(0.1, |row| row.motion.unwrap_or(0.0)),
            // A whole video belongs to the last bar, and not to one beyond it.
            still_shares: histogram(0.1, |row| row.still_share.min(0.9999)),
            black_shares: histogram(0.1, |row| row.black_share.min(0.9999)),
            // Black is still too, and has a row of its own.
            stillest: worst(&rows, |row| if row.black_share > 0.5 { 0.0 } else { row.still_share }),
            darkest: worst(&rows, |row| row.black_share),
            groups: groups.iter().map(group).collect(),
            all_groups,
        }))
    }

    pub fn add_thumbnails(&mut self, records: &Records) {
        let of_groups = self.groups.iter_mut().flat_map(|group| &mut group.shown);
        let exhibits: Vec<_> = self.stillest.iter_mut().chain(&mut self.darkest).chain(of_groups).collect();
        exhibits.into_par_iter().for_each(|Exhibit { row, thumbnail }| {
            let path = records.made(Key::of(&row.id)).and_then(|made| made.video_at_hand());
            // The second of three is from near the middle.
            let three = path.and_then(|path| worker::thumbnails::make(path, row.duration, 3).ok());
            *thumbnail = three.and_then(|three| three.into_iter().take(2).next_back());
        });
    }
}

fn exhibits<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Vec<Exhibit> {
    rows.into_iter().map(|row| Exhibit { row: row.clone(), thumbnail: None }).collect()
}

fn worst(rows: &[Row], share: fn(&Row) -> f64) -> Vec<Exhibit> {
    let mut rows: Vec<&Row> = rows.iter().filter(|row| share(row) > 0.0).collect();
    rows.sort_by(|a, b| share(b).total_cmp(&share(a)));
    let mut chosen = Vec::new();
    let mut next = 0;
    for step in [1.0, 1.0].into_iter().chain(STEPS) {
        // Few are all shown.
        let last_possible = rows.len().saturating_sub(ROW - chosen.len());
        let at = rows.partition_point(|row| share(row) > step).min(last_possible).max(next);
        chosen.extend(rows.get(at).copied());
        next = at + 1;
    }
    exhibits(chosen)
}

/// The largest first, and in each the one to keep first.
fn groups(rows: &[Row]) -> Vec<Vec<&Row>> {
    let mut groups = BTreeMap::<&str, Vec<&Row>>::new();
    for row in rows {
        row.duplicate_of.iter().for_each(|original| groups.entry(original).or_default().push(row));
    }
    for row in rows {
        groups.get_mut(&*row.id).into_iter().for_each(|group| group.insert(0, row));
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| Reverse(group.len()));
    groups
}

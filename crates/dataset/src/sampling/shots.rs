//! The rows that lie inside each shot, for samples that must not span a cut.

use std::ops::Range;

use crate::tables::Shot;
use crate::{Cursor, Dataset, Error, Result};

/// In rows. A shot that begins with a row may be a rounding error off it.
const SLACK: f64 = 1e-3;

/// For each video, a run of rows for each shot that has a whole row.
pub(super) struct ShotRows {
    runs: Vec<Range<u32>>,
    /// Where each video's runs begin, and their number.
    starts: Vec<usize>,
}

impl ShotRows {
    pub fn new(dataset: &Dataset) -> Result<Self> {
        let mut rows = Self { runs: Vec::new(), starts: vec![0] };
        let mut cursor = Cursor::default();
        let rate = dataset.rows_per_second();
        let row_length = dataset.seconds_in_a_row() * rate;
        for (index, video) in dataset.videos().enumerate() {
            let shots = dataset.shots(index, &mut cursor)?;
            let Some(last) = shots.last() else {
                let remedy = "run `reelpack build --analyze` with its file at hand";
                return Err(Error::invalid(dataset.folder(), format!("has no shots of {:?}; {remedy}", video.id)));
            };
            let run = |shot: &Shot| {
                let whole = (shot.end * rate - row_length + 1.0 + SLACK) as usize;
                let end = if shot == last { video.features.len } else { whole.min(video.features.len) };
                (shot.start * rate - SLACK).ceil() as u32..end as u32
            };
            rows.runs.extend(shots.iter().map(run).filter(|run| !run.is_empty()));
            rows.starts.push(rows.runs.len());
        }
        Ok(rows)
    }

    /// The run of this video that has the most of these rows, if any has one.
    pub fn holding(&self, video: usize, rows: &Range<usize>) -> Option<Range<usize>> {
        let runs = &self.runs[self.starts[video]..self.starts[video + 1]];
        let first = runs.partition_point(|run| run.end as usize <= rows.start);
        let runs = runs[first..].iter().map(|run| run.start as usize..run.end as usize);
        runs.take_while(|run| run.start < rows.end).max_by_key(|run| common(run, rows).len())
    }
}

pub(super) fn common(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}

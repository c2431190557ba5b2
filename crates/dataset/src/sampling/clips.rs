//! Aligned samples of clip and text, as MMPT and VideoCLIP train on.

use std::ops::Range;
use std::sync::Arc;

use super::shots::{ShotRows, common};
use super::{Clip, ClipOptions, Draw, Random, SpecialIds};
use crate::time::rows_touched;
use crate::{Dataset, Error, Result, Video};

/// A run of cues stops growing at this length.
const MAX_TEXT_SECONDS: f32 = 256.0;
/// The least that an overlapped sample aims for.
const MIN_TOKENS: usize = 8;
const MIN_ROWS: usize = 3;

/// A dataset's videos as the items of a source.
pub struct Clips {
    dataset: Arc<Dataset>,
    overlapped: bool,
    /// Set if samples keep inside one shot.
    shots: Option<ShotRows>,
    special: SpecialIds,
    shape: [usize; 3],
}

/// The cue that a sample grows from, and the cues and rows that it may have.
struct Bounds {
    first: usize,
    cues: Range<usize>,
    rows: Range<usize>,
}

impl Clips {
    pub fn new(dataset: Arc<Dataset>, options: ClipOptions) -> Result<Self> {
        dataset.tokenizer()?;
        let special = options.special_ids.map_or_else(|| SpecialIds::of(&dataset), Ok)?;
        let refuse = |problem: String| Err(Error::invalid(dataset.folder(), problem));
        if let Some(video) = dataset.videos().find(|video| video.times.is_empty() || video.features.len == 0) {
            return refuse(format!(
                "the video {:?} has no cue or no row; make the lists with `reelpack split --captions`",
                video.id
            ));
        }
        let shape = options.shape(dataset.float_width()?)?;
        let shots = options.within_shot.then(|| ShotRows::new(&dataset)).transpose()?;
        Ok(Self { shape, dataset, overlapped: options.overlapped, shots, special })
    }

    pub fn dataset(&self) -> &Dataset {
        &self.dataset
    }

    /// Rows, values in a row, and ids of a sample.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// The cues and rows of a sample.
    pub fn choose(&self, draw: Draw) -> (Range<usize>, Range<usize>) {
        let (video, mut random, [max_rows, _, ids]) = (self.dataset.video(draw.item), Random(draw.noise), self.shape());
        let target = if self.overlapped { random.between(MIN_TOKENS.min(ids), ids) } else { ids - 3 };
        let Bounds { first, cues: allowed_cues, rows: allowed_rows } =
            self.bounds(draw.item, video, random.between(0, video.times.len() - 1));
        let (mut cues, mut tokens) = (first..first + 1, video.cue(first).len());
        let span = |cues: &Range<usize>| [video.times[cues.start][0], video.times[cues.end - 1][1]];
        while tokens < target && span(&cues)[1] - span(&cues)[0] < MAX_TEXT_SECONDS {
            let Some(added) = grow(&mut cues, &allowed_cues, &mut random) else { break };
            tokens += video.cue(added).len();
        }

        let Range { start, end } = rows_touched(span(&cues).map(f64::from), self.dataset.rows_per_second());
        let last_row = allowed_rows.end - 1;
        if !self.overlapped {
            // A cue of no length, or past the end, still gets a row: a loss over none would be NaN.
            let start = start.clamp(allowed_rows.start, last_row);
            return (cues, start..end.clamp(start + 1, (last_row + 1).min(start + max_rows)));
        }
        let centre = random.between(start.min(u32::MAX as usize), end.max(start).min(u32::MAX as usize));
        let centre = centre.clamp(allowed_rows.start, last_row);
        let (mut rows, len) = (centre..centre + 1, random.between(MIN_ROWS.min(max_rows), max_rows));
        while rows.len() < len && grow(&mut rows, &allowed_rows, &mut random).is_some() {}
        (cues, rows)
    }

    /// Within shots, a cue belongs to the one that has the most of its rows. One that has no row wholly inside a shot
    /// gives way to the next that has. If there is none, the sample is one row.
    fn bounds(&self, index: usize, video: Video, drawn: usize) -> Bounds {
        let count = video.times.len();
        let Some(shots) = &self.shots else {
            return Bounds { first: drawn, cues: 0..count, rows: 0..video.features.len };
        };
        let rows_of = |cue: usize| {
            let rows = rows_touched(video.times[cue].map(f64::from), self.dataset.rows_per_second());
            let start = rows.start.min(video.features.len - 1);
            common(&(start..rows.end.max(start + 1)), &(0..video.features.len))
        };
        let shot_of = |cue: usize| shots.holding(index, &rows_of(cue));
        let Some((first, rows)) = (drawn..count).chain(0..drawn).find_map(|cue| Some((cue, shot_of(cue)?))) else {
            let row = rows_of(drawn).start;
            return Bounds { first: drawn, cues: drawn..drawn + 1, rows: row..row + 1 };
        };
        let belongs = |cue: &usize| shot_of(*cue).as_ref() == Some(&rows);
        // No sample has more cues than ids, unless they are empty.
        let [_, _, reach] = self.shape;
        let before = (0..first).rev().take(reach).take_while(belongs).count();
        let after = (first + 1..count).take(reach).take_while(belongs).count();
        Bounds { first, cues: first - before..first + 1 + after, rows }
    }

    /// # Panics
    /// If the buffers do not have the lengths of [`Self::shape`].
    pub fn fill(&self, draw: Draw, mut clip: Clip) {
        let (video, (cues, rows)) = (self.dataset.video(draw.item), self.choose(draw));
        let features = video.features.slice(rows);
        features.row_type.dtype.widen(features.bytes, clip.rows(features.len));
        clip.set_text(cues.flat_map(|index| video.cue(index)).copied(), self.special);
    }
}

/// Adds one to a random end of a run within its `bounds`, and returns it; `None` if the run is whole.
fn grow(run: &mut Range<usize>, bounds: &Range<usize>, random: &mut Random) -> Option<usize> {
    if run.end < bounds.end && (run.start == bounds.start || random.between(0, 1) == 1) {
        run.end += 1;
        Some(run.end - 1)
    } else {
        run.start = run.start.checked_sub(1).filter(|start| bounds.contains(start))?;
        Some(run.start)
    }
}

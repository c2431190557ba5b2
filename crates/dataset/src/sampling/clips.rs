//! Aligned samples of clip and text, as MMPT and VideoCLIP train on.

use std::ops::Range;
use std::sync::Arc;

use super::{Clip, ClipOptions, Draw, Random, SpecialIds};
use crate::time::rows_touched;
use crate::{Dataset, Error, Result};

/// A run of cues stops growing at this length.
const MAX_TEXT_SECONDS: f32 = 256.0;
/// The least that an overlapped sample aims for.
const MIN_TOKENS: usize = 8;
const MIN_ROWS: usize = 3;

/// A dataset's videos as the items of a source.
pub struct Clips {
    dataset: Arc<Dataset>,
    overlapped: bool,
    special: SpecialIds,
    shape: [usize; 3],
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
        Ok(Self { shape: options.shape(dataset.float_width()?)?, dataset, overlapped: options.overlapped, special })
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
        let first = random.between(0, video.times.len() - 1);
        let (mut cues, mut tokens) = (first..first + 1, video.cue(first).len());
        let span = |cues: &Range<usize>| [video.times[cues.start][0], video.times[cues.end - 1][1]];
        while tokens < target && span(&cues)[1] - span(&cues)[0] < MAX_TEXT_SECONDS {
            let Some(added) = grow(&mut cues, video.times.len(), &mut random) else { break };
            tokens += video.cue(added).len();
        }

        let Range { start, end } = rows_touched(span(&cues).map(f64::from), self.dataset.rows_per_second());
        let last_row = video.features.len - 1;
        if !self.overlapped {
            // A cue of no length, or past the end, still gets a row: a loss over none would be NaN.
            let start = start.min(last_row);
            return (cues, start..end.clamp(start + 1, (last_row + 1).min(start + max_rows)));
        }
        let centre = random.between(start.min(u32::MAX as usize), end.max(start).min(u32::MAX as usize)).min(last_row);
        let (mut rows, len) = (centre..centre + 1, random.between(MIN_ROWS.min(max_rows), max_rows));
        while rows.len() < len && grow(&mut rows, last_row + 1, &mut random).is_some() {}
        (cues, rows)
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

/// Adds one to a random end of a run within `0..len`, and returns it; `None` if the run is whole.
fn grow(run: &mut Range<usize>, len: usize, random: &mut Random) -> Option<usize> {
    if run.end < len && (run.start == 0 || random.between(0, 1) == 1) {
        run.end += 1;
        Some(run.end - 1)
    } else {
        run.start = run.start.checked_sub(1)?;
        Some(run.start)
    }
}

//! Aligned samples of clip and text, as MMPT and VideoCLIP train on.

use std::ops::Range;
use std::sync::Arc;

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::{Draw, Random, SpecialIds};
use crate::npy::Dtype;
use crate::{Dataset, Error, Result, Video};

/// A run of cues stops growing at this length.
const MAX_TEXT_SECONDS: f32 = 256.0;
/// The least that an overlapped sample aims for.
const MIN_TOKENS: usize = 8;
const MIN_ROWS: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct ClipOptions {
    /// VideoCLIP's sample, whose rows lie around a random moment of the text, in place of MMPT's aligned one.
    pub overlapped: bool,
    pub max_video_len: usize,
    /// Rows and tokens together.
    pub max_len: usize,
    /// `None` takes those of the shards' tokenizer, if it is known.
    pub special_ids: Option<SpecialIds>,
}

impl Default for ClipOptions {
    fn default() -> Self {
        Self { overlapped: false, max_video_len: 32, max_len: 96, special_ids: None }
    }
}

/// Where one sample is written.
pub struct Clip<'a> {
    /// `max_video_len` rows of features, padded with zeros.
    pub vfeats: &'a mut [f32],
    pub vmasks: &'a mut [bool],
    /// CLS, SEP, the text, SEP and padding: `max_len - max_video_len` ids.
    pub caps: &'a mut [i64],
    pub cmasks: &'a mut [bool],
}

/// A dataset's videos as the items of a source.
pub struct Clips {
    dataset: Arc<Dataset>,
    options: ClipOptions,
    special: SpecialIds,
    width: usize,
}

impl Clips {
    pub fn new(dataset: Arc<Dataset>, options: ClipOptions) -> Result<Self> {
        dataset.tokenizer()?;
        if options.max_video_len == 0
            || options.max_len < options.max_video_len.saturating_add(4)
            || options.max_len > 1 << 20
        {
            return Err(Error::Argument(
                "max_video_len must be positive, and max_len at least 4 more, up to 2^20".into(),
            ));
        }
        let special = options.special_ids.map_or_else(|| SpecialIds::of(&dataset), Ok)?;
        let refuse = |problem: String| Err(Error::invalid(dataset.folder(), problem));
        if let Some(video) = dataset.videos().find(|video| video.times.is_empty() || video.features.len == 0) {
            return refuse(format!(
                "the video {:?} has no cue or no row; make the lists with `reelpack split --captions`",
                video.id
            ));
        }
        let width = match dataset.videos().next().map(|video| video.features.row_type) {
            Some(row_type) if matches!(row_type.dtype, Dtype::F16 | Dtype::F32) => row_type.shape.iter().product(),
            Some(row_type) => return refuse(format!("its features are {row_type}, and samples need floats")),
            None => 0,
        };
        Ok(Self { dataset, options, special, width })
    }

    pub fn dataset(&self) -> &Dataset {
        &self.dataset
    }

    /// Rows, values in a row, and ids of a sample.
    pub fn shape(&self) -> [usize; 3] {
        [self.options.max_video_len, self.width, self.options.max_len - self.options.max_video_len]
    }

    /// The cues and rows of a sample.
    pub fn choose(&self, draw: Draw) -> (Range<usize>, Range<usize>) {
        let (video, mut random, [max_rows, _, ids]) = (self.dataset.video(draw.item), Random(draw.noise), self.shape());
        let target = if self.options.overlapped { random.between(MIN_TOKENS.min(ids), ids) } else { ids - 3 };
        let first = random.between(0, video.times.len() - 1);
        let (mut cues, mut tokens) = (first..first + 1, video.cue(first).len());
        let span = |cues: &Range<usize>| [video.times[cues.start][0], video.times[cues.end - 1][1]];
        while tokens < target && span(&cues)[1] - span(&cues)[0] < MAX_TEXT_SECONDS {
            let Some(added) = grow(&mut cues, video.times.len(), &mut random) else { break };
            tokens += video.cue(added).len();
        }

        let ([start, end], last_row) =
            (span(&cues).map(|time| f64::from(time) * self.dataset.rows_per_second()), video.features.len - 1);
        let (start, end) = (start.floor() as usize, end.ceil() as usize);
        if !self.options.overlapped {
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
    pub fn fill(&self, draw: Draw, clip: Clip) {
        let (video, (cues, rows)) = (self.dataset.video(draw.item), self.choose(draw));
        let (features, (values, padding)) =
            (video.features.slice(rows.clone()), clip.vfeats.split_at_mut(rows.len() * self.width));
        match features.row_type.dtype {
            Dtype::F16 => features.as_slice::<f16>().convert_to_f32_slice(values),
            _ => values.copy_from_slice(features.as_slice()),
        }
        padding.fill(0.0);
        mark(clip.vmasks, rows.len());

        let SpecialIds { cls, sep, pad } = self.special;
        let text = Video { tokens: &video.tokens[cues], ..video }.text().take(clip.caps.len() - 3);
        clip.caps.fill(pad.into());
        let written = clip
            .caps
            .iter_mut()
            .zip([cls, sep].into_iter().chain(text).chain([sep]))
            .map(|(slot, id)| *slot = id.into());
        mark(clip.cmasks, written.count());
    }
}

fn mark(mask: &mut [bool], count: usize) {
    mask[..count].fill(true);
    mask[count..].fill(false);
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

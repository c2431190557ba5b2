//! The four arrays of a sample of clip and text, as MMPT has them.

use super::SpecialIds;
use crate::{Error, Result, tokenizer};

#[derive(Clone, Copy, Debug)]
pub struct ClipOptions {
    /// VideoCLIP's sample, whose rows lie around a random moment of the text, in place of MMPT's aligned one.
    pub overlapped: bool,
    /// Whether all rows of a sample must lie inside one shot. Downstream sets have no shots.
    pub within_shot: bool,
    pub max_video_len: usize,
    /// Rows and tokens together.
    pub max_len: usize,
    /// `None` takes those of the shards' tokenizer, if it is known.
    pub special_ids: Option<SpecialIds>,
}

impl Default for ClipOptions {
    fn default() -> Self {
        Self { overlapped: false, within_shot: false, max_video_len: 32, max_len: 96, special_ids: None }
    }
}

impl ClipOptions {
    /// Rows, values in a row, and ids of a sample.
    pub(super) fn shape(&self, width: usize) -> Result<[usize; 3]> {
        if self.max_video_len == 0 || self.max_len < self.max_video_len.saturating_add(4) || self.max_len > 1 << 20 {
            return Err(Error::Argument(
                "max_video_len must be positive, and max_len at least 4 more, up to 2^20".into(),
            ));
        }
        Ok([self.max_video_len, width, self.max_len - self.max_video_len])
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

impl Clip<'_> {
    /// Pads all but the first `rows`, and returns those for the caller to fill.
    pub(super) fn rows(&mut self, rows: usize) -> &mut [f32] {
        let (values, padding) = self.vfeats.split_at_mut(rows * (self.vfeats.len() / self.vmasks.len()));
        padding.fill(0.0);
        mark(self.vmasks, rows);
        values
    }

    pub(super) fn tokenize(self, text: &str, tokenizer: &tokenizer::Plain, special: SpecialIds) -> Result<()> {
        let mut tokens = Vec::new();
        tokenizer.append(text, &mut tokens)?;
        self.set_text(tokens.into_iter().map(|token| u32::from(token) as i32), special);
        Ok(())
    }

    pub(super) fn set_text(self, text: impl Iterator<Item = i32>, SpecialIds { cls, sep, pad }: SpecialIds) {
        let ids = [cls, sep].into_iter().chain(text.take(self.caps.len() - 3)).chain([sep]);
        self.caps.fill(pad.into());
        mark(self.cmasks, self.caps.iter_mut().zip(ids).map(|(slot, id)| *slot = id.into()).count());
    }
}

fn mark(mask: &mut [bool], count: usize) {
    mask[..count].fill(true);
    mask[count..].fill(false);
}

//! Samples of a downstream set, read from each video's own file and tokenized on the way.

use std::path::Path;

use super::{Clip, ClipOptions, Draw, Random, SpecialIds};
use crate::downstream::{self, Annotations, Filmed, Set};
use crate::{Features, Result, tokenizer};

/// A training set has an item for each clip, whose text is drawn. A test set has one for each text.
pub struct Annotated {
    filmed: Filmed,
    /// A clip, and which of its texts if that is fixed.
    items: Vec<(usize, Option<usize>)>,
    tokenizer: tokenizer::Plain,
    special: SpecialIds,
    shape: [usize; 3],
}

impl Annotated {
    /// `tokenizer` is a `tokenizer.json`, its folder, or a name on the Hub that has been fetched.
    pub fn new(annotations: &Path, set: Set, features: &Path, tokenizer: &str, options: ClipOptions) -> Result<Self> {
        let clips = Annotations::open(annotations)?.clips(set)?;
        let filmed = Filmed::new(clips, &Features::find(features)?)?;
        let items = filmed.clips.iter().enumerate().flat_map(|(at, (clip, ..))| {
            let fixed = (0..clip.texts.len()).map(move |text| (at, (!set.is_for_training()).then_some(text)));
            fixed.take(if set.is_for_training() { 1 } else { usize::MAX })
        });
        let tokenizer = tokenizer::Plain::open(tokenizer)?;
        let special = options.special_ids.map_or_else(|| SpecialIds::in_vocabulary(&tokenizer), Ok)?;
        Ok(Self { items: items.collect(), shape: options.shape(filmed.width)?, filmed, tokenizer, special })
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn filmed(&self) -> &Filmed {
        &self.filmed
    }

    /// Each item's clip, and the texts that its sample draws from.
    pub fn items(&self) -> impl Iterator<Item = (&downstream::Clip, &[String])> {
        self.items.iter().map(|&(at, text)| {
            let clip = &self.filmed.clips[at].0;
            (clip, text.map_or(&clip.texts[..], |text| &clip.texts[text..=text]))
        })
    }

    /// Rows, values in a row, and ids of a sample.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// A clip that is too long keeps its first rows, as in MMPT.
    ///
    /// # Panics
    /// If the buffers do not have the lengths of [`Self::shape`].
    pub fn fill(&self, draw: Draw, mut sample: Clip) -> Result<()> {
        let (at, text) = self.items[draw.item];
        let (clip, file, rows) = &self.filmed.clips[at];
        let rows = rows.start..rows.end.min(rows.start + self.shape[0]);
        sample.rows(rows.len()).copy_from_slice(&file.floats(rows)?);

        let text = &clip.texts[text.unwrap_or_else(|| Random(draw.noise).between(0, clip.texts.len() - 1))];
        sample.tokenize(text, &self.tokenizer, self.special)
    }
}

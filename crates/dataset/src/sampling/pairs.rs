//! A sample for each written caption: the rows of its time, and its whole text, which is tokenized on the way.

use std::ops::Range;
use std::sync::Arc;

use super::shots::{ShotRows, common};
use super::{Clip, ClipOptions, SpecialIds};
use crate::{Captions, Cue, Cursor, Dataset, Error, Kind, Result, rows_between, tokenizer};

#[derive(Clone, Debug, Default)]
pub struct PairOptions {
    pub clip: ClipOptions,
    /// A `tokenizer.json`, its folder, or a name on the Hub that has been fetched; by default the dataset's own.
    pub tokenizer: Option<String>,
    /// Whether each cue of speech is a sample too.
    pub takes_speech: bool,
}

/// A dataset's captions as the items of a source, video after video.
pub struct Pairs {
    dataset: Arc<Dataset>,
    items: Vec<Item>,
    /// Those of all items, one after another.
    texts: String,
    /// Set if samples keep inside one shot.
    shots: Option<ShotRows>,
    tokenizer: tokenizer::Plain,
    special: SpecialIds,
    shape: [usize; 3],
}

struct Item {
    video: usize,
    seconds: [f64; 2],
    text: Range<usize>,
}

/// What a sample is made from.
#[derive(Clone, Copy, Debug)]
pub struct Pair<'a> {
    /// Its index in the dataset.
    pub video: usize,
    /// Start and end.
    pub seconds: [f64; 2],
    pub text: &'a str,
}

impl Pairs {
    /// Reads the captions into memory. Those that start after their video's end are left out.
    pub fn new(dataset: Arc<Dataset>, options: &PairOptions) -> Result<Self> {
        let mut items = Vec::new();
        let mut texts = String::new();
        let mut cursor = Cursor::default();
        for (index, video) in dataset.videos().enumerate() {
            let Captions { kind, cues } = dataset.captions(index, &mut cursor)?;
            for Cue { start, end, text } in cues.into_iter().filter(|_| kind == Kind::Written || options.takes_speech) {
                if rows_between([start, end], dataset.rows_per_second(), video.features.len).is_some() {
                    items.push(Item {
                        video: index,
                        seconds: [start, end],
                        text: texts.len()..texts.len() + text.len(),
                    });
                    texts += &text;
                }
            }
        }
        if items.is_empty() && !dataset.is_empty() {
            let remedy = "build it with --caption-kind written, or ask for its cues of speech with speech=True";
            return Err(Error::invalid(dataset.folder(), format!("has no written caption; {remedy}")));
        }
        let tokenizer = match &options.tokenizer {
            Some(source) => tokenizer::Plain::open(source)?,
            None => dataset.open_tokenizer()?,
        };
        let special = options.clip.special_ids.map_or_else(|| SpecialIds::in_vocabulary(&tokenizer), Ok)?;
        let shape = options.clip.shape(dataset.float_width()?)?;
        let shots = options.clip.within_shot.then(|| ShotRows::new(&dataset)).transpose()?;
        Ok(Self { dataset, items, texts, shots, tokenizer, special, shape })
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Rows, values in a row, and ids of a sample.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// # Panics
    /// If there is no such item.
    pub fn pair(&self, item: usize) -> Pair<'_> {
        let Item { video, seconds, text } = &self.items[item];
        Pair { video: *video, seconds: *seconds, text: &self.texts[text.clone()] }
    }

    /// A caption is about all of its time, so where that has too many rows, evenly spaced ones are taken.
    ///
    /// # Panics
    /// If the buffers do not have the lengths of [`Self::shape`].
    pub fn fill(&self, item: usize, mut sample: Clip) -> Result<()> {
        let Pair { video, seconds, text } = self.pair(item);
        let [max_rows, width, _] = self.shape;
        let features = self.dataset.video(video).features;
        let mut span =
            rows_between(seconds, self.dataset.rows_per_second(), features.len).expect("the others are left out");
        if let Some(shots) = &self.shots {
            let middle = span.start + span.len() / 2;
            span = shots.holding(video, &span).map_or(middle..middle + 1, |shot| common(&shot, &span));
        }
        let count = span.len().min(max_rows);
        for (place, values) in sample.rows(count).chunks_mut(width.max(1)).enumerate() {
            let row = span.start + (2 * place + 1) * span.len() / (2 * count);
            features.row_type.dtype.widen(features.slice(row..row + 1).bytes, values);
        }
        sample.tokenize(text, &self.tokenizer, self.special)
    }
}

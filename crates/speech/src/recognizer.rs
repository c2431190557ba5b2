//! Takes windows through the network, many at a time.

use std::path::Path;

use reelpack_models::speech::{Batch, Sizes, SpeechConfig, SpeechNetwork};
use reelpack_runtime::{Error, Result};

use crate::review::{Heard, review};
use crate::search::{Feed, Rules, Search};
use crate::spectrogram::Spectrogram;
use crate::vocabulary::{Language, Vocabulary};
use crate::window::Window;

/// All that is needed besides the network. Threads share it.
pub struct Recognizer {
    pub(crate) vocabulary: Vocabulary,
    /// `None` if it is detected, or the model has only one.
    language: Option<Language>,
    suppressed: Vec<u32>,
    spectrogram: Spectrogram,
    longest: usize,
}

impl Recognizer {
    /// For the model with these `weights` and `sizes`. The `language` is a code such as `de`.
    pub fn new(weights: &Path, sizes: Sizes, language: Option<&str>) -> Result<Self> {
        let vocabulary = Vocabulary::beside(weights)?;
        if [vocabulary.no_timestamps, vocabulary.no_speech].iter().any(|&id| id as usize >= sizes.vocabulary) {
            return Err(Error::invalid(weights, "has fewer tokens than its vocabulary; give the model's own files"));
        }
        Ok(Self {
            language: language.map(|code| vocabulary.language(code)).transpose()?.flatten(),
            vocabulary,
            suppressed: SpeechConfig::beside(weights)?.suppress_tokens,
            spectrogram: Spectrogram::new(sizes.bands),
            longest: sizes.longest,
        })
    }

    pub fn hearing<'a, Tag>(&'a self, network: &'a dyn SpeechNetwork) -> Hearing<'a, Tag> {
        Hearing { recognizer: self, batch: network.batch(), searches: Vec::new() }
    }
}

/// Windows that are decoded together, each with a tag of the caller's.
pub struct Hearing<'a, Tag> {
    recognizer: &'a Recognizer,
    batch: Box<dyn Batch + 'a>,
    searches: Vec<(Tag, Search)>,
}

impl<Tag> Hearing<'_, Tag> {
    /// Runs the encoder, which is most of the work.
    pub fn add(&mut self, tag: Tag, mut window: Window) {
        window.language = window.language.or(self.recognizer.language);
        self.batch.add(&self.recognizer.spectrogram.of(&window.samples()));
        self.searches.push((tag, Search::new(window)));
    }

    /// Gives each window's result to `take` as soon as its text ends.
    pub fn decode(self, mut take: impl FnMut(Tag, Heard)) -> Result<()> {
        let Self { recognizer, mut batch, mut searches } = self;
        let Recognizer { vocabulary, suppressed, longest, .. } = recognizer;
        let rules = Rules { vocabulary, suppressed, longest: *longest };
        let mut ids = vec![vocabulary.start; searches.len()];
        while !searches.is_empty() {
            let mut steps = batch.step(&ids)?.into_iter();
            let mut first_row = 0;
            let mut parents = Vec::new();
            ids.clear();
            for (_, search) in &mut searches {
                let rows = search.rows();
                for Feed { parent, id } in search.advance(steps.by_ref().take(rows).collect(), &rules)? {
                    parents.push(first_row + parent);
                    ids.push(id);
                }
                first_row += rows;
            }
            if !parents.is_empty() && !parents.iter().copied().eq(0..first_row) {
                batch.branch(&parents);
            }
            for (tag, search) in searches.extract_if(.., |(_, search)| search.rows() == 0) {
                take(tag, review(search, vocabulary));
            }
        }
        Ok(())
    }
}

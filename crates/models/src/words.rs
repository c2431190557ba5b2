//! S3D's text tower: word vectors through a layer, their maximum, and another layer.

use std::collections::HashMap;
use std::path::Path;

use ndarray::Array2;
use rayon::prelude::*;
use reelpack_dataset::npy::read_strings;
use reelpack_runtime::{Error, Result};

use crate::checkpoint::Checkpoint;
use crate::network::Linear;
use crate::s3d::EMBEDDING;

const WORD_VECTORS: &str = "text_module.word_embd.weight";
const WORD_WIDTH: usize = 300;
const HIDDEN: usize = 2048;
/// A text is cut or padded to this many words.
const WORDS: usize = 16;
const PADDING: usize = 0;
/// Texts that go through the layers together, which lets them share their words.
const BATCH: usize = 256;

pub struct Tower {
    word_ids: HashMap<String, usize>,
    word_vectors: Vec<f32>,
    word_layer: Linear,
    text_layer: Linear,
}

impl Tower {
    pub fn open(weights: &Path, dictionary: &Path) -> Result<Self> {
        let checkpoint = Checkpoint::open(weights)?;
        let words = read_strings(dictionary)?;
        let vectors = checkpoint.len_of(WORD_VECTORS, 0)?;
        if words.len() >= vectors {
            let problem = format!("has {} words, and the weights know {}; give their own", words.len(), vectors - 1);
            return Err(Error::invalid(dictionary, problem));
        }
        Ok(Self {
            word_ids: words.into_iter().zip(PADDING + 1..).collect(),
            word_vectors: checkpoint.floats(WORD_VECTORS, &[vectors, WORD_WIDTH])?,
            word_layer: Linear::read(&checkpoint, "text_module.fc1", WORD_WIDTH, HIDDEN)?,
            text_layer: Linear::read(&checkpoint, "text_module.fc2", HIDDEN, EMBEDDING)?,
        })
    }

    /// The ids of the text's first words that the dictionary has.
    pub fn ids(&self, text: &str) -> Vec<usize> {
        let text = text.to_lowercase();
        let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '\'';
        let words = text.split(|c| !is_in_word(c)).filter(|word| !word.is_empty());
        words.filter_map(|word| self.word_ids.get(word).copied()).take(WORDS).collect()
    }

    pub fn embed(&self, texts: &[&str]) -> Vec<Vec<f32>> {
        texts.par_chunks(BATCH).flat_map_iter(|batch| self.embed_batch(batch)).collect()
    }

    /// Each known word of each text as a text of its own. A text without any gets the empty one's embedding.
    pub fn embed_words(&self, texts: &[&str]) -> Vec<Vec<Vec<f32>>> {
        let of_text = |text: &&str| {
            let mut words: Vec<Vec<usize>> = self.ids(text).into_iter().map(|id| vec![id]).collect();
            words.resize(words.len().max(1), Vec::new());
            self.embed_ids(words)
        };
        texts.par_iter().map(of_text).collect()
    }

    fn embed_batch(&self, texts: &[&str]) -> Vec<Vec<f32>> {
        self.embed_ids(texts.iter().map(|text| self.ids(text)).collect())
    }

    fn embed_ids(&self, mut texts: Vec<Vec<usize>>) -> Vec<Vec<f32>> {
        // The maximum is over the padding too, and once is as good as many times.
        texts.iter_mut().filter(|ids| ids.len() < WORDS).for_each(|ids| ids.push(PADDING));
        let maxima = self.maxima(&texts);
        let embeddings = self.text_layer.apply_to_rows(maxima.as_slice().expect("in row order"));
        embeddings.rows().into_iter().map(|row| row.to_vec()).collect()
    }

    /// For each text, the maximum over its words of the first layer, which each word goes through only once.
    fn maxima(&self, texts: &[Vec<usize>]) -> Array2<f32> {
        let mut words = texts.concat();
        words.sort_unstable();
        words.dedup();
        let vectors: Vec<_> = words.iter().map(|word| &self.word_vectors[word * WORD_WIDTH..][..WORD_WIDTH]).collect();
        let hidden = self.word_layer.apply_to_rows(&vectors.concat());

        // Starting from zero is the ReLU.
        let mut maxima = Array2::<f32>::zeros((texts.len(), HIDDEN));
        for (ids, mut maximum) in texts.iter().zip(maxima.rows_mut()) {
            for id in ids {
                let row = hidden.row(words.binary_search(id).expect("gathered above"));
                maximum.zip_mut_with(&row, |maximum, &value| *maximum = maximum.max(value));
            }
        }
        maxima
    }
}

//! A transformer's text tower on our own kernels, in `f32`, with its tokenizer.

use std::path::Path;

use rayon::prelude::*;
use reelpack_dataset::tokenizer::Plain;
use reelpack_kernels::Arithmetic;
use reelpack_runtime::{Error, Result, stop};

use super::ops::{Kernels, Tokens};
use crate::checkpoint::Checkpoint;
use crate::probe;
use crate::transformer::{Family, Shape, Sight, TextStack};

/// Texts that go through the layers together, padded to their longest.
const BATCH: usize = 16;

pub struct TextTower {
    kernels: Kernels,
    stack: TextStack<Kernels>,
    tokenizer: Plain,
    marks: Marks,
}

/// The tokens around a text's own.
struct Marks {
    start: Option<u32>,
    end: u32,
    /// SigLIP sees all of a text at once, and was trained on texts that this fills up to the most tokens.
    padding: Option<u32>,
}

impl TextTower {
    pub fn open(family: &Family, weights: &Path, tokenizer: &Path) -> Result<Self> {
        let kernels = Kernels { isa: super::isa()?, arithmetic: Arithmetic::F32 };
        let (stack, tokenizer) =
            rayon::join(|| TextStack::load(&kernels, &Checkpoint::open(weights)?, family), || Plain::read(tokenizer));
        let stack = stack?;
        let tokenizer = tokenizer?;
        let marks = Marks::of(&tokenizer, stack.sight).ok_or_else(|| {
            Error::invalid(&tokenizer.path, "is not this model's tokenizer; give the one that comes with the weights")
        })?;
        Ok(Self { kernels, stack, tokenizer, marks })
    }

    /// An embedding of length 1 for each text.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let texts: Vec<Vec<u32>> = texts.iter().map(|text| self.ids(text)).collect::<Result<_>>()?;
        // Texts of like length go together, so that little is padding.
        let mut by_length = Vec::from_iter(0..texts.len());
        by_length.sort_by_key(|&at| texts[at].len());
        let embed_batch =
            |places: &[usize]| self.embed_batch(&places.iter().map(|&at| &*texts[at]).collect::<Vec<_>>());
        let batches: Vec<Vec<Vec<f32>>> = by_length.par_chunks(BATCH).map(embed_batch).collect::<Result<_>>()?;
        let mut embeddings = vec![Vec::new(); texts.len()];
        for (at, mut embedding) in by_length.into_iter().zip(batches.into_iter().flatten()) {
            probe::normalize(&mut embedding);
            embeddings[at] = embedding;
        }
        Ok(embeddings)
    }

    /// The last hidden state of each token of each text, with the marks around it.
    pub fn hidden_states(&self, texts: &[&str]) -> Result<Vec<Vec<Vec<f32>>>> {
        let of_batch = |texts: &[&str]| {
            let texts: Vec<Vec<u32>> = texts.iter().map(|text| self.ids(text)).collect::<Result<_>>()?;
            let states =
                self.stack.hidden_states(&self.kernels, self.tokens(&Vec::from_iter(texts.iter().map(Vec::as_slice)))?);
            let of_text =
                |text: usize| (0..texts[text].len()).map(|token| states.token(text, token).to_vec()).collect();
            Ok((0..texts.len()).map(of_text).collect())
        };
        let batches: Vec<Vec<Vec<Vec<f32>>>> = texts.par_chunks(BATCH).map(of_batch).collect::<Result<_>>()?;
        Ok(batches.into_iter().flatten().collect())
    }

    fn ids(&self, text: &str) -> Result<Vec<u32>> {
        let mut tokens = Vec::new();
        // All were trained on lower case, but not every tokenizer sees to that.
        self.tokenizer.append(&text.to_lowercase(), &mut tokens)?;
        let own = self.marks.start.into_iter().chain(tokens.into_iter().map(u32::from));
        let mut ids: Vec<u32> = own.take(self.stack.longest - 1).chain([self.marks.end]).collect();
        if let Some(padding) = self.marks.padding {
            ids.resize(self.stack.longest, padding);
        }
        Ok(ids)
    }

    /// The words' vectors, padded to the longest text.
    fn tokens(&self, texts: &[&[u32]]) -> Result<Tokens> {
        stop::check()?;
        let words_of = |ids: &&[u32]| ids.iter().map(|&id| self.stack.words.row(id as usize)).collect();
        let words: Vec<Vec<Vec<f32>>> = texts.iter().map(words_of).collect::<Result<_>>()?;
        let width = self.stack.words.width();
        let shape = Shape { sequences: texts.len(), tokens: texts.iter().map(|ids| ids.len()).max().unwrap_or(0) };
        Ok(Tokens::from_fn(shape, width, |text, token, row| match words[text].get(token) {
            Some(word) => row.copy_from_slice(word),
            None => row.fill(0.0),
        }))
    }

    fn embed_batch(&self, texts: &[&[u32]]) -> Result<Vec<Vec<f32>>> {
        let lasts = |tokens: Tokens| {
            let last = |text: usize, _, row: &mut [f32]| row.copy_from_slice(tokens.token(text, texts[text].len() - 1));
            Tokens::from_fn(Shape { sequences: texts.len(), tokens: 1 }, tokens.width(), last)
        };
        Ok(self.stack.embed(&self.kernels, self.tokens(texts)?, lasts).into_rows())
    }
}

impl Marks {
    fn of(tokenizer: &Plain, sight: Sight) -> Option<Self> {
        let id = |token| tokenizer.inner.token_to_id(token);
        if sight == Sight::Causal {
            return Some(Self { start: Some(id("<|startoftext|>")?), end: id("<|endoftext|>")?, padding: None });
        }
        // SigLIP 2 has Gemma's tokenizer, and SigLIP pads with its end.
        let (end, padding) = id("<eos>").zip(id("<pad>")).or(id("</s>").zip(id("</s>")))?;
        Some(Self { start: None, end, padding: Some(padding) })
    }
}

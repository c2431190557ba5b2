//! Whisper on our own kernels.

use std::path::Path;
use std::rc::Rc;

use reelpack_kernels::Arithmetic;
use reelpack_kernels::dense::Cache;
use reelpack_runtime::Result;

use super::ops::{Kernels, Tokens};
use crate::checkpoint::Checkpoint;
use crate::executor::Engine;
use crate::setup::Precision;
use crate::speech::{LoadedSpeech, SpeechConfig, SpeechSetup};
use crate::transformer::{Activation, Attended, Decoding, Ops, Shape, Whisper};

pub fn load_speech(setup: &SpeechSetup) -> Result<LoadedSpeech> {
    let isa = super::isa()?;
    let is_exact = setup.precision == Precision::Exact;
    let arithmetic = if is_exact { Arithmetic::F32 } else { Arithmetic::I16 };
    let weights = Path::new(&setup.weights);
    let whisper =
        Whisper::load(Kernels { isa, arithmetic }, &Checkpoint::open(weights)?, &SpeechConfig::beside(weights)?)?;
    let description = format!("native {} {arithmetic}", isa.name());
    let engine = Engine { description, is_exact, lanes: setup.threads, ..Engine::default() };
    Ok(LoadedSpeech { engine, networks: vec![Box::new(whisper)] })
}

/// One for each sequence. A copy is made only once it grows.
type Caches = Vec<Rc<Cache>>;

impl Decoding for Kernels {
    type Cache = Caches;

    fn with_neighbours(&self, tokens: &Tokens, stride: usize) -> Tokens {
        let count = tokens.per_sequence;
        let shape = Shape { sequences: 1, tokens: count.div_ceil(stride) };
        Tokens::from_fn(shape, 3 * tokens.width(), |_, token, row| {
            for (tap, values) in row.chunks_mut(tokens.width()).enumerate() {
                match (token * stride + tap).checked_sub(1).filter(|&neighbour| neighbour < count) {
                    Some(neighbour) => values.copy_from_slice(tokens.token(0, neighbour)),
                    None => values.fill(0.0),
                }
            }
        })
    }

    fn activate(&self, activation: Activation, tokens: &mut Tokens) {
        activation.apply(self.isa, &mut tokens.matrix);
    }

    fn fetch(&self, tokens: &Tokens) -> Vec<f32> {
        (0..tokens.matrix.rows()).map(|row| tokens.matrix.row(row)).collect::<Vec<_>>().concat()
    }

    fn add_sequence(&self, caches: &mut Caches, heads: usize, pairs: &Tokens) {
        let mut cache = Cache::new(heads, pairs.width() / 2, pairs.per_sequence);
        (0..pairs.per_sequence).for_each(|token| cache.push(pairs.token(0, token)));
        caches.push(cache.into());
    }

    fn copy_sequences(&self, caches: &mut Caches, places: &[usize]) {
        *caches = places.iter().map(|&place| caches[place].clone()).collect();
    }

    fn attend_back(&self, caches: &mut Caches, heads: usize, projected: &Tokens) -> Tokens {
        let shape = self.shape(projected);
        let width = projected.width() / 3;
        caches.resize_with(shape.sequences, || Cache::new(heads, width, 0).into());
        Tokens::from_fn(shape, width, |sequence, _, gathered| {
            let (query, pair) = projected.token(sequence, 0).split_at(width);
            Rc::make_mut(&mut caches[sequence]).push(pair);
            caches[sequence].attend(self.isa, query, gathered, |_, _| ());
        })
    }

    fn attend_across(&self, caches: &Caches, queries: &Tokens, watched: &[usize]) -> Attended<Tokens> {
        let mut seen = Vec::new();
        let gathered = Tokens::from_fn(self.shape(queries), queries.width(), |sequence, _, gathered| {
            caches[sequence].attend(self.isa, queries.token(sequence, 0), gathered, |head, weights| {
                if watched.contains(&head) {
                    seen.extend_from_slice(weights);
                }
            });
        });
        Attended { gathered, weights: (!seen.is_empty()).then(|| self.constant(&seen, caches[0].tokens())) }
    }
}

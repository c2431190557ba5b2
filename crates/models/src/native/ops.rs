//! A transformer's operations on our own kernels.

use rayon::prelude::*;
use reelpack_kernels::dense::{Dense, Matrix};
use reelpack_kernels::{Arithmetic, Isa};
use reelpack_runtime::Result;

use crate::checkpoint::Parameters;
use crate::transformer::{Attention, Before, Norm, Ops, Shape};

#[derive(Clone, Copy)]
pub struct Kernels {
    pub isa: Isa,
    pub arithmetic: Arithmetic,
}

/// A row for each token, sequence after sequence.
pub struct Tokens {
    pub matrix: Matrix,
    pub per_sequence: usize,
}

impl Tokens {
    /// `fill` is given the number of each sequence and of each token in it, and must write all that token's values.
    pub fn from_fn(shape: Shape, width: usize, mut fill: impl FnMut(usize, usize, &mut [f32])) -> Self {
        let fill_row = |row: usize, values: &mut [f32]| fill(row / shape.tokens, row % shape.tokens, values);
        Self { matrix: Matrix::from_fn(shape.sequences * shape.tokens, width, fill_row), per_sequence: shape.tokens }
    }

    /// A single sequence stands for any.
    pub fn token(&self, sequence: usize, token: usize) -> &[f32] {
        self.matrix.row((sequence * self.per_sequence + token) % self.matrix.rows())
    }

    pub fn width(&self) -> usize {
        self.matrix.columns()
    }

    pub fn into_rows(self) -> Vec<Vec<f32>> {
        (0..self.matrix.rows()).map(|row| self.matrix.row(row).to_vec()).collect()
    }
}

impl Ops for Kernels {
    type Tokens = Tokens;
    type Linear = Dense;
    type Norm = Norm;

    fn constant(&self, values: &[f32], width: usize) -> Tokens {
        let shape = Shape { sequences: 1, tokens: values.len() / width };
        Tokens::from_fn(shape, width, |_, token, row| row.copy_from_slice(&values[token * width..][..width]))
    }

    fn linear(&self, before: &Before, parameters: &Parameters) -> Dense {
        Dense::new(self.isa, self.arithmetic, before, &parameters.weights, &parameters.bias)
    }

    fn norm(&self, norm: Norm) -> Norm {
        norm
    }

    fn load_each<T: Send>(&self, count: usize, load: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
        let parts: Vec<Result<T>> = (0..count).into_par_iter().with_max_len(1).map(&load).collect();
        parts.into_iter().collect()
    }

    fn apply(&self, linear: &Dense, input: &Tokens) -> Tokens {
        Tokens { matrix: linear.apply(&input.matrix), per_sequence: input.per_sequence }
    }

    fn add_to(&self, linear: &Dense, input: &Tokens, sums: &mut Tokens) {
        linear.add_to(&input.matrix, &mut sums.matrix);
    }

    fn normalize(&self, norm: &Norm, tokens: &mut Tokens) {
        norm.apply(self.isa, &mut tokens.matrix);
    }

    fn attend(&self, attention: Attention, projected: &Tokens) -> Tokens {
        Tokens { matrix: attention.apply(self.isa, self.arithmetic, &projected.matrix), per_sequence: attention.wanted }
    }

    fn shape(&self, tokens: &Tokens) -> Shape {
        Shape { sequences: tokens.matrix.rows() / tokens.per_sequence, tokens: tokens.per_sequence }
    }

    fn first(&self, tokens: &Tokens, count: usize) -> Tokens {
        let shape = Shape { tokens: count, ..self.shape(tokens) };
        Tokens::from_fn(shape, tokens.width(), |sequence, token, row| {
            row.copy_from_slice(tokens.token(sequence, token))
        })
    }

    fn regroup(&self, tokens: Tokens, count: usize) -> Tokens {
        Tokens { per_sequence: count, ..tokens }
    }

    fn join(&self, front: &Tokens, back: &Tokens) -> Tokens {
        let shape = Shape { tokens: front.per_sequence + back.per_sequence, ..self.shape(back) };
        Tokens::from_fn(shape, back.width(), |sequence, token, row| match token.checked_sub(front.per_sequence) {
            None => row.copy_from_slice(front.token(sequence, token)),
            Some(token) => row.copy_from_slice(back.token(sequence, token)),
        })
    }

    fn add(&self, tokens: &mut Tokens, others: &Tokens) {
        for row in 0..tokens.matrix.rows() {
            let other = others.token(row / tokens.per_sequence, row % tokens.per_sequence);
            tokens.matrix.row_mut(row).iter_mut().zip(other).for_each(|(value, other)| *value += other);
        }
    }

    fn mean(&self, tokens: &Tokens) -> Tokens {
        let count = tokens.per_sequence;
        Tokens::from_fn(Shape { tokens: 1, ..self.shape(tokens) }, tokens.width(), |sequence, _, means| {
            for (channel, mean) in means.iter_mut().enumerate() {
                *mean = (0..count).map(|token| tokens.token(sequence, token)[channel]).sum::<f32>() / count as f32;
            }
        })
    }
}

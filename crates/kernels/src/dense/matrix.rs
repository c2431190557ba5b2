//! Rows of floats, laid out for the kernels, in memory that each thread uses again and again.

use std::cell::RefCell;
use std::mem;

use crate::memory::Memory;
use crate::tile::TILE_ROWS;
use crate::volume::BLOCK;

thread_local! {
    /// What came back last goes out first, while it is still in the cache.
    static SPARE: RefCell<Vec<Memory>> = const { RefCell::new(Vec::new()) };
}

/// Each row is followed by zeros up to a whole block, and the last by spare rows up to a whole tile.
pub struct Matrix {
    /// `None` only while it is dropped.
    memory: Option<Memory>,
    rows: usize,
    columns: usize,
}

impl Matrix {
    /// `fill` is given each row's number, and must write all its values.
    pub fn from_fn(rows: usize, columns: usize, mut fill: impl FnMut(usize, &mut [f32])) -> Self {
        let mut matrix = Self::unspecified(rows, columns);
        for number in 0..rows {
            let (row, padding) = matrix.padded_row_mut(number).split_at_mut(columns);
            fill(number, row);
            padding.fill(0.0);
        }
        matrix
    }

    /// The caller must write the padding too.
    pub(super) fn unspecified(rows: usize, columns: usize) -> Self {
        let len = rows.next_multiple_of(TILE_ROWS) * stride(columns);
        let memory = SPARE.with_borrow_mut(|spare| {
            let fits = |memory: &Memory| (len..=2 * len + BLOCK).contains(&memory.as_slice::<f32>().len());
            match spare.iter().rposition(fits) {
                Some(at) => spare.remove(at),
                None => Memory::new(len * size_of::<f32>()),
            }
        });
        Self { memory: Some(memory), rows, columns }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn row(&self, number: usize) -> &[f32] {
        &self.padded_row(number)[..self.columns]
    }

    pub fn row_mut(&mut self, number: usize) -> &mut [f32] {
        let columns = self.columns;
        &mut self.padded_row_mut(number)[..columns]
    }

    pub(super) fn padded_row(&self, number: usize) -> &[f32] {
        &self.values()[number * self.stride()..][..self.columns.next_multiple_of(BLOCK)]
    }

    pub(super) fn padded_row_mut(&mut self, number: usize) -> &mut [f32] {
        let start = number * self.stride();
        let len = self.columns.next_multiple_of(BLOCK);
        &mut self.values_mut()[start..][..len]
    }

    /// Floats from one row to the next.
    pub(super) fn stride(&self) -> usize {
        stride(self.columns)
    }

    pub(super) fn values(&self) -> &[f32] {
        self.memory.as_ref().expect("it is not dropped").as_slice()
    }

    pub(super) fn values_mut(&mut self) -> &mut [f32] {
        self.memory.as_mut().expect("it is not dropped").as_mut_slice()
    }
}

/// An odd number of cache lines keeps the rows out of each other's cache sets.
fn stride(columns: usize) -> usize {
    (columns.div_ceil(BLOCK) | 1) * BLOCK
}

impl Drop for Matrix {
    fn drop(&mut self) {
        /// More than one layer has in use, so only sizes that have gone out of use are freed.
        const MAX_SPARE: usize = 24;
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            spare.extend(mem::take(&mut self.memory));
            if spare.len() > MAX_SPARE {
                spare.remove(0);
            }
        });
    }
}

//! A matrix of which few rows are ever needed, such as the vectors of a large vocabulary.

use std::path::PathBuf;

use reelpack_runtime::{Error, IoContext, Result};

use super::Checkpoint;
use super::formats::{self, Float, Place};

pub struct Table {
    /// For messages.
    path: PathBuf,
    rows: usize,
    width: usize,
    values: Values,
}

enum Values {
    InFile { place: Place, float: Float },
    Loaded(Vec<f32>),
}

impl Checkpoint {
    /// It stays in its file, where the format allows that.
    pub fn table(&self, name: &str) -> Result<Table> {
        let rows = self.len_of(name, 0)?;
        let width = self.len_of(name, 1)?;
        self.must_have_shape(name, &[rows, width])?;
        let stored = &self.entry(name)?.stored;
        let values = match (&stored.values, stored.float) {
            (formats::Values::At(place), Some(float)) => Values::InFile { place: place.clone(), float },
            _ => Values::Loaded(self.floats(name, &[rows, width])?),
        };
        Ok(Table { path: self.path.clone(), rows, width, values })
    }
}

impl Table {
    pub fn width(&self) -> usize {
        self.width
    }

    pub fn row(&self, number: usize) -> Result<Vec<f32>> {
        if number >= self.rows {
            let problem =
                format!("has no vector for the token {number}; give the tokenizer that comes with the weights");
            return Err(Error::invalid(&self.path, problem));
        }
        Ok(match &self.values {
            Values::Loaded(values) => values[number * self.width..][..self.width].to_vec(),
            Values::InFile { place, float } => {
                place.floats(*float, number * self.width, self.width).or_cannot("read", &self.path)?
            }
        })
    }
}

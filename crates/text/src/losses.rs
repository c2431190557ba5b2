//! Counts the captions that could not be read, and names the first of them.

use std::fmt;
use std::ops::Add;

use reelpack_runtime::progress::{MAX_NAMED, counted, note};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Losses {
    /// Files, or records of a file, that gave nothing.
    pub bad_records: usize,
    pub bad_cues: usize,
}

impl Losses {
    pub fn total(self) -> usize {
        self.bad_records + self.bad_cues
    }

    pub fn add_record(&mut self, problem: &str) {
        self.name(problem);
        self.bad_records += 1;
    }

    pub fn add_cue(&mut self, problem: &str) {
        self.name(problem);
        self.bad_cues += 1;
    }

    fn name(self, problem: &str) {
        match self.total() {
            ..MAX_NAMED => note(format_args!("left out: {problem}")),
            MAX_NAMED => note("Further bad captions are only counted."),
            _ => {}
        }
    }
}

impl Add for Losses {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { bad_records: self.bad_records + other.bad_records, bad_cues: self.bad_cues + other.bad_cues }
    }
}

impl fmt::Display for Losses {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.bad_records > 0 {
            write!(f, "\n  {} left out", counted(self.bad_records, "bad record"))?;
        }
        if self.bad_cues > 0 {
            write!(f, "\n  {} left out", counted(self.bad_cues, "bad cue"))?;
        }
        Ok(())
    }
}

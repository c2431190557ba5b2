//! What a reader makes of one video's captions.

use serde::{Deserialize, Serialize};

use crate::track::Cue;

/// The cues that could be read, and what was wrong with the others.
#[derive(Default, Serialize, Deserialize)]
pub struct Parsed {
    pub cues: Vec<Cue>,
    pub problems: Vec<String>,
}

impl Parsed {
    pub fn add(&mut self, cue: Result<Cue, String>) {
        match cue {
            Ok(cue) => self.cues.push(cue),
            Err(problem) => self.problems.push(problem),
        }
    }
}

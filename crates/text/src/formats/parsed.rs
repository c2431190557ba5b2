//! What a reader makes of one video's captions.

use reelpack_runtime::Result;
use serde::{Deserialize, Serialize};

use crate::track::{Cue, Kind, Subset};

/// The cues that could be read, and what was wrong with the others.
#[derive(Default, Serialize, Deserialize)]
pub struct Parsed {
    pub cues: Vec<Cue>,
    pub problems: Vec<String>,
    pub subset: Option<Subset>,
    pub clues: Clues,
}

/// What a file shows of how its cues are meant. Where two rows differ, the greater value counts.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Clues {
    pub wording: Wording,
    pub times: Times,
    /// The format leaves a line on screen under the next, as YouTube's do.
    pub lingers: bool,
}

/// What the format, or else the name of a table's column, says about the kind of text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Wording {
    /// A column `text` may hold either kind.
    #[default]
    Text,
    /// A column `caption` is more often written.
    Caption,
    /// A column such as `query` or `description`.
    Description,
    Speech,
    Written,
}

/// How the times were written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Times {
    /// The format or the column's name gave the unit, and they are seconds now.
    #[default]
    Known,
    /// As numbers without a unit.
    Bare,
    /// The same, in the layout in which Whisper writes milliseconds.
    LikeWhispers,
    /// As clocks, so any numbers among them are seconds too.
    Clocks,
}

impl Parsed {
    pub fn of_kind(kind: Kind) -> Self {
        Self { clues: Clues { wording: kind.into(), ..Clues::default() }, ..Self::default() }
    }

    pub fn add(&mut self, cue: Result<Cue, String>) {
        match cue {
            Ok(cue) => self.cues.push(cue),
            Err(problem) => self.problems.push(problem),
        }
    }

    /// Adds later rows of the same video.
    pub fn append(&mut self, later: Self) {
        self.cues.extend(later.cues);
        self.problems.extend(later.problems);
        self.subset = self.subset.max(later.subset);
        self.clues.add(later.clues);
    }
}

impl Clues {
    pub fn add(&mut self, other: Self) {
        self.wording = self.wording.max(other.wording);
        self.times = self.times.max(other.times);
        self.lingers |= other.lingers;
    }
}

impl From<Kind> for Wording {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Speech => Self::Speech,
            Kind::Written => Self::Written,
        }
    }
}

/// Takes the rows of a file of many videos, in any order.
pub trait Sink {
    /// Where to add a row of the video that the file calls so. An empty name takes the problems of rows without one.
    fn video(&mut self, name: &str) -> Result<&mut Parsed>;
}

/// A file of one video has only that video's rows.
impl Sink for Parsed {
    fn video(&mut self, _: &str) -> Result<&mut Parsed> {
        Ok(self)
    }
}

/// The sum to microseconds, so that 2.3 and 1.3 make 3.6.
pub fn later_by(time: f64, duration: f64) -> f64 {
    ((time + duration) * 1e6).round() / 1e6
}

//! Removes videos whose captions or pictures are unfit to train on, and says for each which rule did it.

mod block_list;
mod curator;
mod decision;
mod judge;
mod language;
mod limits;
mod measures;
mod options;
mod picture;
mod rule;
mod summary;
mod videos;

pub use curator::Curator;
pub use decision::{Decision, DroppedCue, Kept, Outcome, Removal};
pub use limits::{Limit, Limits};
pub use options::Options;
pub use picture::{Likeness, PictureJudge};
pub use rule::Rule;
pub use summary::Summary;
pub use videos::{Facts, Pictures, Videos};

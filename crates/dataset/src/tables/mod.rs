//! `videos.parquet`, `cues.parquet` and `shots.parquet`, written and read.
//!
//! All have the videos of train in order, then those of val, then the rest. So a video's cues start
//! where the `cues` of the videos above it add up to, and an export reads both files straight through.

mod column;
mod cues;
mod file;
mod shots;
mod videos;

pub use column::{Column, Kind};
pub use cues::{CueRows, CuesWriter};
pub use file::{RowGroup, Writer};
pub use shots::{Shot, ShotCursor, ShotTable, ShotsWriter};
pub use videos::{VideoTable, for_each_video, users_name};

pub(crate) use cues::CueGroup;
pub(crate) use file::{Cache, Reader};
pub(crate) use videos::{VideoGroup, VideoIndex};

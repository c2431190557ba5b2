//! The worker's task of reading the text tracks inside videos.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::asking::{self, Asker};
use crate::Result;
use crate::media::{self, Subtitles};

pub const TASK: &str = "subtitles";
/// Matroska spreads a track over the whole file.
const PATIENCE: Duration = Duration::from_mins(10);

/// What [`media::subtitles`] takes.
#[derive(Serialize, Deserialize)]
struct Question {
    video: OsString,
    place: usize,
}

/// Or why this video's cannot be read.
pub type Answer = Result<Subtitles, String>;

pub struct Reader(Asker<'static, Answer>);

impl Default for Reader {
    fn default() -> Self {
        Self(Asker::new(TASK, PATIENCE))
    }
}

impl Reader {
    /// Has a worker run [`media::subtitles`].
    pub fn read(&mut self, video: &Path, place: usize) -> Result<Answer> {
        let answer = self.0.ask(&[Question { video: video.into(), place }])?.pop().flatten();
        Ok(answer.unwrap_or_else(|| Err("reading it crashed or stalled".into())))
    }
}

pub fn serve() -> ! {
    asking::serve(|Question { video, place }: &Question| -> Option<Answer> {
        Some(media::subtitles(video.as_ref(), *place).map_err(|failure| failure.detail))
    })
}

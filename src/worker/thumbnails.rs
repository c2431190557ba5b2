//! The worker's task of making one video's thumbnails.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::launch::Launcher;
use super::process::{self, leave};
use super::protocol;
use crate::media::{self, Thumbnail};
use crate::{Error, Result};

pub const TASK: &str = "thumbnails";
const PATIENCE: Duration = Duration::from_secs(20);

/// What [`media::thumbnails`] takes.
#[derive(Serialize, Deserialize)]
struct Question {
    video: OsString,
    seconds: f64,
    count: usize,
}

type Answer = Result<Vec<Thumbnail>, String>;

/// Has a worker of its own run [`media::thumbnails`].
pub fn make(video: &Path, seconds: f64, count: usize) -> Result<Vec<Thumbnail>> {
    let mut worker = Launcher::native()?.start::<Answer>(TASK)?;
    let answer = worker.ask(&Question { video: video.into(), seconds, count }, PATIENCE)?;
    answer.map_err(Error::Worker)
}

pub fn serve() -> ! {
    let (mut inbox, outbox) = process::connect();
    if let Some(Question { video, seconds, count }) = protocol::receive(&mut inbox) {
        let answer: Answer = media::thumbnails(video.as_ref(), seconds, count).map_err(|failure| failure.to_string());
        outbox.send(&answer);
    }
    leave(0)
}

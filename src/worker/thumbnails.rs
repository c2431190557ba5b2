//! The worker's task of making one video's thumbnails.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use super::launch::Launcher;
use super::process::{self, leave};
use super::protocol;
use crate::media::{self, Thumbnail};
use crate::{Error, Result};

pub const TASK: &str = "thumbnails";
const PATIENCE: Duration = Duration::from_secs(20);

/// What [`media::thumbnails`] takes.
type Question = (OsString, f64, usize);
type Answer = Result<Vec<Thumbnail>, String>;

/// Has a worker of its own run [`media::thumbnails`].
pub fn make(video: &Path, seconds: f64, count: usize) -> Result<Vec<Thumbnail>> {
    let question: Question = (video.into(), seconds, count);
    Launcher::native()?.start::<Answer>(TASK)?.ask(&question, PATIENCE)?.map_err(Error::Worker)
}

pub fn serve() -> ! {
    let (mut inbox, outbox) = process::connect();
    if let Some((path, seconds, count)) = protocol::receive::<Question>(&mut inbox) {
        let answer: Answer = media::thumbnails(path.as_ref(), seconds, count).map_err(|failure| failure.to_string());
        outbox.send(&answer);
    }
    leave(0)
}

//! The worker's task of analysing the pictures of a video that is not being extracted.

use std::ffi::OsString;

use super::jobs;
use crate::media;

pub const TASK: &str = "analyze";

/// A job is a video's path, and its one part a [`media::Analyzed`].
pub fn serve() -> ! {
    jobs::serve(|path: OsString, reporter| {
        let analyzed = media::analyze(path.as_ref(), reporter.codec_threads, &mut || reporter.tick())?;
        reporter.send(analyzed);
        Ok(())
    })
}

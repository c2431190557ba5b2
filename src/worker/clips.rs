//! The worker's task of cutting one video into clips.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use super::jobs;
use crate::media::{self, Cutting};

pub const TASK: &str = "cut clips";

/// Each of its parts is a [`media::CutClip`].
#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub path: OsString,
    pub cutting: Cutting,
}

pub fn serve() -> ! {
    jobs::serve(|Job { path, cutting }, reporter| {
        media::cut(path.as_ref(), &cutting, reporter.codec_threads, &|| reporter.tick(), &|clip| reporter.send(clip))
    })
}

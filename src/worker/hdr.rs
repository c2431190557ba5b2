//! The worker's task of telling HDR videos from SDR ones.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::asking;
use crate::{Result, media};

pub const TASK: &str = "find HDR";

#[derive(Serialize, Deserialize)]
pub(crate) struct Question {
    /// The caller's own, for the video.
    pub number: usize,
    pub path: OsString,
}

/// Whether each video is HDR, by its number. One that the machine keeps from being read is left out.
pub(crate) fn find(videos: &[Question], threads: usize) -> Result<HashMap<usize, bool>> {
    let answers = asking::ask_all(TASK, videos, threads, |video, is_hdr| Ok((video.number, is_hdr)))?;
    Ok(answers.into_iter().collect())
}

pub fn serve() -> ! {
    asking::serve(|video: &Question| match media::is_hdr(Path::new(&video.path)) {
        Err(failure) if failure.cause.is_of_machine() => None,
        answer => Some(answer.unwrap_or(false)),
    })
}

//! How a worker ended, and whether a video can be blamed for it.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::{fmt, io};

use reelpack_runtime::memory;
use signal_hook::consts::{SIGBUS, SIGKILL};

use super::process::OUT_OF_MEMORY;
use crate::media::{Cause, Failure};

pub struct Death(pub io::Result<ExitStatus>);

impl Death {
    /// That of a video which was alone in a worker that died by itself.
    pub fn failure(&self) -> Failure {
        let status = self.0.as_ref().ok();
        let cause = match status.and_then(ExitStatus::signal) {
            // That is what the kernel and Slurm do to a job that takes too much.
            Some(SIGKILL) => Cause::OutOfMemory,
            // A mapped file, such as the program itself, could not be read.
            Some(SIGBUS) => Cause::Unreadable,
            // Code that is refused memory may die in any way.
            _ if memory::is_limited() || self.is_for_lack_of_memory() => Cause::OutOfMemory,
            _ => Cause::Crashed,
        };
        cause.because(format_args!("the worker died ({self})"))
    }

    fn is_for_lack_of_memory(&self) -> bool {
        self.0.as_ref().is_ok_and(|status| status.code() == Some(OUT_OF_MEMORY))
    }
}

impl fmt::Display for Death {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            _ if self.is_for_lack_of_memory() => f.write_str("it was refused memory or a thread"),
            Ok(status) => status.fmt(f),
            Err(error) => error.fmt(f),
        }
    }
}

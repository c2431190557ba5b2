//! Waits that say what they wait for, and that end on Ctrl-C or SIGTERM.

use std::fmt::Display;
use std::thread;
use std::time::{Duration, Instant};

use crate::progress::note;
use crate::{Result, stop};

/// The longest that a wait may block before it looks for a request to stop.
pub const POLL: Duration = Duration::from_millis(50);
/// A shorter wait is not worth a line.
const QUIET: Duration = Duration::from_secs(3);

/// One wait. Call [`Self::go_on`] at least every [`POLL`].
pub struct Wait<What> {
    what: What,
    began: Instant,
    is_announced: bool,
}

impl<What: Display> Wait<What> {
    /// `what` completes "Waiting for".
    pub fn new(what: What) -> Self {
        Self { what, began: Instant::now(), is_announced: false }
    }

    pub fn keep_quiet(&mut self) {
        self.is_announced = true;
    }

    /// Fails if the user has asked to stop.
    pub fn go_on(&mut self) -> Result<()> {
        stop::check()?;
        if !self.is_announced && self.elapsed() > QUIET {
            self.is_announced = true;
            note(format_args!("Waiting for {}", self.what));
        }
        Ok(())
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }
}

/// Sleeps, unless the user asks to stop.
pub fn pause(length: Duration) -> Result<()> {
    let began = Instant::now();
    while let Some(left) = length.checked_sub(began.elapsed()) {
        stop::check()?;
        thread::sleep(left.min(POLL));
    }
    stop::check()
}

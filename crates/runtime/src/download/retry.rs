//! Decides whether to try a request again, and when.

use std::fmt::Display;
use std::time::Duration;

use crate::progress::note;
use crate::{Error, Result, wait};

/// It doubles with each failure in a row.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// The Hub counts requests over five minutes.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const RETRIES: u32 = 6;
/// A machine without a network should hear so soon.
const RETRIES_IF_UNREACHABLE: u32 = 2;

/// Why one try failed.
pub enum Setback {
    /// The server is busy, or the connection broke. `pause` is what the server asks for.
    Passing {
        cause: String,
        pause: Option<Duration>,
    },
    Unreachable(String),
    /// The server does not let this user have it.
    Denied(String),
    /// Another try would end the same way.
    Lasting(String),
    /// The disk failed us, or the user asked to stop.
    Local(Error),
}

impl Setback {
    pub fn passing(cause: impl Display) -> Self {
        Self::Passing { cause: cause.to_string(), pause: None }
    }
}

impl<E: Into<Error>> From<E> for Setback {
    fn from(error: E) -> Self {
        Self::Local(error.into())
    }
}

/// The tries at one address.
pub struct Tries<'a> {
    url: &'a str,
    failures_in_a_row: u32,
    most_bytes: u64,
}

impl<'a> Tries<'a> {
    pub fn new(url: &'a str) -> Self {
        Self { url, failures_in_a_row: 0, most_bytes: 0 }
    }

    /// A download goes on for as long as it gets further.
    pub fn note_progress(&mut self, bytes: u64) {
        if bytes > self.most_bytes {
            self.most_bytes = bytes;
            self.failures_in_a_row = 0;
        }
    }

    /// Returns when it is time for the next try, or fails if there is to be none.
    pub fn wait_after(&mut self, setback: Setback) -> Result<()> {
        let usual_pause = FIRST_PAUSE * (1 << self.failures_in_a_row);
        let (cause, pause) = match setback {
            Setback::Local(error) => return Err(error),
            Setback::Passing { cause, pause } if self.failures_in_a_row < RETRIES => (cause, pause),
            Setback::Unreachable(cause) if self.failures_in_a_row < RETRIES_IF_UNREACHABLE => (cause, None),
            Setback::Passing { cause, .. }
            | Setback::Unreachable(cause)
            | Setback::Denied(cause)
            | Setback::Lasting(cause) => {
                return Err(Error::Unavailable(format!("cannot download {}: {cause}", self.url)));
            }
        };
        self.failures_in_a_row += 1;
        // The jobs of an array fail together, and should not come back together.
        let pause = pause.unwrap_or(usual_pause).min(LONGEST_PAUSE) + FIRST_PAUSE.mul_f64(fastrand::f64() / 2.0);
        note(format_args!("Waiting {:.0} s to try {} again: {cause}", pause.as_secs_f64(), self.url));
        wait::pause(pause)
    }
}

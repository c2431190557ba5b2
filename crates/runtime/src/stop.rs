//! Turns Ctrl-C and SIGTERM into an error that unwinds, so that no half-written file stays.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

use crate::{Error, Result};

static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// From now on, these signals make the running stage return [`Error::Stopped`].
/// A second Ctrl-C ends the process at once.
pub fn on_signals() -> std::io::Result<()> {
    let asked_before = Arc::new(AtomicBool::new(false));
    flag::register_conditional_default(SIGINT, asked_before.clone())?;
    flag::register(SIGINT, asked_before)?;
    for signal in [SIGINT, SIGTERM] {
        flag::register_usize(signal, SIGNAL.clone(), signal as usize)?;
    }
    // A write past a size limit then fails like one on a full disk, instead of ending the process.
    flag::register(SIGXFSZ, Arc::default()).map(drop)
}

pub fn check() -> Result<()> {
    match SIGNAL.load(Ordering::Relaxed) {
        0 => Ok(()),
        signal => Err(Error::Stopped { signal: signal as i32 }),
    }
}

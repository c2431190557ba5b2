//! What people see on standard error while a stage runs.

use std::fmt::Display;
use std::io::Write;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, HumanDuration, MultiProgress, ProgressBar, ProgressStyle};

/// Bad inputs that one stage names on the terminal; the rest are only counted.
pub const MAX_NAMED: usize = 100;
/// How often a log file, which cannot show a bar, gets a line.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

static TERMINAL: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Prints a line above any bar. File names and captions cannot send codes to the terminal.
pub fn note(message: impl Display) {
    let text = message.to_string().replace(|c: char| c.is_control() && c != '\n', "\u{fffd}");
    // A closed pipe is no reason to abandon days of work.
    let _ = TERMINAL.suspend(|| writeln!(std::io::stderr(), "{text}"));
}

/// "1 video", "12,000 videos".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count as u64), if count == 1 { "" } else { "s" })
}

/// A bar with rate and time left. It disappears when dropped.
pub struct Progress {
    bar: ProgressBar,
    last_logged: Mutex<Instant>,
}

impl Progress {
    /// A bar that counts bytes.
    pub fn bytes(stage: &str, total: u64) -> Self {
        Self::new(stage, total, "{bytes}/{total_bytes}, {bytes_per_sec}")
    }

    /// A bar whose count and rate the caller words, through [`Self::describe`].
    pub fn described(stage: &str, total: u64) -> Self {
        Self::new(stage, total, "{msg}")
    }

    fn new(stage: &str, total: u64, detail: &str) -> Self {
        let template = format!("{{prefix:9}} {{wide_bar}} {detail}, {{eta}} left");
        let style = ProgressStyle::with_template(&template).expect("a valid template");
        let bar = ProgressBar::new(total).with_style(style).with_prefix(stage.to_owned());
        Self { bar: TERMINAL.add(bar), last_logged: Mutex::new(Instant::now()) }
    }

    pub fn describe(&self, message: String) {
        self.bar.set_message(message);
    }

    pub fn elapsed(&self) -> Duration {
        self.bar.elapsed()
    }

    pub fn advance(&self, amount: u64) {
        self.bar.inc(amount);
        if self.bar.is_hidden()
            && let Ok(mut last) = self.last_logged.try_lock()
            && last.elapsed() > LOG_INTERVAL
        {
            *last = Instant::now();
            let percent = 100 * self.bar.position() / self.bar.length().unwrap_or(1).max(1);
            let message = Some(self.bar.message()).filter(|message| !message.is_empty());
            let rate = message.unwrap_or_else(|| format!("{:.0} MB/s", self.bar.per_sec() / 1e6));
            note(format_args!("{}: {percent}%, {rate}, {} left", self.bar.prefix(), HumanDuration(self.bar.eta())));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        TERMINAL.remove(&self.bar);
    }
}

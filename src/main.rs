//! The `reelpack` command.

mod cli;

use std::process::ExitCode;

use reelpack::{Error, Result};
use reelpack_runtime::memory;

fn main() -> ExitCode {
    reelpack::stop::on_signals().expect("these signals can be handled");
    memory::exit_on_shortage(cli::Exit::Failed as i32).expect("that signal can be handled");
    reelpack::storage::mount();
    let code = start_threads().and_then(|()| cli::run()).map(|exit| exit as u8).unwrap_or_else(|error| {
        reelpack::progress::note(format_args!("error: {error}"));
        match error {
            Error::Usage(_) => cli::Exit::WrongUsage as u8,
            Error::Stopped { signal } => 128 + signal as u8,
            _ => cli::Exit::Failed as u8,
        }
    });
    ExitCode::from(code)
}

fn start_threads() -> Result<()> {
    // With 0, rayon reads that variable.
    let threads = if std::env::var_os("RAYON_NUM_THREADS").is_some() { 0 } else { reelpack_runtime::cores() };
    let started = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
    started.map_err(|_| Error::Unavailable(memory::SHORTAGE.into()))
}

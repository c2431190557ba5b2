//! The `reelpack` command.

mod cli;

use std::process::ExitCode;

use reelpack::Error;

fn main() -> ExitCode {
    reelpack::stop::on_signals().expect("these signals can be handled");
    if std::env::var_os("RAYON_NUM_THREADS").is_none() {
        rayon::ThreadPoolBuilder::new().num_threads(reelpack_runtime::cores()).build_global().ok();
    }
    let code = cli::run().map(|exit| exit as u8).unwrap_or_else(|error| {
        reelpack::progress::note(format_args!("error: {error}"));
        match error {
            Error::Usage(_) => cli::Exit::WrongUsage as u8,
            Error::Stopped { signal } => 128 + signal as u8,
            _ => cli::Exit::Failed as u8,
        }
    });
    ExitCode::from(code)
}

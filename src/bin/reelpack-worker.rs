//! The worker that needs no libtorch.

use reelpack::worker;

fn main() -> std::process::ExitCode {
    worker::serve(worker::native::load)
}

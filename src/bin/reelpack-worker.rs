//! The worker that needs no libtorch.

use reelpack::worker::{extraction, native, thumbnails};

fn main() {
    match std::env::args_os().nth(1) {
        Some(task) if task == thumbnails::TASK => thumbnails::serve(),
        _ => extraction::serve(native::load),
    }
}

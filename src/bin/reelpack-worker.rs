//! The worker that needs no libtorch.

use reelpack::models::native;
use reelpack::worker::{extraction, thumbnails};

fn main() {
    match std::env::args_os().nth(1) {
        Some(task) if task == thumbnails::TASK => thumbnails::serve(),
        _ => extraction::serve(native::load),
    }
}

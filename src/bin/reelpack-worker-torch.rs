//! The worker that links libtorch. No other program does, so all others start without it.

use reelpack::worker::{encoding, extraction, transcription};

fn main() {
    match std::env::args_os().nth(1) {
        Some(task) if task == encoding::TASK => encoding::serve(reelpack_torch::load),
        Some(task) if task == transcription::TASK => transcription::serve(reelpack_torch::load_speech),
        _ => extraction::serve(reelpack_torch::load),
    }
}

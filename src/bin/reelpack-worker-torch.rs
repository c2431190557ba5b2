//! The worker that links libtorch. No other program does, so all others start without it.

use reelpack::worker::{extraction, texts};
use reelpack_torch::TextTower;

fn main() {
    match std::env::args_os().nth(1) {
        Some(task) if task == texts::TASK => texts::serve(TextTower::load, TextTower::embed),
        _ => extraction::serve(reelpack_torch::load),
    }
}

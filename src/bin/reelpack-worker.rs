//! The worker that needs no libtorch.

use reelpack::models::native;
use reelpack::stages::video;
use reelpack::worker::{analysis, clips, encoding, extraction, hdr, subtitles, thumbnails, transcription};

fn main() {
    match std::env::args_os().nth(1) {
        Some(task) if task == thumbnails::TASK => thumbnails::serve(),
        Some(task) if task == subtitles::TASK => subtitles::serve(),
        Some(task) if task == video::worker::TASK => video::worker::serve(),
        Some(task) if task == analysis::TASK => analysis::serve(),
        Some(task) if task == clips::TASK => clips::serve(),
        Some(task) if task == hdr::TASK => hdr::serve(),
        Some(task) if task == encoding::TASK => encoding::serve(native::load),
        Some(task) if task == transcription::TASK => transcription::serve(native::load_speech),
        _ => extraction::serve(native::load),
    }
}

//! Writes the frames that the network would see to standard output, as raw RGB.
//!
//!     frames VIDEO [CODEC_THREADS [bicubic|bilinear [hflip]]]

use std::error::Error;
use std::io::Write;

use reelpack::media::{Clip, ClipReader, Recipe, Scaler};
use reelpack::models::Model;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let video = arguments.first().ok_or("give a video")?;
    let codec_threads = arguments.get(1).map_or(Ok(1), |count| count.parse())?;
    let scaler = arguments.get(2).map_or(Ok(Scaler::default()), |name| serde_json::from_value(name.as_str().into()))?;
    let recipe = Recipe { window: 1, stride: 1, scaler, hflip: arguments.len() > 3, ..Model::default().card().recipe };

    let mut reader = ClipReader::open(video.as_ref(), recipe, codec_threads)?;
    let mut output = std::fs::File::from(std::os::fd::AsFd::as_fd(&std::io::stdout()).try_clone_to_owned()?);
    let mut frame = Clip::default();
    while let repeats @ 1.. = reader.read(&mut frame)? {
        (0..repeats).try_for_each(|_| output.write_all(&frame.pixels))?;
    }
    Ok(())
}

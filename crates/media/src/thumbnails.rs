//! A few small pictures from across a video, without decoding all of it.

use std::path::Path;

use ffmpeg_next::frame::Video as Frame;
use jpeg_encoder::{ColorType, Encoder};
use serde::{Deserialize, Serialize};

use super::clock::Clock;
use super::container::Container;
use super::decoder::Decoder;
use super::picture::Painter;
use super::{Cause, Failure, Recipe};

const RECIPE: Recipe = Recipe { crop: false, ..Recipe::new(1.0, 108, 1) };
const JPEG_QUALITY: u8 = 75;
/// Decoding on is quicker than seeking over fewer seconds than this.
const SEEK_SECONDS: f64 = 3.0;

#[derive(Debug, Serialize, Deserialize)]
pub struct Thumbnail {
    pub seconds: f64,
    pub jpeg: Vec<u8>,
}

/// A picture from each of `count` equal parts of the first `seconds`: a key frame if the part has one.
pub fn thumbnails(path: &Path, seconds: f64, count: usize) -> Result<Vec<Thumbnail>, Failure> {
    let container = Container::open(path)?;
    let (origin, tick) =
        (Clock::new(&container, RECIPE.fps).origin_seconds(), f64::from(container.stream().time_base()));
    let (mut painter, mut decoder) = (Painter::new(&container, RECIPE), Decoder::open(container, 1, None)?);
    let (mut thumbnails, mut picture, mut now) = (Vec::new(), Frame::empty(), 0.0);
    let part = seconds / count as f64;
    for start in (0..count).map(|number| number as f64 * part) {
        if start + part - now > SEEK_SECONDS {
            decoder.seek(origin + start + 0.8 * part);
        }
        loop {
            if !decoder.next(&mut picture)? {
                return Ok(thumbnails);
            }
            now = picture.timestamp().map_or(start, |ticks| ticks as f64 * tick - origin);
            if now >= start {
                break;
            }
        }
        let (width, height) = painter.size(&picture)?;
        let (mut pixels, mut jpeg) = (vec![0; width * height * 3], Vec::new());
        painter.paint(&mut picture, &mut pixels)?;
        let encoded =
            Encoder::new(&mut jpeg, JPEG_QUALITY).encode(&pixels, width as u16, height as u16, ColorType::Rgb);
        encoded.map_err(|error| Cause::Undecodable.because(error))?;
        thumbnails.push(Thumbnail { seconds: now, jpeg });
    }
    Ok(thumbnails)
}

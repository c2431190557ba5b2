//! A few small pictures from across a video, without decoding all of it.

use std::path::Path;

use ffmpeg_next::frame::Video as Frame;
use jpeg_encoder::{ColorType, Encoder};
use reelpack_dataset::store::{Cause, Failure, Recipe};
use serde::{Deserialize, Serialize};

use crate::clock::Clock;
use crate::container::Container;
use crate::decoder::Decoder;
use crate::machine;
use crate::picture::Painter;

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
    machine::watch(|| pick(path, seconds, count))
}

fn pick(path: &Path, seconds: f64, count: usize) -> Result<Vec<Thumbnail>, Failure> {
    let container = Container::open(path)?;
    let mut painter = Painter::new(&container, RECIPE);
    let mut player = Player::new(container)?;
    let mut thumbnails = Vec::new();
    let part = seconds / count as f64;
    for start in (0..count).map(|number| number as f64 * part) {
        if start + part - player.now > SEEK_SECONDS {
            // Seeking lands on the key frame before, so it aims late in the part.
            player.decoder.seek(player.origin + start + 0.8 * part);
        }
        if !player.play_until(start)? {
            break;
        }
        thumbnails.push(Thumbnail { seconds: player.now, jpeg: to_jpeg(&mut player.picture, &mut painter)? });
    }
    Ok(thumbnails)
}

/// A decoder that knows its place, in seconds.
struct Player {
    decoder: Decoder,
    /// The track's own time at the start of the video.
    origin: f64,
    tick: f64,
    picture: Frame,
    /// The time of `picture`, from the start of the video.
    now: f64,
}

impl Player {
    fn new(container: Container) -> Result<Self, Failure> {
        let origin = Clock::new(&container, RECIPE.fps).origin_seconds();
        let tick = f64::from(container.stream().time_base());
        let decoder = Decoder::open(container, 1, None)?;
        Ok(Self { decoder, origin, tick, picture: Frame::empty(), now: 0.0 })
    }

    /// Goes on to the next picture that is not before `time`, if there is one.
    fn play_until(&mut self, time: f64) -> Result<bool, Failure> {
        while self.decoder.next(&mut self.picture)? {
            self.now = self.picture.timestamp().map_or(time, |ticks| ticks as f64 * self.tick - self.origin);
            if self.now >= time {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn to_jpeg(picture: &mut Frame, painter: &mut Painter) -> Result<Vec<u8>, Failure> {
    let size = painter.size(picture)?;
    let mut pixels = vec![0; size.rgb_bytes()];
    painter.paint(picture, &mut pixels)?;
    let mut jpeg = Vec::new();
    Encoder::new(&mut jpeg, JPEG_QUALITY)
        .encode(&pixels, size.width as u16, size.height as u16, ColorType::Rgb)
        .map_err(|error| Cause::Undecodable.because(error))?;
    Ok(jpeg)
}

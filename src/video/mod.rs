//! From a video file to clips of RGB bytes, one clip at a time.
//!
//! [`container`] opens the file, [`decoder`] gives its pictures, [`clock`] says how many frames of
//! the output each picture fills, and [`picture`] scales those that fill any.

mod clock;
mod container;
mod decoder;
mod failure;
#[allow(unsafe_code)]
mod ffi;
mod orientation;
mod picture;
mod shortcut;

use std::path::Path;

use ffmpeg_next::frame::Video as Frame;
use serde::{Deserialize, Serialize};

use clock::Clock;
use container::Container;
use decoder::Decoder;
pub use failure::{Cause, Failure};
use picture::Painter;

/// The most pixels in a picture: 8192 x 8192, twice 8K.
pub const MAX_PIXELS: u64 = 1 << 26;
/// The longest video, in seconds.
pub const MAX_SECONDS: f64 = 48.0 * 3600.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Scaler {
    /// What MMPT gets from FFmpeg 5.1
    #[default]
    Bicubic,
    /// What MMPT got from FFmpeg 4.4, before 2022
    Bilinear,
}

impl Scaler {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bicubic => "bicubic",
            Self::Bilinear => "bilinear",
        }
    }
}

/// How a video becomes clips.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub fps: f64,
    /// The side of the central square, in pixels.
    pub size: usize,
    /// Frames in a clip.
    pub window: usize,
    pub scaler: Scaler,
    pub hflip: bool,
}

impl Recipe {
    pub fn frame_bytes(&self) -> usize {
        self.size * self.size * 3
    }

    pub fn clip_bytes(&self) -> usize {
        self.window * self.frame_bytes()
    }

    pub fn rows_per_second(&self) -> f64 {
        self.fps / self.window as f64
    }
}

/// What decoding found out about a video.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    /// At the recipe's rate.
    pub frames: usize,
    pub errors: u32,
    /// Set if the file ends before its video track should.
    pub truncation: Option<Failure>,
    /// Whether it is rotated, has non-square pixels or changes size, all of which MMPT distorts.
    pub reshaped: bool,
}

pub fn ffmpeg_version() -> String {
    ffi::version()
}

/// Reads one video as clips. It holds two pictures, however long the video is.
pub struct ClipReader {
    recipe: Recipe,
    decoder: Decoder,
    clock: Clock,
    painter: Painter,
    /// The picture that is on screen, and the output frames that it has yet to fill.
    shown: Frame,
    repeats: usize,
    /// Its scaled square, if it goes on into the next clip.
    carried: Vec<u8>,
    /// The picture that replaces it; `None` after the last.
    upcoming: Option<Frame>,
    frames: usize,
}

impl ClipReader {
    /// With several `codec_threads`, how damage is concealed differs from run to run: check
    /// [`Self::is_repeatable`].
    pub fn open(path: &Path, recipe: Recipe, codec_threads: usize) -> Result<Self, Failure> {
        let container = Container::open(path)?;
        let mut clock = Clock::new(&container, recipe.fps);
        let painter = Painter::new(&container, recipe);
        let mut decoder = Decoder::open(container, codec_threads, clock.grid())?;
        let mut first = Frame::empty();
        if !decoder.next(&mut first)? {
            return Err(Cause::Undecodable.because("not one picture of its video track could be decoded"));
        }
        clock.start(&first);
        Ok(Self {
            recipe,
            decoder,
            clock,
            painter,
            shown: Frame::empty(),
            repeats: 0,
            carried: Vec::new(),
            upcoming: Some(first),
            frames: 0,
        })
    }

    /// The length that the file claims.
    pub fn expected_seconds(&self) -> Option<f64> {
        self.decoder.container().claimed_end().map(|end| end - self.clock.origin_seconds())
    }

    /// Whether every run gives the clips read so far.
    pub fn is_repeatable(&self) -> bool {
        self.decoder.is_repeatable()
    }

    /// Fills `clip` with `[frame][row][column][rgb]`; black frames complete the last one.
    /// Returns how many clips in a row have this content, which is 0 after the end.
    pub fn read(&mut self, clip: &mut [u8]) -> Result<usize, Failure> {
        let (window, frame_bytes) = (self.recipe.window, self.recipe.frame_bytes());
        let (mut filled, mut clips) = (0, 1);
        while filled < window && self.advance()? {
            let count = self.repeats.min(window - filled);
            let (start, end) = (filled * frame_bytes, (filled + count) * frame_bytes);
            let square = &mut clip[start..start + frame_bytes];
            if self.carried.is_empty() {
                self.painter.paint(&mut self.shown, square)?;
            } else {
                square.copy_from_slice(&self.carried);
            }
            for copy in (start..end).step_by(frame_bytes).skip(1) {
                clip.copy_within(start..start + frame_bytes, copy);
            }
            if count == window {
                clips = self.repeats / window;
            }
            self.repeats -= count * clips;
            self.carried.clear();
            if self.repeats > 0 {
                self.carried.extend_from_slice(&clip[start..start + frame_bytes]);
            }
            filled += count;
        }
        if filled == 0 {
            return Ok(0);
        }
        clip[filled * frame_bytes..].fill(0);
        self.frames += filled * clips;
        Ok(clips)
    }

    /// Moves on to a picture that has frames left to fill, if there is one.
    fn advance(&mut self) -> Result<bool, Failure> {
        while self.repeats == 0 {
            let Some(upcoming) = &mut self.upcoming else { return Ok(false) };
            std::mem::swap(&mut self.shown, upcoming);
            self.repeats = if self.decoder.next(upcoming)? {
                self.clock.frames_until(upcoming)?
            } else {
                self.upcoming = None;
                self.clock.frames_until_end()?
            };
        }
        Ok(true)
    }

    /// Complete once [`Self::read`] has returned 0.
    pub fn findings(&self) -> Findings {
        let ended = self.upcoming.is_none();
        Findings {
            frames: self.frames,
            errors: self.decoder.errors(),
            truncation: self.decoder.truncation(self.clock.origin_seconds(), self.clock.seconds()).filter(|_| ended),
            reshaped: self.painter.reshaped(),
        }
    }
}

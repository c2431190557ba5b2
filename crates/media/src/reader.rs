//! Joins a video's pictures into clips.

use std::path::Path;

use ffmpeg_next::frame::Video as Frame;
use serde::{Deserialize, Serialize};

use super::clock::Clock;
use super::container::Container;
use super::decoder::Decoder;
use super::picture::Painter;
use super::{Cause, Failure, Recipe};

/// Frames of one size.
#[derive(Clone, Debug, Default)]
pub struct Clip {
    /// `[frame][row][column][rgb]`.
    pub pixels: Vec<u8>,
    pub width: usize,
    pub height: usize,
}

impl Clip {
    pub fn frame_bytes(&self) -> usize {
        self.width * self.height * 3
    }

    /// Frames, rows and columns.
    pub fn shape(&self) -> [usize; 3] {
        [self.pixels.len() / self.frame_bytes(), self.height, self.width]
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

/// Reads one video as clips. It holds two pictures, however long the video is.
pub struct ClipReader {
    recipe: Recipe,
    decoder: Decoder,
    clock: Clock,
    painter: Painter,
    /// The picture that is on screen, and the output frames that it has filled and has yet to fill.
    shown: Frame,
    used: usize,
    repeats: usize,
    /// Its scaled pixels, if they may be needed for the next clip.
    carried: Vec<u8>,
    /// The picture that replaces it; `None` after the last.
    upcoming: Option<Frame>,
    /// The frames that the next clip shares with the last one, or those to pass over before it.
    shared: Vec<u8>,
    gap: usize,
    /// The width and height of the latest frame.
    size: (usize, usize),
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
        let (used, repeats, carried, shared, gap, frames) = Default::default();
        let (shown, upcoming, size) = (Frame::empty(), Some(first), (recipe.size, recipe.size));
        Ok(Self { recipe, decoder, clock, painter, shown, used, repeats, carried, upcoming, shared, gap, size, frames })
    }

    /// The length that the file claims.
    pub fn expected_seconds(&self) -> Option<f64> {
        self.decoder.container().claimed_end().map(|end| end - self.clock.origin_seconds())
    }

    /// Whether every run gives the clips read so far.
    pub fn is_repeatable(&self) -> bool {
        self.decoder.is_repeatable()
    }

    /// Fills `clip`; black frames complete one that runs past the end.
    /// Returns how many clips in a row have this content, which is 0 after the end.
    pub fn read(&mut self, clip: &mut Clip) -> Result<usize, Failure> {
        let Recipe { window, stride, crop, .. } = self.recipe;
        while self.gap > 0 && self.advance()? {
            self.gap -= self.take(self.gap);
        }
        if !crop && self.advance()? && self.carried.is_empty() {
            self.size = self.painter.size(&self.shown)?;
        }
        (clip.width, clip.height) = self.size;
        let frame_bytes = clip.frame_bytes();
        clip.pixels.resize(window * frame_bytes, 0);
        clip.pixels[..self.shared.len()].copy_from_slice(&self.shared);

        let mut filled = self.shared.len() / frame_bytes;
        while filled < window && self.advance()? {
            let count = self.take(window - filled);
            let (frame, copies) = clip.pixels[filled * frame_bytes..][..count * frame_bytes].split_at_mut(frame_bytes);
            if self.carried.is_empty() {
                self.painter.paint(&mut self.shown, frame)?;
                if self.repeats > 0 {
                    self.carried.extend_from_slice(frame);
                }
            } else {
                frame.copy_from_slice(&self.carried);
            }
            copies.chunks_exact_mut(frame_bytes).for_each(|copy| copy.copy_from_slice(frame));
            filled += count;
        }
        if filled == 0 {
            return Ok(0);
        }
        clip.pixels[filled * frame_bytes..].fill(0);
        self.shared.clear();
        self.shared.extend_from_slice(&clip.pixels[stride.min(filled) * frame_bytes..filled * frame_bytes]);
        self.gap = stride.saturating_sub(window);

        // One picture that fills this whole clip may fill the next ones too.
        let further = if self.used >= window { self.repeats / stride } else { 0 };
        self.take(further * stride);
        Ok(1 + further)
    }

    /// Uses up to `wanted` of the frames that the picture on screen has left.
    fn take(&mut self, wanted: usize) -> usize {
        let count = wanted.min(self.repeats);
        (self.used, self.repeats, self.frames) = (self.used + count, self.repeats - count, self.frames + count);
        count
    }

    /// Moves on to a picture that has frames left to fill, if there is one.
    fn advance(&mut self) -> Result<bool, Failure> {
        while self.repeats == 0 {
            let Some(upcoming) = &mut self.upcoming else { return Ok(false) };
            std::mem::swap(&mut self.shown, upcoming);
            self.carried.clear();
            self.used = 0;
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

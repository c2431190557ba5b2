//! Joins a video's pictures into clips.

use std::path::Path;

use ffmpeg_next::frame::Video as Frame;
use reelpack_dataset::store::{Failure, Recipe};
use reelpack_pictures::Analysis;
use serde::{Deserialize, Serialize};

use crate::analysis::Watcher;
use crate::clock::Clock;
use crate::container::Container;
use crate::decoder::{self, Decoder};
use crate::machine;
use crate::picture::Painter;
use crate::size::Size;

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
    /// Whether it is HDR, which MMPT leaves washed out.
    pub tone_mapped: bool,
}

/// Reads one video as clips. It holds two pictures, however long the video is.
pub struct ClipReader {
    recipe: Recipe,
    decoder: Decoder,
    clock: Clock,
    painter: Painter,
    /// Set if the pictures are analysed on the way.
    watcher: Option<Watcher>,
    shown: Shown,
    /// The picture that replaces it; `None` after the last.
    upcoming: Option<Frame>,
    /// The frames that the next clip shares with the last one.
    shared: Vec<u8>,
    /// The frames to pass over before the next clip.
    gap: usize,
    /// Of the latest frame.
    size: Size,
    /// The output frames that have been used or passed over.
    frames: usize,
}

/// The picture that is on screen.
struct Shown {
    picture: Frame,
    /// The output frames that it has filled.
    frames_filled: usize,
    frames_left: usize,
    /// Its scaled pixels, if they may be needed for the next clip.
    scaled: Vec<u8>,
}

impl ClipReader {
    /// With several `codec_threads`, how damage is concealed differs from run to run: check
    /// [`Self::is_repeatable`].
    pub fn open(path: &Path, recipe: Recipe, codec_threads: usize) -> Result<Self, Failure> {
        Self::open_with(path, recipe, codec_threads, false)
    }

    /// If it `analyzes`, every picture is decoded, even one that no clip shows, for [`Self::take_analysis`].
    pub fn open_with(path: &Path, recipe: Recipe, codec_threads: usize, analyzes: bool) -> Result<Self, Failure> {
        match machine::watch(|| Self::at_first_picture(path, recipe, codec_threads, analyzes)) {
            // It may be the threads that the machine has no room for.
            Err(_) if codec_threads > 1 => Self::open_with(path, recipe, 1, analyzes),
            opened => opened,
        }
    }

    fn at_first_picture(path: &Path, recipe: Recipe, codec_threads: usize, analyzes: bool) -> Result<Self, Failure> {
        let container = Container::open(path)?;
        let mut clock = Clock::new(&container, recipe.fps);
        let painter = Painter::new(&container, recipe);
        let mut watcher = analyzes.then(|| Watcher::new(&container));
        let mut decoder = Decoder::open(container, codec_threads, clock.grid().filter(|_| !analyzes))?;
        let mut first = Frame::empty();
        if !decoder.next(&mut first)? {
            return Err(decoder::no_picture());
        }
        clock.start(&first);
        watcher.iter_mut().try_for_each(|watcher| watcher.see(0.0, &first))?;
        Ok(Self {
            recipe,
            decoder,
            clock,
            painter,
            watcher,
            shown: Shown { picture: Frame::empty(), frames_filled: 0, frames_left: 0, scaled: Vec::new() },
            upcoming: Some(first),
            shared: Vec::new(),
            gap: 0,
            size: Size::square(recipe.size),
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

    /// Fills `clip`; black frames complete one that runs past the end.
    /// Returns how many clips in a row have this content, which is 0 after the end.
    pub fn read(&mut self, clip: &mut Clip) -> Result<usize, Failure> {
        machine::watch(|| self.next_clip(clip))
    }

    fn next_clip(&mut self, clip: &mut Clip) -> Result<usize, Failure> {
        self.pass_gap()?;
        self.shape(clip)?;
        let filled = self.fill(clip)?;
        if filled == 0 {
            return Ok(0);
        }
        self.prepare_next(clip, filled);
        Ok(1 + self.take_still_clips())
    }

    fn pass_gap(&mut self) -> Result<(), Failure> {
        while self.gap > 0 && self.advance()? {
            self.gap -= self.take(self.gap);
        }
        Ok(())
    }

    /// Gives `clip` its size, which without a crop is that of its own picture.
    fn shape(&mut self, clip: &mut Clip) -> Result<(), Failure> {
        if !self.recipe.crop && self.advance()? && self.shown.scaled.is_empty() {
            self.size = self.painter.size(&self.shown.picture)?;
        }
        clip.width = self.size.width;
        clip.height = self.size.height;
        clip.pixels.resize(self.recipe.window * clip.frame_bytes(), 0);
        Ok(())
    }

    /// Returns how many of the clip's frames come from the video.
    fn fill(&mut self, clip: &mut Clip) -> Result<usize, Failure> {
        let frame_bytes = clip.frame_bytes();
        clip.pixels[..self.shared.len()].copy_from_slice(&self.shared);
        let mut filled = self.shared.len() / frame_bytes;
        while filled < self.recipe.window && self.advance()? {
            let count = self.take(self.recipe.window - filled);
            let frames = &mut clip.pixels[filled * frame_bytes..][..count * frame_bytes];
            let (first, copies) = frames.split_at_mut(frame_bytes);
            self.paint(first)?;
            copies.chunks_exact_mut(frame_bytes).for_each(|copy| copy.copy_from_slice(first));
            filled += count;
        }
        if filled > 0 {
            clip.pixels[filled * frame_bytes..].fill(0);
        }
        Ok(filled)
    }

    /// Writes the picture on screen into `frame`. It is scaled only once, however many clips show it.
    fn paint(&mut self, frame: &mut [u8]) -> Result<(), Failure> {
        if !self.shown.scaled.is_empty() {
            frame.copy_from_slice(&self.shown.scaled);
            return Ok(());
        }
        self.painter.paint(&mut self.shown.picture, frame)?;
        if self.shown.frames_left > 0 {
            self.shown.scaled.extend_from_slice(frame);
        }
        Ok(())
    }

    /// Notes how the next clip lies to this one, of which `filled` frames come from the video.
    fn prepare_next(&mut self, clip: &Clip, filled: usize) {
        let Recipe { window, stride, .. } = self.recipe;
        let frame_bytes = clip.frame_bytes();
        self.shared.clear();
        self.shared.extend_from_slice(&clip.pixels[stride.min(filled) * frame_bytes..filled * frame_bytes]);
        self.gap = stride.saturating_sub(window);
    }

    /// One picture that has filled a whole clip may fill the next ones too. Passes over those, and counts them.
    fn take_still_clips(&mut self) -> usize {
        if self.shown.frames_filled < self.recipe.window {
            return 0;
        }
        let clips = self.shown.frames_left / self.recipe.stride;
        self.take(clips * self.recipe.stride);
        clips
    }

    /// Uses up to `wanted` of the frames that the picture on screen has left.
    fn take(&mut self, wanted: usize) -> usize {
        let count = wanted.min(self.shown.frames_left);
        self.shown.frames_filled += count;
        self.shown.frames_left -= count;
        self.frames += count;
        count
    }

    /// Moves on to a picture that has frames left to fill, if there is one.
    fn advance(&mut self) -> Result<bool, Failure> {
        while self.shown.frames_left == 0 {
            let Some(upcoming) = &mut self.upcoming else { return Ok(false) };
            std::mem::swap(&mut self.shown.picture, upcoming);
            self.shown.scaled.clear();
            self.shown.frames_filled = 0;
            self.shown.frames_left = if self.decoder.next(upcoming)? {
                let frames = self.clock.frames_until(upcoming)?;
                self.watcher.iter_mut().try_for_each(|watcher| watcher.see(self.clock.latest_start(), upcoming))?;
                frames
            } else {
                self.upcoming = None;
                self.clock.frames_until_end()?
            };
        }
        Ok(true)
    }

    /// `None` unless it was asked for, and the last picture has been read.
    pub fn take_analysis(&mut self) -> Option<Analysis> {
        Some(self.watcher.take_if(|_| self.upcoming.is_none())?.finish(self.clock.seconds()))
    }

    /// Complete once [`Self::read`] has returned 0.
    pub fn findings(&self) -> Findings {
        let ended = self.upcoming.is_none();
        Findings {
            frames: self.frames,
            errors: self.decoder.errors(),
            truncation: self.decoder.truncation(self.clock.origin_seconds(), self.clock.seconds()).filter(|_| ended),
            reshaped: self.painter.reshaped(),
            tone_mapped: self.painter.tone_mapped(),
        }
    }
}

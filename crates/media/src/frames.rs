//! Makes clips of pictures that have been decoded elsewhere.

use std::path::Path;

use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame::Video as Frame;
use reelpack_dataset::SharedFile;
use reelpack_dataset::store::{Cause, Failure, Recipe};

use crate::limits;
use crate::picture::Painter;
use crate::reader::Clip;
use crate::size::Size;

/// Reads a file of `[frame][row][column][rgb]`, whose frames are taken to come at the recipe's rate.
pub struct FrameReader {
    file: SharedFile,
    size: Size,
    recipe: Recipe,
    painter: Painter,
    /// The first frame of the next clip.
    next: usize,
}

impl FrameReader {
    pub fn open(path: &Path, width: u32, height: u32, recipe: Recipe) -> Result<Self, Failure> {
        let file = SharedFile::open(path).map_err(|error| Cause::Unreadable.because(error))?;
        let size = Size { width: width as usize, height: height as usize };
        limits::check_size(size)?;
        Ok(Self { file, size, recipe, painter: Painter::of_plain_pictures(recipe), next: 0 })
    }

    /// As [`ClipReader::read`](crate::ClipReader::read).
    pub fn read(&mut self, clip: &mut Clip) -> Result<usize, Failure> {
        let frames = (self.file.bytes() as usize).checked_div(self.size.rgb_bytes()).unwrap_or(0);
        if self.next >= frames {
            return Ok(0);
        }
        clip.pixels.clear();
        for number in self.next..frames.min(self.next + self.recipe.window) {
            let mut picture = self.picture(number)?;
            let size = self.painter.size(&picture)?;
            clip.width = size.width;
            clip.height = size.height;
            let start = clip.pixels.len();
            clip.pixels.resize(start + size.rgb_bytes(), 0);
            self.painter.paint(&mut picture, &mut clip.pixels[start..])?;
        }
        clip.pixels.resize(self.recipe.window * clip.frame_bytes(), 0);
        self.next += self.recipe.stride;
        Ok(1)
    }

    fn picture(&self, number: usize) -> Result<Frame, Failure> {
        let len = self.size.rgb_bytes();
        let bytes = self.file.read_at((number * len) as u64, len).map_err(|error| Cause::Unreadable.because(error))?;
        let mut picture = Frame::new(Pixel::RGB24, self.size.width as u32, self.size.height as u32);
        let stride = picture.stride(0);
        for (target, row) in picture.data_mut(0).chunks_mut(stride).zip(bytes.chunks(3 * self.size.width)) {
            target[..row.len()].copy_from_slice(row);
        }
        Ok(picture)
    }
}

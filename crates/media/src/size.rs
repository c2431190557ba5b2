//! The size of a picture, and the part of it that a recipe keeps.

use ffmpeg_next::frame::Video as Frame;
use reelpack_dataset::store::Recipe;

/// In pixels.
#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

/// A rectangle within a picture.
#[derive(Clone, Copy)]
pub struct Crop {
    pub left: usize,
    pub top: usize,
    pub size: Size,
}

impl Size {
    pub fn of(picture: &Frame) -> Self {
        Self { width: picture.width() as usize, height: picture.height() as usize }
    }

    pub fn square(side: usize) -> Self {
        Self { width: side, height: side }
    }

    pub fn transposed(self) -> Self {
        Self { width: self.height, height: self.width }
    }

    pub fn rgb_bytes(self) -> usize {
        self.width * self.height * 3
    }

    /// What the recipe keeps of a picture that has been scaled to this size.
    pub fn crop(self, recipe: &Recipe) -> Crop {
        let size = if recipe.crop { Self::square(recipe.size) } else { self };
        Crop { left: (self.width - size.width) / 2, top: (self.height - size.height) / 2, size }
    }
}

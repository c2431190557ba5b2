//! How a video becomes clips.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub fps: f64,
    /// The short side, in pixels.
    pub size: usize,
    /// Whether only the central square is kept. If not, a clip must be one frame.
    pub crop: bool,
    /// Frames in a clip.
    pub window: usize,
    /// Frames from the start of one clip to that of the next.
    pub stride: usize,
    pub scaler: Scaler,
    pub hflip: bool,
    /// If there is one, it scales the picture, and `size` is that of the square that is kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub processor: Option<Processor>,
}

/// What a model's own image processor does. It resizes the whole picture in RGB, with Pillow's filters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Processor {
    /// The short side after resizing, in pixels.
    pub side: usize,
    /// If not, the long side gets that length too.
    pub keeps_aspect: bool,
    pub pixels: PixelScale,
}

/// A network takes `(pixel - mean) / deviation`, on a scale on which white is `white`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PixelScale {
    pub white: f32,
    /// Of red, green and blue.
    pub mean: [f32; 3],
    pub deviation: [f32; 3],
}

impl PixelScale {
    pub const IMAGENET: Self = Self { white: 1.0, mean: [0.485, 0.456, 0.406], deviation: [0.229, 0.224, 0.225] };

    /// A byte of each colour becomes `byte * factor + offset`.
    pub fn factors(self) -> [f32; 3] {
        self.deviation.map(|deviation| self.white / 255.0 / deviation)
    }

    pub fn offsets(self) -> [f32; 3] {
        [0, 1, 2].map(|colour| -self.mean[colour] / self.deviation[colour])
    }
}

impl Recipe {
    /// Clips of the central square that follow each other without a gap.
    pub const fn new(fps: f64, size: usize, window: usize) -> Self {
        Self { fps, size, crop: true, window, stride: window, scaler: Scaler::Bicubic, hflip: false, processor: None }
    }

    pub fn rows_per_second(&self) -> f64 {
        self.fps / self.stride as f64
    }

    /// The width and height that are kept of a picture scaled to this size.
    pub fn kept(&self, scaled: (usize, usize)) -> (usize, usize) {
        if self.crop { (self.size, self.size) } else { scaled }
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { fps, size, crop, window, stride, .. } = *self;
        write!(f, "{fps} fps, {size} px{}, {window}", if crop { "" } else { " uncropped" })?;
        if stride != window {
            write!(f, " of every {stride}")?;
        }
        f.write_str(if stride == 1 { " frame a row" } else { " frames a row" })
    }
}

//! From a video file to clips of RGB bytes, one clip at a time.
//!
//! [`container`] opens the file, [`decoder`] gives its pictures, [`clock`] says how many frames of
//! the output each picture fills, and [`picture`] scales those that fill any. [`reader`] joins
//! them into the clips of a [`Recipe`].

mod clock;
mod container;
mod decoder;
#[allow(unsafe_code)]
mod ffi;
mod orientation;
mod picture;
mod reader;
mod shortcut;
mod thumbnails;

use serde::{Deserialize, Serialize};

pub use reader::{Clip, ClipReader};
pub use reelpack_dataset::store::{Cause, Failure, Recipe, Scaler};
pub use thumbnails::{Thumbnail, thumbnails};

/// The most pixels in a picture: 8192 x 8192, twice 8K.
pub const MAX_PIXELS: u64 = 1 << 26;
/// The longest video, in seconds.
pub const MAX_SECONDS: f64 = 48.0 * 3600.0;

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

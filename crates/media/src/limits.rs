//! The largest videos that are decoded.

use reelpack_dataset::store::{Cause, Failure};

use crate::size::Size;

/// The most pixels in a picture: 8192 x 8192, twice 8K.
pub const MAX_PIXELS: u64 = 1 << 26;
/// The longest video, in seconds.
pub const MAX_SECONDS: f64 = 48.0 * 3600.0;

pub fn check_size(Size { width, height }: Size) -> Result<(), Failure> {
    if width as u64 * height as u64 > MAX_PIXELS {
        return Err(Cause::TooLarge.because(format_args!("{width}x{height} is over the limit of 8192x8192 pixels")));
    }
    Ok(())
}

pub fn check_length(seconds: f64) -> Result<(), Failure> {
    if seconds > MAX_SECONDS {
        let hours = seconds / 3600.0;
        let limit = MAX_SECONDS / 3600.0;
        return Err(Cause::TooLong.because(format_args!("it lasts {hours:.1} hours or more, and the limit is {limit}")));
    }
    Ok(())
}

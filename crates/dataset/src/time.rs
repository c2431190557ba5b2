//! Which rows of a video show which seconds.

use std::ops::Range;

/// At rates such as 0.8, a time on the border of two rows may land a rounding error off it.
const SLACK: f64 = 1e-9;

/// The rows that the time from `start` to `end` touches, in a video without end.
pub(crate) fn rows_touched([start, end]: [f64; 2], rows_per_second: f64) -> Range<usize> {
    (start * rows_per_second + SLACK) as usize..(end * rows_per_second - SLACK).ceil() as usize
}

/// The rows of a video that show the time from `start` to `end`, in seconds. There is at least one,
/// unless it starts after the last.
pub fn rows_between(seconds: [f64; 2], rows_per_second: f64, rows: usize) -> Option<Range<usize>> {
    let Range { start, end } = rows_touched(seconds, rows_per_second);
    (start < rows).then(|| start..end.clamp(start + 1, rows))
}

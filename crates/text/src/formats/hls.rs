//! WebVTT that was joined from the segments of an HLS stream, each of which may count from its own zero.

use reelpack_dataset::table::seconds;

const MAP: &str = "X-TIMESTAMP-MAP=";
const TICKS_A_SECOND: f64 = 90_000.0;
/// The stream's clock has 33 bits.
const WRAP_SECONDS: f64 = (1_u64 << 33) as f64 / TICKS_A_SECOND;

pub struct Segments(Vec<Segment>);

struct Segment {
    line: usize,
    /// When its cues' zero is, on the stream's clock.
    zero: f64,
}

impl Segments {
    pub fn find(lines: &[&str]) -> Self {
        let segment = |(line, text): (usize, &&str)| Some(Segment { line, zero: zero(text.strip_prefix(MAP)?)? });
        Self(lines.iter().enumerate().filter_map(segment).collect())
    }

    pub fn are_joined(&self) -> bool {
        self.0.len() > 1
    }

    /// Seconds to add to a cue at this line. The video starts with the first segment, wherever the clock then stood.
    pub fn shift_at(&self, line: usize) -> f64 {
        let earlier = &self.0[..self.0.partition_point(|segment| segment.line < line)];
        let shift = earlier.first().zip(earlier.last()).map_or(0.0, |(first, last)| last.zero - first.zero);
        if shift < -WRAP_SECONDS / 2.0 { shift + WRAP_SECONDS } else { shift }
    }
}

/// Of `MPEGTS:900000,LOCAL:00:00:00.000`, in either order.
fn zero(map: &str) -> Option<f64> {
    let value = |name| map.split(',').find_map(|part| seconds(part.trim().strip_prefix(name)?));
    Some(value("MPEGTS:")? / TICKS_A_SECOND - value("LOCAL:")?)
}

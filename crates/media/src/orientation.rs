//! How a picture must be turned to be seen upright.

use ffmpeg_next::Stream;
use ffmpeg_next::codec::packet::side_data;

/// The turns and flips of a display matrix, to the nearest right angle.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Orientation {
    pub transposed: bool,
    /// After transposing.
    mirrored: bool,
    upside_down: bool,
}

impl Orientation {
    pub fn of_track(stream: &Stream) -> Self {
        let matrix = stream.side_data().find(|data| data.kind() == side_data::Type::DisplayMatrix);
        matrix.and_then(|matrix| Self::from_matrix(matrix.data())).unwrap_or_default()
    }

    pub fn from_matrix(bytes: &[u8]) -> Option<Self> {
        let [a, b, _, c, d, ..]: [i32; 9] = bytemuck::try_pod_read_unaligned(bytes).ok()?;
        let transposed = b.unsigned_abs() > a.unsigned_abs();
        let (across, down) = if transposed { (c, b) } else { (a, d) };
        Some(Self { transposed, mirrored: across < 0, upside_down: down < 0 })
    }

    pub fn filters(self) -> &'static str {
        match (self.transposed, self.mirrored, self.upside_down) {
            (false, false, false) => "",
            (false, true, false) => "hflip,",
            (false, false, true) => "vflip,",
            (false, true, true) => "hflip,vflip,",
            (true, false, false) => "transpose=cclock_flip,",
            (true, true, false) => "transpose=clock,",
            (true, false, true) => "transpose=cclock,",
            (true, true, true) => "transpose=clock_flip,",
        }
    }
}

//! How a picture must be turned to be seen upright.

use ffmpeg_next::Stream;
use ffmpeg_next::codec::packet::side_data;
use ffmpeg_next::frame::{self, Video as Frame};
use reelpack_pictures::Miniature;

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

    /// A picture may bring a matrix of its own.
    pub fn updated_by(self, picture: &Frame) -> Self {
        let matrix = picture.side_data(frame::side_data::Type::DisplayMatrix);
        matrix.and_then(|matrix| Self::from_matrix(matrix.data())).unwrap_or(self)
    }

    pub fn turn(self, miniature: &mut Miniature) {
        miniature.turn(self.transposed, self.mirrored, self.upside_down);
    }

    /// The matrix takes the point `(x, y)` to `(a x + c y, b x + d y)`.
    fn from_matrix(bytes: &[u8]) -> Option<Self> {
        let [a, b, _, c, d, ..]: [i32; 9] = bytemuck::try_pod_read_unaligned(bytes).ok()?;
        let transposed = b.unsigned_abs() > a.unsigned_abs();
        let across = if transposed { c } else { a };
        let down = if transposed { b } else { d };
        Some(Self { transposed, mirrored: across < 0, upside_down: down < 0 })
    }

    /// FFmpeg's filters that do it, each followed by a comma.
    pub fn filters(self) -> &'static str {
        match self {
            Self { transposed: false, mirrored: false, upside_down: false } => "",
            Self { transposed: false, mirrored: true, upside_down: false } => "hflip,",
            Self { transposed: false, mirrored: false, upside_down: true } => "vflip,",
            Self { transposed: false, mirrored: true, upside_down: true } => "hflip,vflip,",
            Self { transposed: true, mirrored: false, upside_down: false } => "transpose=cclock_flip,",
            Self { transposed: true, mirrored: true, upside_down: false } => "transpose=clock,",
            Self { transposed: true, mirrored: false, upside_down: true } => "transpose=cclock,",
            Self { transposed: true, mirrored: true, upside_down: true } => "transpose=clock_flip,",
        }
    }
}

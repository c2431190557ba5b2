//! swscale's two conversions from sums with 19 bits of fraction to `0x00bbggrr`, with its own rounding.

use ffmpeg_next::color;
use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame::Video as Frame;

use crate::ffi::ChromaFactors;

/// How luma is stretched to reach from 0 to 255.
struct Levels {
    contrast: i32,
    black: i32,
    /// Where swscale's table has luma 0.
    origin: i32,
}

const FULL_RANGE: Levels = Levels { contrast: 1 << 16, black: 0, origin: 384 };
const LIMITED_RANGE: Levels = Levels { contrast: (255 << 16) / 219, black: 16 << 16, origin: 326 };

#[derive(Clone, Copy)]
pub struct Colours {
    /// With 16 bits of fraction, as are `black` and `chroma`.
    contrast: i32,
    black: i32,
    chroma: ChromaFactors,
    /// The same in steps of luma.
    chroma_in_luma: ChromaFactors,
    /// Where luma 0 falls on the ramp that the offsets index.
    ramp_start: i32,
}

impl Colours {
    pub fn of(model: &Frame) -> Self {
        let is_full_range = model.format() == Pixel::YUVJ420P || model.color_range() == color::Range::JPEG;
        let Levels { contrast, black, origin } = if is_full_range { FULL_RANGE } else { LIMITED_RANGE };
        let mut chroma = ChromaFactors::of(model.color_space());
        if is_full_range {
            chroma = chroma.map(|factor| factor * 224 / 255);
        }
        let chroma_in_luma = chroma.map(|factor| (((i64::from(factor) << 16) + 0x8000) / i64::from(contrast)) as i32);
        let ramp_start = origin * contrast - (384 << 16) - black + 0x8000;
        Self { contrast, black, chroma, chroma_in_luma, ramp_start }
    }

    /// How far along the luma ramp this chroma moves each of red, green and blue.
    #[inline(always)]
    pub fn luma_offsets(self, u: i32, v: i32) -> [i32; 3] {
        let u = to_byte_scale(u).clamp(0, 255);
        let v = to_byte_scale(v).clamp(0, 255);
        let ChromaFactors { v_to_red, u_to_blue, u_to_green, v_to_green } = self.chroma_in_luma;
        let offset = |value: i32, factor: i32| ((value * factor) >> 16) - (factor >> 9);
        [offset(v, v_to_red), offset(u, u_to_green) + offset(v, v_to_green), offset(u, u_to_blue)]
    }

    /// The conversion for columns that share their chroma.
    #[inline(always)]
    pub fn by_offsets(self, y: i32, [red, green, blue]: [i32; 3]) -> u32 {
        let ramp =
            |offset: i32| (((to_byte_scale(y) + offset) * self.contrast + self.ramp_start) >> 16).clamp(0, 255) as u32;
        ramp(red) | ramp(green) << 8 | ramp(blue) << 16
    }

    /// The conversion for columns that each have their own.
    #[inline(always)]
    pub fn by_matrix(self, y: i32, u: i32, v: i32) -> u32 {
        let narrow = |factor: i32| (factor + 4) >> 3;
        let centre = |sum: i32, zero: i32| (sum + (1 << 9) - (zero << 3)) >> 10;
        let u = centre(u, 128 << 16);
        let v = centre(v, 128 << 16);
        let y = centre(y, self.black).wrapping_mul(narrow(self.contrast)).wrapping_add(1 << 21);
        let term = |value: i32, factor: i32| value.wrapping_mul(narrow(factor));
        let byte = |terms: i32| (y.wrapping_add(terms) >> 22).clamp(0, 255) as u32;
        let red = byte(term(v, self.chroma.v_to_red));
        let green = byte(term(u, self.chroma.u_to_green).wrapping_add(term(v, self.chroma.v_to_green)));
        let blue = byte(term(u, self.chroma.u_to_blue));
        red | green << 8 | blue << 16
    }
}

#[inline(always)]
fn to_byte_scale(sum: i32) -> i32 {
    (sum + (1 << 18)) >> 19
}

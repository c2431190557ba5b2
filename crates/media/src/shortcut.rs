//! A quicker way to swscale's very pixels, for ordinary 4:2:0 video.
//!
//! swscale scales the columns that the crop throws away, and has no vector code for its last step
//! to RGB. So we measure its filters, apply them to the pixels that are kept, and convert with its
//! integer arithmetic. [`super::picture`] uses this only after it has matched swscale on a test
//! picture, so another FFmpeg can make it unused but not wrong.

use std::ops::Range;

use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame::Video as Frame;
use ffmpeg_next::software::scaling::{Context, Flags};
use reelpack_kernels::{Isa, Resizer, vectorized};

use super::{Recipe, Scaler, ffi};

/// Bits of fraction in swscale's weights across and down.
const WEIGHT_BITS: [u32; 2] = [14, 12];

pub struct Shortcut {
    isa: Isa,
    kept_width: usize,
    luma: Resizer,
    chroma: Resizer,
    planes: [Vec<i32>; 3],
    colours: Colours,
    /// The frame's first column, if two columns share their chroma. With an odd width none do.
    shared_chroma_from: Option<usize>,
}

impl Shortcut {
    /// For pictures like `model`, scaled to `width` by `height`.
    pub fn new(model: &Frame, (width, height): (usize, usize), recipe: &Recipe) -> Option<Self> {
        let (isa, (kept_width, kept_height)) = (Isa::available()[0], recipe.kept((width, height)));
        let is_top_down = |plane| model.stride(plane).cast_signed() > 0;
        let is_ordinary = matches!(model.format(), Pixel::YUV420P | Pixel::YUVJ420P) && (0..3).all(is_top_down);
        if isa == Isa::PORTABLE || !is_ordinary {
            return None;
        }
        let (left, top) = ((width - kept_width) / 2, (height - kept_height) / 2);
        let resizer = |plane: usize, width: usize, columns: Range<usize>| {
            let (from_width, from_height) = (model.plane_width(plane) as usize, model.plane_height(plane) as usize);
            let across = measure(0, from_width, width, columns, recipe.scaler)?;
            Resizer::new(
                isa,
                from_width,
                &across,
                &measure(1, from_height, height, top..top + kept_height, recipe.scaler)?,
            )
        };
        let shared_chroma_from = width.is_multiple_of(2).then_some(left);
        let chroma = match shared_chroma_from {
            Some(_) => resizer(1, width / 2, left / 2..(left + kept_width).div_ceil(2)),
            None => resizer(1, width, left..left + kept_width),
        };
        let luma = resizer(0, width, left..left + kept_width)?;
        Some(Self {
            isa,
            kept_width,
            luma,
            chroma: chroma?,
            planes: Default::default(),
            colours: Colours::of(model),
            shared_chroma_from,
        })
    }

    pub fn paint(&mut self, picture: &Frame, frame: &mut [u8]) {
        for (index, plane) in self.planes.iter_mut().enumerate() {
            let resizer = if index == 0 { &mut self.luma } else { &mut self.chroma };
            resizer.resize(picture.data(index), picture.stride(index), plane);
        }
        let Self { kept_width, colours, shared_chroma_from, planes: [y, u, v], .. } = self;
        let (kept_width, colours, chroma_stride) = (*kept_width, *colours, self.chroma.stride());
        let rows =
            y.chunks_exact(self.luma.stride()).zip(u.chunks_exact(chroma_stride).zip(v.chunks_exact(chroma_stride)));
        let (mut pixels, mut offsets) = (vec![0_u32; kept_width], [(); 3].map(|()| vec![[0; 2]; chroma_stride]));
        vectorized(
            self.isa,
            #[inline(always)]
            || {
                for ((y, (u, v)), target) in rows.zip(frame.chunks_exact_mut(kept_width * 3)) {
                    let (y, pixels) = (&y[..kept_width], &mut pixels[..kept_width]);
                    if let Some(left) = *shared_chroma_from {
                        let [r, g, b] = offsets.each_mut().map(|offsets| &mut offsets[..chroma_stride]);
                        for x in 0..chroma_stride {
                            let [red, green, blue] = colours.luma_offsets(u[x], v[x]);
                            (r[x], g[x], b[x]) = ([red; 2], [green; 2], [blue; 2]);
                        }
                        let [r, g, b] = [r, g, b].map(|offsets| &offsets.as_flattened()[left % 2..][..kept_width]);
                        for x in 0..kept_width {
                            pixels[x] = colours.by_offsets(y[x], [r[x], g[x], b[x]]);
                        }
                    } else {
                        let (u, v) = (&u[..kept_width], &v[..kept_width]);
                        for x in 0..kept_width {
                            pixels[x] = colours.by_matrix(y[x], u[x], v[x]);
                        }
                    }
                    pack(pixels, target);
                }
            },
        );
    }
}

/// Drops the fourth byte of each pixel.
#[inline(always)]
fn pack(pixels: &[u32], target: &mut [u8]) {
    let (fours, rest) = pixels.as_chunks::<4>();
    let (twelves, tail) = target.as_chunks_mut::<12>();
    for (&[a, b, c, d], target) in fours.iter().zip(twelves) {
        target[..8].copy_from_slice(&(u64::from(a) | u64::from(b) << 24 | u64::from(c) << 48).to_le_bytes());
        target[8..].copy_from_slice(&(c >> 16 | d << 8).to_le_bytes());
    }
    for (pixel, target) in rest.iter().zip(tail.chunks_exact_mut(3)) {
        target.copy_from_slice(&pixel.to_le_bytes()[..3]);
    }
}

/// The filters that swscale uses for `outputs` when it scales `from` samples to `to` along an axis
/// (0 across, 1 down). They show in its 16-bit response to combs of impulses on a grey ground.
fn measure(
    axis: usize,
    from: usize,
    to: usize,
    outputs: Range<usize>,
    scaler: Scaler,
) -> Option<Vec<(usize, Vec<i16>)>> {
    const GROUND: u8 = 64;
    if from == to {
        return Some(outputs.map(|output| (output, vec![1 << WEIGHT_BITS[axis]])).collect());
    }
    // Longer than any filter, so that each output sees one tooth of a comb.
    let period = 4 * from.div_ceil(to) + 8;
    let oriented = |along: usize, other: usize| if axis == 0 { (along, other) } else { (other, along) };
    let ((width, height), (new_width, new_height)) = (oriented(from, period), oriented(to, period));
    let (mut combs, mut response) = (Frame::new(Pixel::GRAY8, width as u32, height as u32), Frame::empty());
    combs.data_mut(0).fill(GROUND);
    for input in 0..from {
        let ((x, y), stride) = (oriented(input, input % period), combs.stride(0));
        combs.data_mut(0)[y * stride + x] = 2 * GROUND;
    }
    let flags = if scaler == Scaler::Bicubic { Flags::BICUBIC } else { Flags::BILINEAR };
    let context = Context::get(
        Pixel::GRAY8,
        width as u32,
        height as u32,
        Pixel::GRAY16LE,
        new_width as u32,
        new_height as u32,
        flags,
    );
    context.and_then(|mut context| context.run(&combs, &mut response)).ok()?;

    let filter = |output: usize| {
        let weight = |input: usize| {
            let (x, y) = oriented(output, input % period);
            let bytes = &response.data(0)[y * response.stride(0) + 2 * x..];
            let rise = i32::from(u16::from_le_bytes([bytes[0], bytes[1]])) - (i32::from(GROUND) << 8);
            (rise >> (14 - WEIGHT_BITS[axis])) as i16
        };
        let start = ((2 * output + 1) * from / (2 * to)).saturating_sub(period / 2);
        let mut used = (start..from.min(start + period)).filter(|&input| weight(input) != 0);
        let first = used.next()?;
        Some((first, (first..=used.next_back().unwrap_or(first)).map(weight).collect()))
    };
    outputs.map(filter).collect()
}

/// swscale's two conversions from sums with 19 bits of fraction to `0x00bbggrr`.
#[derive(Clone, Copy)]
struct Colours {
    /// With 16 bits of fraction, as are `black` and `chroma`.
    contrast: i32,
    black: i32,
    /// V into red, U into blue, U into green and V into green.
    chroma: [i32; 4],
    /// The same in steps of luma.
    chroma_in_luma: [i32; 4],
    /// Where luma 0 falls on the ramp that the offsets index.
    ramp_start: i32,
}

impl Colours {
    fn of(model: &Frame) -> Self {
        let full_range = model.format() == Pixel::YUVJ420P || model.color_range() == ffmpeg_next::color::Range::JPEG;
        let [red, blue, green_u, green_v] = ffi::colour_matrix(model.color_space());
        let chroma = [red, blue, -green_u, -green_v].map(|factor| if full_range { factor * 224 / 255 } else { factor });
        let (contrast, black, origin) = if full_range { (1 << 16, 0, 384) } else { ((255 << 16) / 219, 16 << 16, 326) };
        let chroma_in_luma = chroma.map(|factor| (((i64::from(factor) << 16) + 0x8000) / i64::from(contrast)) as i32);
        Self { contrast, black, chroma, chroma_in_luma, ramp_start: origin * contrast - (384 << 16) - black + 0x8000 }
    }

    /// How far along the luma ramp this chroma moves each of red, green and blue.
    #[inline(always)]
    fn luma_offsets(self, u: i32, v: i32) -> [i32; 3] {
        let (u, v) = (to_byte_scale(u).clamp(0, 255), to_byte_scale(v).clamp(0, 255));
        let offset =
            |value: i32, index: usize| ((value * self.chroma_in_luma[index]) >> 16) - (self.chroma_in_luma[index] >> 9);
        [offset(v, 0), offset(u, 2) + offset(v, 3), offset(u, 1)]
    }

    #[inline(always)]
    fn by_offsets(self, y: i32, [r, g, b]: [i32; 3]) -> u32 {
        let ramp =
            |offset: i32| (((to_byte_scale(y) + offset) * self.contrast + self.ramp_start) >> 16).clamp(0, 255) as u32;
        ramp(r) | ramp(g) << 8 | ramp(b) << 16
    }

    #[inline(always)]
    fn by_matrix(self, y: i32, u: i32, v: i32) -> u32 {
        let narrow = |factor: i32| (factor + 4) >> 3;
        let centre = |sum: i32, zero: i32| (sum + (1 << 9) - (zero << 3)) >> 10;
        let (u, v) = (centre(u, 128 << 16), centre(v, 128 << 16));
        let y = centre(y, self.black).wrapping_mul(narrow(self.contrast)).wrapping_add(1 << 21);
        let term = |value: i32, index: usize| value.wrapping_mul(narrow(self.chroma[index]));
        let byte = |terms: i32| (y.wrapping_add(terms) >> 22).clamp(0, 255) as u32;
        byte(term(v, 0)) | byte(term(u, 2).wrapping_add(term(v, 3))) << 8 | byte(term(u, 1)) << 16
    }
}

#[inline(always)]
fn to_byte_scale(sum: i32) -> i32 {
    (sum + (1 << 18)) >> 19
}

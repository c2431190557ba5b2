//! A quicker way to swscale's very pixels, for ordinary 4:2:0 video.
//!
//! swscale scales the columns that the crop throws away, and has no vector code for its last step
//! to RGB. So we measure its filters, apply them to the pixels that are kept, and convert with its
//! integer arithmetic. A painter uses this only after it has matched swscale on a test
//! picture, so another FFmpeg can make it unused but not wrong.

mod colours;
mod filters;

use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame::Video as Frame;
use reelpack_dataset::store::Recipe;
use reelpack_kernels::{Isa, Resizer, vectorized};

use crate::size::Size;
use colours::Colours;
use filters::{Axis, Scaling};

/// The planes of a picture.
const Y: usize = 0;
const U: usize = 1;
const V: usize = 2;

pub struct Shortcut {
    isa: Isa,
    kept_width: usize,
    luma: Resizer,
    chroma: Resizer,
    /// The kept part of each plane, scaled.
    planes: [Vec<i32>; 3],
    colours: Colours,
    /// The frame's first column, if two columns share their chroma. With an odd width none do.
    shared_chroma_from: Option<usize>,
}

impl Shortcut {
    /// For pictures like `model`; `None` if they are not of the ordinary kind.
    pub fn new(model: &Frame, scaled: Size, recipe: &Recipe) -> Option<Self> {
        let isa = Isa::available()[0];
        if isa == Isa::PORTABLE || !is_ordinary(model) {
            return None;
        }
        let crop = scaled.crop(recipe);
        let columns = crop.left..crop.left + crop.size.width;
        let rows = crop.top..crop.top + crop.size.height;
        let resizer = |plane: usize, width: usize, columns| {
            let from = Size { width: model.plane_width(plane) as usize, height: model.plane_height(plane) as usize };
            let across = Scaling { axis: Axis::Across, from: from.width, to: width, scaler: recipe.scaler };
            let down = Scaling { axis: Axis::Down, from: from.height, to: scaled.height, scaler: recipe.scaler };
            Resizer::new(isa, from.width, &across.filters(columns)?, &down.filters(rows.clone())?)
        };
        let shares_chroma = scaled.width.is_multiple_of(2);
        let chroma = if shares_chroma {
            resizer(U, scaled.width / 2, columns.start / 2..columns.end.div_ceil(2))?
        } else {
            resizer(U, scaled.width, columns.clone())?
        };
        Some(Self {
            isa,
            kept_width: crop.size.width,
            luma: resizer(Y, scaled.width, columns)?,
            chroma,
            planes: Default::default(),
            colours: Colours::of(model),
            shared_chroma_from: shares_chroma.then_some(crop.left),
        })
    }

    pub fn paint(&mut self, picture: &Frame, frame: &mut [u8]) {
        for (index, plane) in self.planes.iter_mut().enumerate() {
            let resizer = if index == Y { &mut self.luma } else { &mut self.chroma };
            resizer.resize(picture.data(index), picture.stride(index), plane);
        }
        self.convert(frame);
    }

    /// Turns the scaled planes into RGB.
    fn convert(&self, frame: &mut [u8]) {
        let Self { kept_width, colours, shared_chroma_from, .. } = *self;
        let luma_stride = self.luma.stride();
        let chroma_stride = self.chroma.stride();
        let mut pixels = vec![0_u32; kept_width];
        let mut offsets = Offsets::new(chroma_stride);
        vectorized(
            self.isa,
            #[inline(always)]
            || {
                for (number, target) in frame.chunks_exact_mut(kept_width * 3).enumerate() {
                    let row = Row {
                        y: &self.planes[Y][number * luma_stride..][..kept_width],
                        u: &self.planes[U][number * chroma_stride..][..chroma_stride],
                        v: &self.planes[V][number * chroma_stride..][..chroma_stride],
                    };
                    match shared_chroma_from {
                        Some(left) => row.convert_shared(colours, left, &mut offsets, &mut pixels),
                        None => row.convert_unshared(colours, &mut pixels),
                    }
                    pack(&pixels, target);
                }
            },
        );
    }
}

fn is_ordinary(picture: &Frame) -> bool {
    let is_top_down = |plane| picture.stride(plane).cast_signed() > 0;
    matches!(picture.format(), Pixel::YUV420P | Pixel::YUVJ420P) && [Y, U, V].into_iter().all(is_top_down)
}

/// One row of each scaled plane. Its loops index slices that were cut to the loop's length, so that they vectorise.
struct Row<'a> {
    y: &'a [i32],
    u: &'a [i32],
    v: &'a [i32],
}

/// Room for a row's offsets along the luma ramp, each twice over for the two columns that share it.
struct Offsets {
    red: Vec<[i32; 2]>,
    green: Vec<[i32; 2]>,
    blue: Vec<[i32; 2]>,
}

impl Offsets {
    fn new(pairs: usize) -> Self {
        Self { red: vec![[0; 2]; pairs], green: vec![[0; 2]; pairs], blue: vec![[0; 2]; pairs] }
    }
}

impl Row<'_> {
    /// For a row that begins at the column `left` of the scaled picture.
    #[inline(always)]
    fn convert_shared(&self, colours: Colours, left: usize, offsets: &mut Offsets, pixels: &mut [u32]) {
        let pairs = self.u.len();
        let v = &self.v[..pairs];
        let [reds, greens, blues] =
            [&mut offsets.red, &mut offsets.green, &mut offsets.blue].map(|all| &mut all[..pairs]);
        for x in 0..pairs {
            let [red, green, blue] = colours.luma_offsets(self.u[x], v[x]);
            reds[x] = [red; 2];
            greens[x] = [green; 2];
            blues[x] = [blue; 2];
        }
        let width = self.y.len();
        let pixels = &mut pixels[..width];
        let [reds, greens, blues] = [reds, greens, blues].map(|all| &all.as_flattened()[left % 2..][..width]);
        for x in 0..width {
            pixels[x] = colours.by_offsets(self.y[x], [reds[x], greens[x], blues[x]]);
        }
    }

    #[inline(always)]
    fn convert_unshared(&self, colours: Colours, pixels: &mut [u32]) {
        let width = self.y.len();
        let u = &self.u[..width];
        let v = &self.v[..width];
        let pixels = &mut pixels[..width];
        for x in 0..width {
            pixels[x] = colours.by_matrix(self.y[x], u[x], v[x]);
        }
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
    for (pixel, target) in rest.iter().zip(tail.as_chunks_mut::<3>().0) {
        target.copy_from_slice(&pixel.to_le_bytes()[..3]);
    }
}

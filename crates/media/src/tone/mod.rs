//! Turns an HDR picture, PQ or HLG, into the 8-bit SDR picture that a camera would have stored for the scene.
//!
//! That is then scaled like any other. Going straight to RGB would be simpler, but networks notice how swscale
//! rounds, and HDR video would get other features than SDR video for that alone.

mod colours;

use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame::Video as Frame;
use ffmpeg_next::{Error, color};

pub use colours::{ColourTags, Hdr};

use crate::graph::Graph;
use crate::size::Size;

/// A picture is first shrunk to so many times its final size. More would cost time, and change no feature.
const OVERSIZE: usize = 2;
const Y: usize = 0;
const U: usize = 1;
const V: usize = 2;

pub struct ToneMapper {
    hdr: Hdr,
    /// Gives 10-bit 4:2:0 in BT.2020's matrix and limited range.
    shrink: Graph,
    size: Size,
}

impl ToneMapper {
    /// For pictures like `model`, which will end at the size `scaled`.
    pub fn new(model: &Frame, hdr: Hdr, scaled: Size) -> Result<Self, Error> {
        let stored = Size::of(model);
        let side = |stored: usize, scaled: usize| stored.min(OVERSIZE * scaled).next_multiple_of(2);
        let size = Size { width: side(stored.width, scaled.width), height: side(stored.height, scaled.height) };
        let matrix = if model.color_space() == color::Space::Unspecified { "bt2020" } else { "auto" };
        let range = if model.color_range() == color::Range::JPEG { "pc" } else { "tv" };
        let colours = format!("in_color_matrix={matrix}:in_range={range}:out_color_matrix=bt2020:out_range=tv");
        let filters =
            format!("scale={}:{}:flags=bicubic+accurate_rnd:{colours},format=yuv420p10le", size.width, size.height);
        Ok(Self { hdr, shrink: Graph::new(stored, model.format(), &filters)?, size })
    }

    /// A picture of the kind that [`Self::map`] gives.
    pub fn blank(&self) -> Frame {
        let mut picture = Frame::new(Pixel::YUV420P, self.size.width as u32, self.size.height as u32);
        picture.set_color_space(color::Space::BT709);
        picture.set_color_range(color::Range::MPEG);
        picture
    }

    /// Uses `picture` up.
    pub fn map(&mut self, picture: &mut Frame) -> Result<Frame, Error> {
        let hdr = self.shrink.run(picture)?;
        let mut sdr = self.blank();
        let mut rows = Rows::new(self.size.width);
        for number in 0..self.size.height / 2 {
            rows.map(self.hdr, &hdr, number);
            write_row(&mut sdr, Y, 2 * number, &rows.luma[0]);
            write_row(&mut sdr, Y, 2 * number + 1, &rows.luma[1]);
            write_row(&mut sdr, U, number, &rows.u);
            write_row(&mut sdr, V, number, &rows.v);
        }
        Ok(sdr)
    }
}

/// Two rows of SDR pixels, and the chroma that each four of them share.
struct Rows {
    luma: [Vec<u8>; 2],
    u: Vec<u8>,
    v: Vec<u8>,
}

impl Rows {
    fn new(width: usize) -> Self {
        Self { luma: [vec![0; width], vec![0; width]], u: vec![0; width / 2], v: vec![0; width / 2] }
    }

    /// From the row of chroma with this `number`, and its two rows of luma.
    fn map(&mut self, hdr: Hdr, picture: &Frame, number: usize) {
        let luma = [0, 1].map(|row| read_row(picture, Y, 2 * number + row));
        let u = read_row(picture, U, number);
        let v = read_row(picture, V, number);
        for block in 0..self.u.len() {
            let mut sum_of_u = 0.0;
            let mut sum_of_v = 0.0;
            for (source, target) in luma.iter().zip(&mut self.luma) {
                for column in 2 * block..2 * block + 2 {
                    let sdr = hdr.to_sdr([source[column], u[block], v[block]]);
                    target[column] = round(sdr[Y]);
                    sum_of_u += sdr[U];
                    sum_of_v += sdr[V];
                }
            }
            self.u[block] = round(sum_of_u / 4.0);
            self.v[block] = round(sum_of_v / 4.0);
        }
    }
}

fn read_row(picture: &Frame, plane: usize, row: usize) -> &[u16] {
    bytemuck::cast_slice(&picture.data(plane)[row * picture.stride(plane)..][..picture.stride(plane)])
}

fn write_row(picture: &mut Frame, plane: usize, row: usize, samples: &[u8]) {
    let start = row * picture.stride(plane);
    picture.data_mut(plane)[start..][..samples.len()].copy_from_slice(samples);
}

fn round(sample: f32) -> u8 {
    (sample + 0.5) as u8
}

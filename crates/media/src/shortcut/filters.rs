//! Measures swscale's filters. They show in its 16-bit response to combs of impulses on a grey ground.

use std::ops::Range;

use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame::Video as Frame;
use ffmpeg_next::software::scaling::{Context, Flags};
use reelpack_dataset::store::Scaler;

/// The grey between a comb's teeth, which are twice as bright. On black, negative weights would not show.
const GROUND: u8 = 64;
/// A weight of 1 lifts the response by 2 to the power of this.
const RESPONSE_BITS: u32 = 14;

/// The first input that one output reads, and its weights from there on, as the kernels take them.
type Filter = (usize, Vec<i16>);

#[derive(Clone, Copy)]
pub enum Axis {
    Across,
    Down,
}

/// A place in a picture, or the place just past its last corner.
struct Point {
    x: usize,
    y: usize,
}

impl Axis {
    /// Bits of fraction in swscale's weights.
    fn weight_bits(self) -> u32 {
        match self {
            Self::Across => 14,
            Self::Down => 12,
        }
    }

    /// Each comb is one line that runs along this axis.
    fn point(self, along: usize, comb: usize) -> Point {
        match self {
            Self::Across => Point { x: along, y: comb },
            Self::Down => Point { x: comb, y: along },
        }
    }
}

/// From one number of samples to another, along one axis.
pub struct Scaling {
    pub axis: Axis,
    pub from: usize,
    pub to: usize,
    pub scaler: Scaler,
}

impl Scaling {
    /// The filters that swscale uses for these outputs.
    pub fn filters(&self, outputs: Range<usize>) -> Option<Vec<Filter>> {
        if self.from == self.to {
            return Some(outputs.map(|output| (output, vec![1 << self.axis.weight_bits()])).collect());
        }
        let response = self.response()?;
        outputs.map(|output| self.filter(&response, output)).collect()
    }

    /// The distance between a comb's teeth, and the number of combs. It is longer than any filter, so that each
    /// output sees one tooth of each comb.
    fn period(&self) -> usize {
        4 * self.from.div_ceil(self.to) + 8
    }

    fn combs(&self) -> Frame {
        let period = self.period();
        let end = self.axis.point(self.from, period);
        let mut combs = Frame::new(Pixel::GRAY8, end.x as u32, end.y as u32);
        let stride = combs.stride(0);
        combs.data_mut(0).fill(GROUND);
        for input in 0..self.from {
            let tooth = self.axis.point(input, input % period);
            combs.data_mut(0)[tooth.y * stride + tooth.x] = 2 * GROUND;
        }
        combs
    }

    fn response(&self) -> Option<Frame> {
        let combs = self.combs();
        let end = self.axis.point(self.to, self.period());
        let flags = match self.scaler {
            Scaler::Bicubic => Flags::BICUBIC,
            Scaler::Bilinear => Flags::BILINEAR,
        };
        let context = Context::get(
            Pixel::GRAY8,
            combs.width(),
            combs.height(),
            Pixel::GRAY16LE,
            end.x as u32,
            end.y as u32,
            flags,
        );
        let mut response = Frame::empty();
        context.ok()?.run(&combs, &mut response).ok()?;
        Some(response)
    }

    fn filter(&self, response: &Frame, output: usize) -> Option<Filter> {
        let period = self.period();
        let weight = |input: usize| {
            let Point { x, y } = self.axis.point(output, input % period);
            let bytes = &response.data(0)[y * response.stride(0) + 2 * x..];
            let rise = i32::from(u16::from_le_bytes([bytes[0], bytes[1]])) - (i32::from(GROUND) << 8);
            (rise >> (RESPONSE_BITS - self.axis.weight_bits())) as i16
        };
        let centre = (2 * output + 1) * self.from / (2 * self.to);
        let start = centre.saturating_sub(period / 2);
        let mut used = (start..self.from.min(start + period)).filter(|&input| weight(input) != 0);
        let first = used.next()?;
        let last = used.next_back().unwrap_or(first);
        Some((first, (first..=last).map(weight).collect()))
    }
}

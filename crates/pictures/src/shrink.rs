//! Shrinks decoded pictures to miniatures, at a small part of the cost of decoding them.

use reelpack_kernels::{Isa, Resizer, vectorized};

use crate::miniature::{CHROMA_SIDE, Miniature, SIDE};

/// Of the rows that a cell covers, no more than these are read. Every column is.
const MAX_ROWS: usize = 4;
/// What the weights of a filter add up to. The resizer shifts seven bits out.
const UNIT: usize = 1 << 14;

/// One component of a picture.
#[derive(Clone, Copy)]
pub struct Plane<'a> {
    pub bytes: &'a [u8],
    /// Bytes from one row to the next.
    pub stride: usize,
    pub width: usize,
    pub height: usize,
    /// A sample of over 8 bits takes two bytes, the low one first.
    pub bits: u32,
}

#[derive(Default)]
pub struct Shrinker {
    luma: Option<PlaneShrinker>,
    chroma: Option<PlaneShrinker>,
}

impl Shrinker {
    /// Of a luma plane.
    pub const MIN_WIDTH: usize = SIDE;

    /// Takes Y, U and V. Unless it `is_full_range`, black is at 16 and white at 235.
    pub fn shrink(&mut self, [luma, u, v]: [Plane; 3], is_full_range: bool) -> Miniature {
        let mut miniature = Miniature::BLACK;
        let levels = if is_full_range { Levels::FULL } else { Levels::LIMITED };
        PlaneShrinker::fitting(&mut self.luma, &luma, SIDE).shrink(&luma, levels, &mut miniature.luma);
        for (plane, cells) in [u, v].iter().zip(&mut miniature.chroma) {
            PlaneShrinker::fitting(&mut self.chroma, plane, CHROMA_SIDE).shrink(plane, Levels::FULL, cells);
        }
        miniature
    }
}

#[derive(Clone, Copy)]
struct Levels {
    black: i32,
    /// In 256ths.
    gain: i32,
}

impl Levels {
    const FULL: Self = Self { black: 0, gain: 256 };
    const LIMITED: Self = Self { black: 16, gain: 298 };
}

/// Averages the rows of each cell first, which leaves few for the dearer pass across.
struct PlaneShrinker {
    isa: Isa,
    width: usize,
    side: usize,
    across: Resizer,
    /// A row for each row of cells.
    bands: Vec<u8>,
    sums: Vec<i32>,
}

impl PlaneShrinker {
    fn fitting<'a>(slot: &'a mut Option<Self>, plane: &Plane, side: usize) -> &'a mut Self {
        slot.take_if(|shrinker| shrinker.width != plane.width);
        slot.get_or_insert_with(|| Self::new(plane.width, side))
    }

    fn new(width: usize, side: usize) -> Self {
        let isa = Isa::available()[0];
        let across: Vec<_> = (0..side).map(|cell| box_filter(cell, side, width)).collect();
        let down: Vec<_> = (0..side).map(|row| (row, vec![1])).collect();
        let across = Resizer::new(isa, width, &across, &down).expect("a plane is wider than its filters");
        Self { isa, width, side, across, bands: vec![0; width * side], sums: Vec::new() }
    }

    fn shrink(&mut self, plane: &Plane, Levels { black, gain }: Levels, cells: &mut [u8]) {
        let Self { isa, width, side, across, bands, sums } = self;
        vectorized(
            *isa,
            #[inline(always)]
            || {
                for (number, band) in bands.chunks_exact_mut(*width).enumerate() {
                    let row =
                        |part: usize| (2 * (MAX_ROWS * number + part) + 1) * plane.height / (2 * MAX_ROWS * *side);
                    average(std::array::from_fn(|part| &plane.bytes[row(part) * plane.stride..]), plane.bits, band);
                }
            },
        );
        across.resize(bands, *width, sums);
        vectorized(
            *isa,
            #[inline(always)]
            || {
                for (cells, sums) in cells.chunks_exact_mut(*side).zip(sums.chunks_exact(across.stride())) {
                    for (cell, sum) in cells.iter_mut().zip(sums) {
                        *cell = (((sum - (black << 7)) * gain + (1 << 14)) >> 15).clamp(0, 255) as u8;
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn average(rows: [&[u8]; MAX_ROWS], bits: u32, band: &mut [u8]) {
    let len = band.len();
    if bits == 8 {
        let [a, b, c, d] = rows.map(|row| &row[..len]);
        let half = |a: u8, b: u8| ((u16::from(a) + u16::from(b) + 1) >> 1) as u8;
        for x in 0..len {
            // The second rounds down, so that the errors cancel.
            band[x] = !half(!half(a[x], b[x]), !half(c[x], d[x]));
        }
    } else {
        let [a, b, c, d] = rows.map(|row| &row.as_chunks::<2>().0[..len]);
        let sample = |bytes: [u8; 2]| u32::from(u16::from_le_bytes(bytes));
        for x in 0..len {
            band[x] = ((sample(a[x]) + sample(b[x]) + sample(c[x]) + sample(d[x])) >> (bits - 6)) as u8;
        }
    }
}

/// The first input that a cell covers, and how much of the cell each input from there on is.
fn box_filter(cell: usize, cells: usize, inputs: usize) -> (usize, Vec<i16>) {
    let start = cell * inputs;
    let covered = |input: usize| ((input * cells).clamp(start, start + inputs) - start) * UNIT / inputs;
    let first = start / cells;
    let weights = (first..(start + inputs).div_ceil(cells)).map(|input| (covered(input + 1) - covered(input)) as i16);
    (first, weights.collect())
}

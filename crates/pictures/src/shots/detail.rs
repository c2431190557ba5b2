//! Tells whether two pictures show the same things, however these have moved and however they are lit.

use std::ops::Range;

use reelpack_kernels::sum_of_differences;

use crate::miniature::{BAR_LEVEL, CELLS, Luma, SIDE};

/// Detail is what a blur over so many cells to each side takes away.
const BLUR: usize = 3;
const BLOCK: usize = 16;
/// How many cells a block is looked for to each side.
const SEARCH: isize = 11;
const MARGIN: usize = SEARCH as usize;
const PADDED: usize = SIDE + 2 * MARGIN;
const FLAT: u8 = 128;
/// Detail is scaled to this mean and cut off at that, so that neither the exposure nor a few hard edges decide.
const MEAN: f32 = 16.0;
const LIMIT: f32 = 48.0;
/// Mean detail, in levels, that is taken for noise.
const NOISE: f32 = 0.4;
/// A block with less than this in both pictures together counts for less.
const FULL_WEIGHT: f32 = MEAN * (BLOCK * BLOCK) as f32;
/// A block that matches this well where it is has not moved.
const GOOD_ENOUGH: f32 = 0.12;

/// A picture's edges and textures, with a flat margin.
pub struct Detail(Box<[[u8; PADDED]; PADDED]>);

type Block = [[u8; BLOCK]; BLOCK];

#[derive(Clone, Copy)]
struct Match {
    shift: [isize; 2],
    mismatch: f32,
}

impl Detail {
    pub fn of(luma: &Luma) -> Self {
        let blurred = blur(luma);
        let area = (2 * BLUR + 1).pow(2) as i16;
        let inside = Inside::of(luma, BLUR + 1);
        let mut detail = [0; CELLS];
        for cells in inside.runs() {
            let both = luma[cells.clone()].iter().zip(&blurred[cells.clone()]);
            detail[cells]
                .iter_mut()
                .zip(both)
                .for_each(|(it, (&level, blurred))| *it = area * i16::from(level) - blurred);
        }
        let sum: u32 = detail.iter().map(|value: &i16| u32::from(value.unsigned_abs())).sum();
        let mean = sum as f32 / (inside.rows.len() * inside.columns.len()) as f32;
        let gain = MEAN / (mean + NOISE * f32::from(area));
        let gain = (gain * 4096.0) as i32;
        let mut padded = Box::new([[FLAT; PADDED]; PADDED]);
        for (target, row) in padded[MARGIN..].iter_mut().zip(detail.as_chunks::<SIDE>().0) {
            for (target, &value) in target[MARGIN..].iter_mut().zip(row) {
                let scaled = (i32::from(value) * gain + 2048) >> 12;
                *target = (scaled.clamp(-LIMIT as i32, LIMIT as i32) + i32::from(FLAT)) as u8;
            }
        }
        Self(padded)
    }

    /// How much of the detail is found nowhere near its place in the other picture: about 0.1 within a shot, and
    /// 0.5 between shots. Where neither has any, nothing speaks for their being alike.
    pub fn mismatch(&self, other: &Self) -> f32 {
        let mut sum = 0.02;
        let mut weights = 0.02;
        let corners = || (0..SIDE as isize).step_by(BLOCK);
        for corner in corners().flat_map(|y| corners().map(move |x| [x, y])) {
            let ours = self.block(corner);
            let amount = amount(&ours) + self::amount(&other.block(corner));
            let weight = (amount as f32 / FULL_WEIGHT).min(1.0).powi(2);
            if weight > 0.01 {
                sum += weight * other.find(&ours, corner).mismatch;
                weights += weight;
            }
        }
        sum / weights
    }

    /// Tries every other shift, and then those around the best.
    fn find(&self, block: &Block, [x, y]: [isize; 2]) -> Match {
        let own_amount = amount(block);
        let mut best = Match { shift: [0, 0], mismatch: f32::INFINITY };
        let try_shift = |shift @ [right, down]: [isize; 2], best: &mut Match| {
            let theirs = self.block([x + right, y + down]);
            let difference = sum_of_differences(block.iter().zip(&theirs));
            let mismatch = difference as f32 / (own_amount + amount(&theirs) + 1) as f32;
            if mismatch < best.mismatch {
                *best = Match { shift, mismatch };
            }
        };
        try_shift([0, 0], &mut best);
        if best.mismatch <= GOOD_ENOUGH {
            return best;
        }
        let coarse = || (1 - SEARCH..SEARCH).step_by(2);
        coarse().for_each(|down| coarse().for_each(|right| try_shift([right, down], &mut best)));
        let [right, down] = best.shift;
        (down - 1..=down + 1).for_each(|down| (right - 1..=right + 1).for_each(|x| try_shift([x, down], &mut best)));
        best
    }

    #[inline(always)]
    fn block(&self, corner: [isize; 2]) -> Block {
        let [x, y] = corner.map(|place| (place + SEARCH) as usize);
        let mut block = [[0; BLOCK]; BLOCK];
        block
            .iter_mut()
            .zip(&self.0[y..][..BLOCK])
            .for_each(|(target, row)| target.copy_from_slice(&row[x..][..BLOCK]));
        block
    }
}

#[inline(always)]
fn amount(block: &Block) -> u32 {
    sum_of_differences(block.iter().map(|row| (row, &[FLAT; BLOCK])))
}

/// The part of a picture between any two black bars, whose edges would be alike in any two shots.
struct Inside {
    rows: Range<usize>,
    columns: Range<usize>,
}

impl Inside {
    /// It keeps so many cells away from a bar.
    fn of(luma: &Luma, distance: usize) -> Self {
        let between_bars = |line_stride: usize, cell_stride: usize| {
            let is_black =
                |line: usize| (0..SIDE).all(|cell| luma[line * line_stride + cell * cell_stride] <= BAR_LEVEL);
            let bar = (0..SIDE * 3 / 8).take_while(|&line| is_black(line) && is_black(SIDE - 1 - line)).count();
            if bar == 0 { 0..SIDE } else { bar + distance..SIDE - bar - distance }
        };
        Self { rows: between_bars(SIDE, 1), columns: between_bars(1, SIDE) }
    }

    /// The cells of each row.
    fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        self.rows.clone().map(|y| y * SIDE + self.columns.start..y * SIDE + self.columns.end)
    }
}

/// The sum over the square around each cell. The edges are repeated.
fn blur(luma: &Luma) -> [i16; CELLS] {
    let rows = luma.as_chunks::<SIDE>().0;
    let mut blurred = [0; CELLS];
    for (y, target) in blurred.as_chunks_mut::<SIDE>().0.iter_mut().enumerate() {
        let mut columns = [0; SIDE + 2 * BLUR];
        for near in y..=y + 2 * BLUR {
            let row = &rows[near.saturating_sub(BLUR).min(SIDE - 1)];
            columns[BLUR..].iter_mut().zip(row).for_each(|(sum, &level)| *sum += i16::from(level));
        }
        let [first, last] = [columns[BLUR], columns[BLUR + SIDE - 1]];
        columns[..BLUR].fill(first);
        columns[BLUR + SIDE..].fill(last);
        for shift in 0..=2 * BLUR {
            target.iter_mut().zip(&columns[shift..]).for_each(|(sum, column)| *sum += column);
        }
    }
    blurred
}

/// The mean square of the differences between neighbouring cells.
pub fn sharpness(luma: &Luma) -> f32 {
    let Inside { rows, columns } = Inside::of(luma, 1);
    // Whole rows and a mask are quicker than parts of rows.
    let mask: [i16; SIDE] = std::array::from_fn(|x| -i16::from(columns.contains(&x) && columns.contains(&(x + 1))));
    let squares = |a: &[u8], b: &[u8]| -> i32 {
        let differences = (0..SIDE).map(|x| i32::from((i16::from(a[x]) - i16::from(b[x])) & mask[x]));
        differences.map(|difference| difference * difference).sum()
    };
    let mut sum = 0;
    for cell in (rows.start..rows.end - 1).map(|y| y * SIDE) {
        let [row, right, below] = [0, 1, SIDE].map(|offset| &luma[cell + offset..][..SIDE]);
        sum += squares(row, right) + squares(row, below);
    }
    sum as f32 / CELLS as f32
}

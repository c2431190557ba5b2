//! A picture as the analysis sees it, and the sums that are taken over one.

use reelpack_kernels::sum_of_differences;

/// Cells along each side, whatever the picture's shape.
pub const SIDE: usize = 64;
pub const CELLS: usize = SIDE * SIDE;
pub const CHROMA_SIDE: usize = 16;
pub const CHROMA_CELLS: usize = CHROMA_SIDE * CHROMA_SIDE;

/// Row after row, from 0 for black to 255 for white.
pub type Luma = [u8; CELLS];
/// A bar is no brighter.
pub const BAR_LEVEL: u8 = 12;

#[derive(Clone)]
pub struct Miniature {
    pub luma: Luma,
    pub chroma: [[u8; CHROMA_CELLS]; 2],
}

impl Miniature {
    pub const BLACK: Self = Self { luma: [0; CELLS], chroma: [[128; CHROMA_CELLS]; 2] };

    /// Turns the picture as a player would: first the transposition, then the flips.
    pub fn turn(&mut self, transposed: bool, mirrored: bool, upside_down: bool) {
        let turn = |cells: &mut [u8], side: usize| {
            if transposed {
                (0..side).for_each(|y| (0..y).for_each(|x| cells.swap(y * side + x, x * side + y)));
            }
            if upside_down {
                cells.reverse();
            }
            if mirrored != upside_down {
                cells.chunks_exact_mut(side).for_each(<[u8]>::reverse);
            }
        };
        turn(&mut self.luma, SIDE);
        self.chroma.iter_mut().for_each(|cells| turn(cells, CHROMA_SIDE));
    }

    /// The mean difference in luma, plus that in colour.
    pub(crate) fn distance(&self, other: &Self) -> f32 {
        mean_difference(&self.luma, &other.luma)
            + mean_difference(self.chroma.as_flattened(), other.chroma.as_flattened())
    }
}

/// The lengths must be a multiple of 16.
pub fn mean_difference(a: &[u8], b: &[u8]) -> f32 {
    sum_of_differences(a.as_chunks().0.iter().zip(b.as_chunks().0)) as f32 / a.len() as f32
}

pub fn mean(luma: &Luma) -> f32 {
    mean_difference(luma, &[0; CELLS])
}

/// How many cells of two pictures `counts` holds for.
#[inline(always)]
pub fn count(a: &Luma, b: &Luma, counts: impl Fn(u8, u8) -> bool) -> usize {
    usize::from(a.iter().zip(b).map(|(&a, &b)| u16::from(counts(a, b))).sum::<u16>())
}

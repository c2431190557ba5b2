//! Finds bars of any one colour on two opposite sides of a picture. A logo may lie on them.

use crate::miniature::{CELLS, SIDE};

/// A picture is at least a quarter of its frame.
const MAX_LINES: usize = SIDE * 3 / 8;
/// A cell is of the bars' colour if it is this close, in quarters of a level.
const TOLERANCE: i16 = 12;
/// Of two opposite lines of a bar, one has no more cells of another colour than this, and the other than that.
const STRAY_CELLS: u8 = 2;
const LOGO_CELLS: u8 = SIDE as u8 / 2;
/// A line that has shown anything within so many ticks is no bar, but a dark scene.
const MEMORY: usize = 40;

/// The width of the bars on each side, in quarters of a cell.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Margins {
    pub across: usize,
    pub down: usize,
}

impl Margins {
    pub fn share_inside(self) -> f32 {
        [self.across, self.down].map(|margin| 1.0 - margin as f32 / (2 * SIDE) as f32).iter().product()
    }
}

#[derive(Default)]
pub struct Bars {
    columns: Lines,
    rows: Lines,
}

impl Bars {
    /// `picture` is in quarters of a level.
    pub fn update(&mut self, picture: &[i16; CELLS]) -> Margins {
        let mut corners = [0, SIDE - 1, CELLS - SIDE, CELLS - 1].map(|cell| picture[cell]);
        corners.sort_unstable();
        let mut columns = Profile::EMPTY;
        let mut rows = Profile::EMPTY;
        for (y, row) in picture.as_chunks::<SIDE>().0.iter().enumerate() {
            let departures = row.map(|level| (level - corners[1]).unsigned_abs());
            let are_lit = departures.map(|departure| u8::from(departure > TOLERANCE as u16));
            rows.lit_cells[y] = are_lit.iter().sum();
            rows.light[y] = departures.iter().sum();
            for x in 0..SIDE {
                columns.lit_cells[x] += are_lit[x];
                columns.light[x] += departures[x];
            }
        }
        Margins { across: self.columns.update(&columns), down: self.rows.update(&rows) }
    }
}

/// How each line departs from the colour of the corners.
struct Profile {
    lit_cells: [u8; SIDE],
    light: [u16; SIDE],
}

impl Profile {
    const EMPTY: Self = Self { lit_cells: [0; SIDE], light: [0; SIDE] };
}

/// For each pair of opposite lines, the ticks for which it still counts as lit.
#[derive(Default)]
struct Lines([usize; MAX_LINES]);

impl Lines {
    fn update(&mut self, Profile { lit_cells, light }: &Profile) -> usize {
        for (line, ticks) in self.0.iter_mut().enumerate() {
            let [near, far] = [lit_cells[line], lit_cells[SIDE - 1 - line]];
            let is_lit = near.min(far) > STRAY_CELLS || near.max(far) > LOGO_CELLS;
            *ticks = if is_lit { MEMORY } else { ticks.saturating_sub(1) };
        }
        let Some(first) = self.0.iter().position(|&ticks| ticks > 0).filter(|&first| first > 0) else { return 0 };
        // The bar may end within that line, which is then dimmer than the next.
        let both = |line: usize| f32::from(light[line]) + f32::from(light[SIDE - 1 - line]);
        let covered = 1.0 - (both(first) / both(first + 1).max(1.0)).min(1.0);
        4 * first + (4.0 * covered).round() as usize
    }
}

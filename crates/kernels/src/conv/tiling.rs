//! How a convolution is cut into tiles.
//!
//! A tile has an outer axis (time for a temporal filter, else rows) and an inner one (columns).

use std::ops::Range;

use super::winograd::{MAX_POINTS, Rule};
use crate::volume::Shape;

/// The rule along each axis of a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    pub outer: Rule,
    pub inner: Rule,
}

/// Lists the tilings that have kernels, as (outputs, taps) for the outer and the inner axis.
macro_rules! tilings {
    ($(($outer:literal, $outer_taps:literal) x ($inner:literal, $inner_taps:literal)),* $(,)?) => {
        const TILINGS: &[Tiling] = &[$(Tiling {
            outer: Rule { outputs: $outer, taps: $outer_taps },
            inner: Rule { outputs: $inner, taps: $inner_taps },
        }),*];

        impl Tiling {
            /// Calls the version of `job` that was compiled for this tiling.
            pub fn specialize(self, job: impl Specialized) {
                use super::winograd::Axis;
                match (self.outer.outputs, self.outer.taps, self.inner.outputs, self.inner.taps) {
                    $(($outer, $outer_taps, $inner, $inner_taps) => {
                        job.run::<Axis<$outer, $outer_taps>, Axis<$inner, $inner_taps>>()
                    })*
                    _ => unreachable!("a tiling comes from the list"),
                }
            }
        }
    };
}

// More than seven points would cost `i16` too much of its precision.
tilings![
    (1, 1) x (1, 1),
    (4, 3) x (1, 1),
    (5, 3) x (1, 1),
    (4, 3) x (4, 3),
    (5, 3) x (5, 3),
    (4, 4) x (4, 4),
];

pub trait Specialized {
    fn run<Outer: super::winograd::Transform, Inner: super::winograd::Transform>(self);
}

/// Where one tile is read and written, in values from the start of a plane.
#[derive(Clone, Copy)]
pub struct Tile {
    /// The first column of each line along the outer axis. A line outside the input repeats its edge.
    pub lines: [u32; MAX_POINTS],
    /// One bit for each line, set if it lies inside the input.
    pub lines_inside: u16,
    /// The columns that lie inside the input; `lines` point at the first of them.
    pub columns_inside: [u8; 2],
    pub target: u32,
    /// Outputs that lie inside the result, along the outer and the inner axis.
    pub outputs: [u8; 2],
}

impl Tiling {
    /// The tiling with the fewest multiplications.
    pub fn choose(kernel: [usize; 3], shape: Shape) -> Option<Self> {
        let multiplications = |tiling: &Self| {
            let outer = if tiling.is_temporal() { shape.frames } else { shape.rows };
            let tiles = outer.div_ceil(tiling.outer.outputs) * shape.columns.div_ceil(tiling.inner.outputs);
            tiles * tiling.points()
        };
        let fitting = TILINGS.iter().filter(|tiling| tiling.kernel() == kernel);
        fitting.copied().min_by_key(multiplications)
    }

    pub fn points(self) -> usize {
        self.outer.points() * self.inner.points()
    }

    fn is_temporal(self) -> bool {
        self.outer.taps > self.inner.taps
    }

    pub fn kernel(self) -> [usize; 3] {
        if self.is_temporal() { [self.outer.taps, 1, 1] } else { [1, self.outer.taps, self.inner.taps] }
    }

    /// Rows of output that one tile covers.
    pub fn rows(self) -> usize {
        if self.is_temporal() { 1 } else { self.outer.outputs }
    }

    /// The axis of a volume (0 for frames, 1 for rows) that is the tile's outer one.
    pub fn outer_axis(self) -> usize {
        usize::from(!self.is_temporal())
    }

    /// Lists the tiles that produce `rows` of the result, for a target whose row `target_row`
    /// takes the first of them.
    pub fn cut(
        self,
        (shape, strides): (Shape, [usize; 3]),
        rows: Range<usize>,
        (target_strides, target_row): ([usize; 3], usize),
        tiles: &mut Vec<Tile>,
    ) {
        let (outer, across) = (self.outer_axis(), 1 - self.outer_axis());
        let ranges = [0..shape.frames, rows.clone()];
        let extent = [shape.frames, shape.rows][outer];
        let target_origin = [0, target_row];
        let target_of = |axis: usize, at: usize| (at - ranges[axis].start + target_origin[axis]) * target_strides[axis];
        tiles.clear();
        for slice in ranges[across].clone() {
            for first in ranges[outer].clone().step_by(self.outer.outputs) {
                let (inside, first_inside) = span(self.outer, first, extent);
                let lines: [_; MAX_POINTS] = std::array::from_fn(|point| {
                    let line = first_inside + point.clamp(inside.start, inside.end - 1) - inside.start;
                    slice * strides[across] + line * strides[outer]
                });
                let lines_inside = (1 << inside.end) - (1 << inside.start);
                let target = target_of(across, slice) + target_of(outer, first);
                let outer_outputs = self.outer.outputs.min(ranges[outer].end - first);
                tiles.extend((0..shape.columns).step_by(self.inner.outputs).map(|x| {
                    let (columns, first_column) = span(self.inner, x, shape.columns);
                    Tile {
                        lines: lines.map(|line| (line + first_column * strides[2]) as u32),
                        lines_inside,
                        columns_inside: [columns.start as u8, columns.end as u8],
                        target: (target + x * target_strides[2]) as u32,
                        outputs: [outer_outputs as u8, self.inner.outputs.min(shape.columns - x) as u8],
                    }
                }));
            }
        }
    }
}

/// For the tile whose first output is `first`: which of its inputs lie in `0..extent`, and the
/// coordinate of the first that does.
fn span(rule: Rule, first: usize, extent: usize) -> (Range<usize>, usize) {
    let padding = (rule.taps - 1) / 2;
    let inside = padding.saturating_sub(first)..rule.points().min(extent + padding - first);
    (inside, first.saturating_sub(padding))
}

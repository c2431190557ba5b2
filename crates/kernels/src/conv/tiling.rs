//! How a convolution is cut into tiles.
//!
//! A tile has three axes. The outer one is time for a filter that spans frames, and else rows; the
//! middle one is the other of those two, and the inner one is columns.

use std::ops::Range;

use super::winograd::{Axis, Rule, Transform};
use crate::volume::Shape;

/// The rules along the outer, middle and inner axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    pub rules: [Rule; 3],
    /// The axis of a volume that each is for: 0 for frames, 1 for rows and 2 for columns.
    axes: [usize; 3],
}

const FRAMES_FIRST: [usize; 3] = [0, 1, 2];
const ROWS_FIRST: [usize; 3] = [1, 0, 2];

/// Lists the tilings that have kernels, with (outputs, taps) for each axis.
macro_rules! tilings {
    ($($axes:ident: $(($outputs:literal, $taps:literal))x*),* $(,)?) => {
        const TILINGS: &[Tiling] = &[$(Tiling { rules: [$(Rule { outputs: $outputs, taps: $taps }),*], axes: $axes }),*];

        impl Tiling {
            /// Calls the version of `job` that was compiled for this tiling.
            pub fn specialize(self, job: impl Specialized) {
                match self.rules {
                    $([$(Rule { outputs: $outputs, taps: $taps }),*] => job.run::<$(Axis<$outputs, $taps>),*>(),)*
                    _ => unreachable!("a tiling comes from the list"),
                }
            }
        }
    };
}

// More than seven points on an axis would cost `i16` too much of its precision.
tilings![
    FRAMES_FIRST: (1, 1) x (1, 1) x (1, 1),
    FRAMES_FIRST: (4, 3) x (1, 1) x (1, 1),
    FRAMES_FIRST: (5, 3) x (1, 1) x (1, 1),
    ROWS_FIRST: (4, 3) x (1, 1) x (4, 3),
    ROWS_FIRST: (5, 3) x (1, 1) x (5, 3),
    FRAMES_FIRST: (3, 2) x (4, 4) x (4, 4),
];

pub trait Specialized {
    fn run<Outer: Transform, Middle: Transform, Inner: Transform>(self);
}

/// Where one tile is read and written, in values from the start of a plane.
#[derive(Clone, Copy)]
pub struct Tile {
    /// Its first input, which may lie in the padding; then this has wrapped around.
    pub source: usize,
    pub target: usize,
    /// For each axis, a bit for each of its inputs that is no padding.
    pub inside: [u8; 3],
    /// For each axis, how many of its outputs lie inside the result.
    pub outputs: [u8; 3],
}

impl Tiling {
    /// The tiling with the fewest multiplications.
    pub fn choose(kernel: [usize; 3], shape: Shape) -> Option<Self> {
        let multiplications = |tiling: &Self| -> usize {
            let axes = tiling.rules.iter().zip(tiling.arrange([shape.frames, shape.rows, shape.columns]));
            axes.map(|(rule, extent)| extent.div_ceil(rule.outputs) * rule.points()).product()
        };
        let fitting = TILINGS.iter().filter(|tiling| tiling.rules.map(|rule| rule.taps) == tiling.arrange(kernel));
        fitting.copied().min_by_key(multiplications)
    }

    /// Reorders what is given for frames, rows and columns to suit a tile's axes, or back.
    pub fn arrange<T: Copy>(self, values: [T; 3]) -> [T; 3] {
        self.axes.map(|axis| values[axis])
    }

    pub fn points(self) -> usize {
        self.rules.iter().map(|rule| rule.points()).product()
    }

    pub fn outputs(self) -> usize {
        self.rules.iter().map(|rule| rule.outputs).product()
    }

    /// Rows of output that one tile covers.
    pub fn rows(self) -> usize {
        self.arrange(self.rules)[1].outputs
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
        let (rules, extents) = (self.arrange(self.rules), [shape.frames, shape.rows, shape.columns]);
        let (wanted, target_origin) = ([0..shape.frames, rows, 0..shape.columns], [0, target_row, 0]);
        let [outer, middle, inner] = self.axes.map(|axis| {
            let (rule, Range { start, end }) = (rules[axis], wanted[axis].clone());
            let padding = (rule.taps - 1) / 2;
            let span = |first: usize| Span {
                source: first.wrapping_sub(padding).wrapping_mul(strides[axis]),
                target: (first - start + target_origin[axis]) * target_strides[axis],
                inside: (1 << rule.points().min(extents[axis] + padding - first))
                    - (1 << padding.saturating_sub(first)),
                outputs: rule.outputs.min(end - first) as u8,
            };
            (start..end).step_by(rule.outputs).map(span).collect::<Vec<_>>()
        });
        tiles.clear();
        for b in &middle {
            for a in &outer {
                tiles.extend(inner.iter().map(|c| Tile {
                    source: a.source.wrapping_add(b.source).wrapping_add(c.source),
                    target: a.target + b.target + c.target,
                    inside: [a.inside, b.inside, c.inside],
                    outputs: [a.outputs, b.outputs, c.outputs],
                }));
            }
        }
    }
}

/// A [`Tile`] along one axis.
struct Span {
    source: usize,
    target: usize,
    inside: u8,
    outputs: u8,
}

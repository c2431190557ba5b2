//! Max-pooling, on a whole volume or a strip of rows at a time.

use std::ops::Range;

use crate::simd::{Isa, Kernel, Simd};
use crate::volume::{BLOCK, Block, Shape, View, Volume};

/// A max-pool over frames, rows and columns. Windows are cut to the volume at its edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pool {
    /// From 1 to 3 on each axis.
    pub size: [usize; 3],
    pub stride: [usize; 3],
    /// How far the first window starts before the volume; less than `size`.
    pub before: [usize; 3],
}

impl Pool {
    pub fn output_shape(&self, input: Shape) -> Shape {
        Shape {
            frames: input.frames.div_ceil(self.stride[0]),
            rows: input.rows.div_ceil(self.stride[1]),
            columns: input.columns.div_ceil(self.stride[2]),
        }
    }

    /// Either side may be a strip, and comes with the number of its first row in the whole. Give the
    /// input's strips from the top down: a window that spans two is finished by the second.
    /// Gains must not be negative.
    ///
    /// # Panics
    /// If the pool is out of range, `output` does not fit the input, or that holds bytes.
    pub fn apply(&self, isa: Isa, (input, input_row): (&View, usize), (output, output_row): (&mut Volume, usize)) {
        let (from, to) = (input.shape, output.shape());
        assert!((0..3).all(|i| self.size[i] <= 3 && self.before[i] < self.size[i]), "{self:?}");
        assert_eq!(self.output_shape(from).with_rows(to.rows), to, "pooling {from:?}");
        assert!(!input.holds_bytes && input.strides == from.strides(), "only a volume can be pooled");
        output.gains_mut().copy_from_slice(&input.gains);
        // SAFETY: the kernel cuts every window to the input, and writes within the shape checked.
        unsafe { isa.run(Pooling { pool: *self, input, input_row, output, output_row }) }
    }

    /// The part of window `index` that lies in `within`.
    #[inline(always)]
    fn window(&self, axis: usize, index: usize, within: Range<usize>) -> Range<usize> {
        let end = index * self.stride[axis] + self.size[axis] - self.before[axis];
        end.saturating_sub(self.size[axis]).max(within.start)..end.min(within.end)
    }
}

struct Pooling<'a, 'b> {
    pool: Pool,
    input: &'a View<'a>,
    input_row: usize,
    output: &'a mut Volume<'b>,
    output_row: usize,
}

/// A block in a cache line of its own.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Line(Block);

impl Kernel for Pooling<'_, '_> {
    /// Takes frames, rows and columns in turn.
    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        let Self { pool, input, input_row, output, output_row } = self;
        let (from, to) = (input.shape, output.shape());
        let windows = (0..to.rows).map(|y| (y, pool.window(1, output_row + y, input_row..input_row + from.rows)));
        let windows: Vec<_> = windows.filter(|(_, rows)| !rows.is_empty()).collect();
        let (Some((_, first)), Some((_, last))) = (windows.first(), windows.last()) else { return };
        let (top, used) = (first.start, (last.end - first.start) * from.columns);
        let columns: Vec<_> = (0..to.columns).map(|x| spread(pool.window(2, x, 0..from.columns))).collect();
        let (mut merged_frames, mut merged_rows) = (vec![Line::default(); used], vec![Line::default(); from.columns]);
        let frame_len = from.rows * from.columns;
        for (source, target) in input.planes.iter().zip(&mut output.planes) {
            let source = source.cast::<Block>().wrapping_add((top - input_row) * from.columns);
            for t in 0..to.frames {
                let frames = pool.window(0, t, 0..from.frames);
                // SAFETY: the caller has the instruction set, and each window was cut to the input.
                unsafe {
                    let frame = merge::<S>(source, frame_len, frames, &mut merged_frames);
                    for (y, rows) in &windows {
                        let begun_above = pool.window(1, output_row + y, 0..rows.end).start < input_row;
                        let row = merge::<S>(frame, from.columns, rows.start - top..rows.end - top, &mut merged_rows);
                        let targets = &mut target[(t * to.rows + y) * to.columns..][..to.columns];
                        for (target, &[a, b, c]) in targets.iter_mut().zip(&columns) {
                            let target: *mut Block = target;
                            if begun_above {
                                largest::<S, 4>([row.add(a), row.add(b), row.add(c), target], target);
                            } else {
                                largest::<S, 3>([row.add(a), row.add(b), row.add(c)], target);
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Three indices that cover a window of one to three.
#[inline(always)]
fn spread(window: Range<usize>) -> [usize; 3] {
    [window.start, (window.start + window.end) / 2, window.end - 1]
}

/// The element-wise maximum of the slices `which`, that lie `stride` blocks apart and are as long as
/// `buffer`.
#[inline(always)]
unsafe fn merge<S: Simd>(
    source: *const Block,
    stride: usize,
    which: Range<usize>,
    buffer: &mut [Line],
) -> *const Block {
    let [a, b, c] = spread(which.clone()).map(|index| source.wrapping_add(index * stride));
    if which.len() == 1 {
        return a;
    }
    for (i, Line(target)) in buffer.iter_mut().enumerate() {
        unsafe {
            largest::<S, 3>([a.add(i), b.add(i), c.add(i)], target);
        }
    }
    buffer.as_ptr().cast()
}

#[inline(always)]
unsafe fn largest<S: Simd, const N: usize>(blocks: [*const Block; N], target: *mut Block) {
    for lane in (0..BLOCK).step_by(S::LANES) {
        unsafe {
            let mut value = S::load(blocks[0].cast::<f32>().add(lane));
            for i in 1..N {
                value = S::max(value, S::load(blocks[i].cast::<f32>().add(lane)));
            }
            S::store(target.cast::<f32>().add(lane), value);
        }
    }
}

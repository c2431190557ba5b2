//! Max-pooling, on a whole volume or a strip of rows at a time.

use std::ops::Range;

use crate::simd::{Isa, Kernel, Simd};
use crate::volume::{BLOCK, Block, Shape, Volume};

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

    /// Pools `strip`, the rows of the input from `first_row` on. Give the strips from the top down:
    /// a window that spans two is finished by the second. Gains must not be negative.
    ///
    /// # Panics
    /// If the pool is out of range, or `output` does not fit the input.
    pub fn apply(&self, isa: Isa, strip: &Volume, first_row: usize, output: &mut Volume) {
        let (from, to) = (strip.shape(), output.shape());
        assert!((0..3).all(|i| self.size[i] <= 3 && self.before[i] < self.size[i]), "{self:?}");
        assert_eq!(self.output_shape(from).with_rows(to.rows), to, "pooling {from:?}");
        assert_eq!(strip.channels(), output.channels(), "pooling changes no channels");
        output.gains_mut().copy_from_slice(&strip.view().gains);
        // SAFETY: the kernel cuts every window to the strip, and writes within the shape checked.
        unsafe { isa.run(Pooling { pool: self, strip, first_row, output }) }
    }

    /// The part of window `index` that lies in `within`.
    #[inline(always)]
    fn window(&self, axis: usize, index: usize, within: Range<usize>) -> Range<usize> {
        let end = index * self.stride[axis] + self.size[axis] - self.before[axis];
        end.saturating_sub(self.size[axis]).max(within.start)..end.min(within.end)
    }
}

struct Pooling<'a, 'b, 'c> {
    pool: &'a Pool,
    strip: &'a Volume<'b>,
    first_row: usize,
    output: &'a mut Volume<'c>,
}

impl Kernel for Pooling<'_, '_, '_> {
    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        let Self { pool, strip, first_row, output } = self;
        let (from, to) = (strip.shape(), output.shape());
        let frame_len = from.rows * from.columns;
        let mut merged_frames = vec![[0.0; BLOCK]; frame_len];
        let mut merged_rows = vec![[0.0; BLOCK]; from.columns];
        let columns: Vec<_> = (0..to.columns).map(|x| spread(pool.window(2, x, 0..from.columns))).collect();
        for (source, target) in strip.planes.iter().zip(&mut output.planes) {
            for t in 0..to.frames {
                let frames = pool.window(0, t, 0..from.frames);
                // SAFETY: the caller has the instruction set.
                let frame = unsafe { merge::<S>(source, frames, &mut merged_frames) };
                for y in 0..to.rows {
                    let rows = pool.window(1, y, first_row..first_row + from.rows);
                    if rows.is_empty() {
                        continue;
                    }
                    let begun_above = pool.window(1, y, 0..rows.end).start < first_row;
                    let rows = rows.start - first_row..rows.end - first_row;
                    let target = &mut target[(t * to.rows + y) * to.columns..][..to.columns];
                    // SAFETY: as above, and `columns` holds only columns of the strip.
                    unsafe {
                        let row = merge::<S>(frame, rows, &mut merged_rows).as_ptr();
                        for (target, &[a, b, c]) in target.iter_mut().zip(&columns) {
                            let earlier = *target;
                            largest::<S>([&*row.add(a), &*row.add(b), &*row.add(c)], target);
                            if begun_above {
                                largest::<S>([&earlier, &earlier, &{ *target }], target);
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

/// The element-wise maximum of the slices `which` of `source`, each as long as `buffer`.
#[inline(always)]
unsafe fn merge<'a, S: Simd>(source: &'a [Block], which: Range<usize>, buffer: &'a mut [Block]) -> &'a [Block] {
    let len = buffer.len();
    let [a, b, c] = spread(which.clone()).map(|index| &source[index * len..][..len]);
    if which.len() == 1 {
        return a;
    }
    for i in 0..len {
        unsafe { largest::<S>([&a[i], &b[i], &c[i]], &mut buffer[i]) };
    }
    buffer
}

#[inline(always)]
unsafe fn largest<S: Simd>([a, b, c]: [&Block; 3], target: &mut Block) {
    for part in 0..BLOCK / S::LANES {
        let at = part * S::LANES;
        unsafe {
            let first = S::max(S::load(a.as_ptr().add(at)), S::load(b.as_ptr().add(at)));
            S::store(target.as_mut_ptr().add(at), S::max(first, S::load(c.as_ptr().add(at))));
        }
    }
}

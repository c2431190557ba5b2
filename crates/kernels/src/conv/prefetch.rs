//! Multiplying leaves the memory idle, so it fetches where its results go, and the next inputs.

use crate::simd::Simd;

const FRACTION_BITS: usize = 24;

/// The cache lines that some tiles cover in a plane.
pub struct Footprint {
    /// In values, from a tile's corner.
    positions: Vec<usize>,
    /// In bytes, from the plane's start.
    offsets: Vec<usize>,
}

impl Footprint {
    /// For tiles of this size, in a plane with these strides.
    pub fn new([outer, middle, inner]: [usize; 3], strides: [usize; 3]) -> Self {
        let position =
            |at| at / (middle * inner) * strides[0] + at / inner % middle * strides[1] + at % inner * strides[2];
        Self { positions: (0..outer * middle * inner).map(position).collect(), offsets: Vec::new() }
    }

    pub fn place(&mut self, corners: impl Iterator<Item = usize> + Clone) {
        self.offsets.clear();
        for &position in &self.positions {
            self.offsets
                .extend(corners.clone().map(|corner| corner.wrapping_add(position).wrapping_mul(size_of::<f32>())));
        }
    }

    /// Adds the lines' addresses in each of the planes.
    pub fn list(&self, planes: &[*const u8], addresses: &mut Vec<*const u8>) {
        for &plane in planes {
            addresses.extend(self.offsets.iter().map(move |&offset| plane.wrapping_add(offset)));
        }
    }
}

/// Goes through a list of addresses at an even pace and without a branch, repeating or skipping some.
#[derive(Clone, Copy)]
pub struct Upcoming<'a> {
    addresses: &'a [*const u8],
    /// An index with [`FRACTION_BITS`].
    cursor: usize,
    pace: usize,
}

impl<'a> Upcoming<'a> {
    /// Each turn takes `count` of the addresses, which need not be valid.
    pub fn new(addresses: &'a [*const u8], turns: usize, count: usize) -> Self {
        let starts = addresses.windows(count).len();
        assert!(starts > 0, "too few addresses for one turn");
        Self { addresses, cursor: 0, pace: (starts << FRACTION_BITS) / turns }
    }

    /// # Safety
    /// The number of calls and `count` must not exceed what [`Self::new`] was given.
    #[inline(always)]
    pub unsafe fn fetch<S: Simd>(&mut self, count: usize) {
        for index in 0..count {
            unsafe { S::prefetch(self.addresses.get_unchecked((self.cursor >> FRACTION_BITS) + index).cast()) };
        }
        self.cursor += self.pace;
    }
}

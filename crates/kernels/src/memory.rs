//! Memory that is mapped once, in huge pages, and reused for every clip.

use bytemuck::Pod;
use memmap2::MmapMut;

use crate::volume::{BLOCK, Block, Shape, Volume};

const HUGE_PAGE: usize = 2 << 20;

/// Zeroed memory, aligned for any vector. Pages that are never touched cost nothing.
pub struct Memory {
    map: MmapMut,
    start: usize,
    len: usize,
}

impl Memory {
    /// # Panics
    /// If the address space is exhausted.
    pub fn new(bytes: usize) -> Self {
        let len = bytes.next_multiple_of(size_of::<Block>());
        // Rounding a small buffer up to a huge page would waste more than it gains.
        let page = if len >= HUGE_PAGE / 2 { HUGE_PAGE } else { size_of::<Block>() };
        let map = MmapMut::map_anon(len.next_multiple_of(page) + page).expect("out of memory");
        let start = map.as_ptr().align_offset(page);
        #[cfg(target_os = "linux")]
        if page == HUGE_PAGE {
            // Only a hint: small pages give the same results.
            let _ = map.advise(memmap2::Advice::HugePage);
        }
        Self { map, start, len }
    }

    pub(crate) fn as_slice<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.map[self.start..][..self.len])
    }

    pub fn as_mut_slice<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.map[self.start..][..self.len])
    }

    /// Room for at least `count` values, whose content is unspecified.
    pub(crate) fn reserve<T: Pod>(&mut self, count: usize) -> &mut [T] {
        if self.len < count * size_of::<T>() {
            *self = Self::new((count * size_of::<T>()).next_multiple_of(HUGE_PAGE));
        }
        &mut self.as_mut_slice()[..count]
    }

    pub fn arena(&mut self) -> Arena<'_> {
        Arena { free: vec![self.as_mut_slice()] }
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self::new(0)
    }
}

/// Lends out volumes. What came back last goes out first, while it is still in the cache.
pub struct Arena<'a> {
    free: Vec<&'a mut [Block]>,
}

impl<'a> Arena<'a> {
    /// A volume with unspecified content and gains of 1.
    ///
    /// # Panics
    /// If the arena's memory is used up.
    pub fn volume(&mut self, shape: Shape, channels: usize) -> Volume<'a> {
        // An odd number of cache lines keeps the planes of a volume out of each other's cache sets.
        let planes = (0..channels.div_ceil(BLOCK)).map(|_| self.take(shape.len() | 1));
        Volume::new(shape, planes.collect())
    }

    pub fn recycle(&mut self, volume: Volume<'a>) {
        self.free.extend(volume.into_planes().into_iter().rev());
    }

    fn take(&mut self, len: usize) -> &'a mut [Block] {
        let fits = self.free.iter().rposition(|piece| piece.len() >= len);
        let index = fits.expect("the arena is too small for this network");
        let (taken, rest) = self.free.remove(index).split_at_mut(len);
        if !rest.is_empty() {
            self.free.insert(index, rest);
        }
        taken
    }
}

//! Layouts of what passes between the steps of a convolution. A word is an `f32` or two `i16`.

/// Tiles whose sums are held in registers together.
pub const TILE_GROUP: usize = 6;

/// A row of channels for each tile and point, as `[point][group][plane][tile of the group][word]`.
///
/// The product then reads one stream, at offsets that are known at compile time.
#[derive(Clone, Copy)]
pub struct Operands {
    pub start: *mut f32,
    pub point_stride: usize,
    pub planes: usize,
    /// Words that hold one plane's channels.
    pub words: usize,
}

impl Operands {
    #[inline(always)]
    pub fn plane_stride(self) -> usize {
        TILE_GROUP * self.words
    }

    /// The first plane of a tile's row at the first point.
    #[inline(always)]
    pub fn tile(self, tile: usize) -> *mut f32 {
        self.start.wrapping_add(tile / TILE_GROUP * self.planes * self.plane_stride() + tile % TILE_GROUP * self.words)
    }
}

/// Contiguous rows: that of tile `t` and point `p` starts at `t * tile_stride + p * point_stride`.
#[derive(Clone, Copy)]
pub struct Rows {
    pub start: *mut f32,
    pub tile_stride: usize,
    pub point_stride: usize,
}

impl Rows {
    #[inline(always)]
    pub fn row(self, tile: usize, point: usize) -> *mut f32 {
        self.start.wrapping_add(tile * self.tile_stride + point * self.point_stride)
    }
}

//! Activations, and the views through which kernels read them.

use std::marker::PhantomData;

/// Channels in a plane: one cache line of `f32`.
pub const BLOCK: usize = 16;

pub(crate) type Block = [f32; BLOCK];

/// The extent of a clip in time and space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub frames: usize,
    pub rows: usize,
    pub columns: usize,
}

impl Shape {
    pub(crate) fn len(self) -> usize {
        self.frames * self.rows * self.columns
    }

    pub fn with_rows(self, rows: usize) -> Self {
        Self { rows, ..self }
    }

    /// Distances between neighbours in time, down and across, in values of a plane.
    pub(crate) fn strides(self) -> [usize; 3] {
        [self.rows * self.columns * BLOCK, self.columns * BLOCK, BLOCK]
    }
}

/// Activations as planes of [`BLOCK`] channels, each laid out `[frame][row][column][channel]`.
///
/// Planes are separate, so joining and splitting along the channels copies nothing.
pub struct Volume<'a> {
    shape: Shape,
    pub(crate) planes: Vec<&'a mut [Block]>,
    gains: Vec<f32>,
}

impl<'a> Volume<'a> {
    pub(crate) fn new(shape: Shape, planes: Vec<&'a mut [Block]>) -> Self {
        let gains = vec![1.0; planes.len() * BLOCK];
        Self { shape, planes, gains }
    }

    pub(crate) fn into_planes(self) -> Vec<&'a mut [Block]> {
        self.planes
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The channel count, rounded up to whole planes.
    pub fn channels(&self) -> usize {
        self.gains.len()
    }

    /// A factor for each channel that is not yet applied to the stored values; readers apply it.
    pub fn gains_mut(&mut self) -> &mut [f32] {
        &mut self.gains
    }

    /// The stored values of one channel, in the order frame, row, column.
    pub fn channel_mut(&mut self, channel: usize) -> impl Iterator<Item = &mut f32> {
        let plane = &mut self.planes[channel / BLOCK][..self.shape.len()];
        plane.iter_mut().map(move |block| &mut block[channel % BLOCK])
    }

    /// Adds the channels of `other` after ours.
    ///
    /// # Panics
    /// If the shapes differ.
    pub fn append(&mut self, other: Self) {
        assert_eq!(self.shape, other.shape, "joined volumes differ in shape");
        self.planes.extend(other.planes);
        self.gains.extend(other.gains);
    }

    /// Removes and returns the planes that hold the first `channels`.
    pub fn take_front(&mut self, channels: usize) -> Self {
        let count = channels.div_ceil(BLOCK);
        Self {
            shape: self.shape,
            planes: self.planes.drain(..count).collect(),
            gains: self.gains.drain(..count * BLOCK).collect(),
        }
    }

    /// Each channel's mean over time and space.
    pub fn means(&self) -> Vec<f32> {
        let len = self.shape.len();
        let sums = self.planes.iter().flat_map(|plane| {
            let add = |sum: Block, block: &Block| std::array::from_fn(|c| sum[c] + block[c]);
            plane[..len].iter().fold([0.0; BLOCK], add)
        });
        sums.zip(&self.gains).map(|(sum, gain)| sum * gain / len as f32).collect()
    }

    pub fn view(&self) -> View<'_> {
        View {
            shape: self.shape,
            strides: self.shape.strides(),
            planes: self.planes.iter().map(|plane| plane.as_ptr().cast()).collect(),
            holds_bytes: false,
            gains: self.gains.clone(),
            borrowed: PhantomData,
        }
    }
}

/// The input of a convolution: a volume, or other memory that is read in place.
pub struct View<'a> {
    pub(crate) shape: Shape,
    /// In values, for frames, rows and columns.
    pub(crate) strides: [usize; 3],
    /// [`BLOCK`] values can be read at every position of `shape` from each of these.
    pub(crate) planes: Vec<*const u8>,
    pub(crate) holds_bytes: bool,
    pub(crate) gains: Vec<f32>,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a> View<'a> {
    /// Takes the `channels` bytes at each position, times `gain`. Those that follow, up to a whole
    /// plane, are read and count for nothing.
    ///
    /// # Panics
    /// If the last position's planes lie outside `bytes`.
    pub fn of_bytes(bytes: &'a [u8], shape: Shape, strides: [usize; 3], channels: usize, gain: f32) -> Self {
        assert!(shape.len() > 0, "{shape:?} is empty");
        let mut gains = vec![gain; channels];
        gains.resize(channels.next_multiple_of(BLOCK), 0.0);
        let extents = [shape.frames, shape.rows, shape.columns];
        let last = (0..3).map(|axis| (extents[axis] - 1).saturating_mul(strides[axis]));
        let end = last.fold(gains.len(), usize::saturating_add);
        assert!(end <= bytes.len(), "{shape:?} needs {end} bytes, not {}", bytes.len());
        Self {
            shape,
            strides,
            planes: (0..channels).step_by(BLOCK).map(|c| bytes[c..].as_ptr()).collect(),
            holds_bytes: true,
            gains,
            borrowed: PhantomData,
        }
    }

    /// Takes values as `[frame][row][column][channel]`.
    ///
    /// # Panics
    /// If they are not whole planes of channels at each position.
    pub(crate) fn interleaved(values: &'a [f32], shape: Shape) -> Self {
        let channels = values.len() / shape.len();
        assert!(
            channels.is_multiple_of(BLOCK) && channels * shape.len() == values.len(),
            "{} for {shape:?}",
            values.len()
        );
        Self {
            shape,
            strides: shape.strides().map(|stride| stride / BLOCK * channels),
            planes: (0..channels).step_by(BLOCK).map(|c| values[c..].as_ptr().cast()).collect(),
            holds_bytes: false,
            gains: vec![1.0; channels],
            borrowed: PhantomData,
        }
    }

    /// The channel count, rounded up to whole planes.
    pub fn channels(&self) -> usize {
        self.gains.len()
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }
}

//! Scales a picture as a model's own image processor does: whole, in RGB, and with Pillow's filters.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use ffmpeg_next::frame::Video as Frame;
use reelpack_dataset::store::{Recipe, Scaler};

use crate::size::Size;

pub struct Resampler {
    resizer: Resizer,
    scaled: Size,
    recipe: Recipe,
    /// A picture's rows without the gaps between them.
    packed: Vec<u8>,
}

impl Resampler {
    pub fn new(scaled: Size, recipe: Recipe) -> Self {
        Self { resizer: Resizer::new(), scaled, recipe, packed: Vec::new() }
    }

    /// Writes what the recipe keeps of a `picture` in RGB into `frame`.
    pub fn paint(&mut self, picture: &Frame, frame: &mut [u8]) {
        let given = Size::of(picture);
        let mut pixels = picture.data(0);
        if picture.stride(0) != 3 * given.width {
            self.packed.clear();
            let rows = pixels.chunks(picture.stride(0)).take(given.height);
            rows.for_each(|row| self.packed.extend_from_slice(&row[..3 * given.width]));
            pixels = &self.packed;
        }
        let source = TypedImageRef::<U8x3>::from_buffer(given.width as u32, given.height as u32, pixels);

        // Only the part that is kept is computed, with the filters that it would have in the whole.
        let crop = self.scaled.crop(&self.recipe);
        let across = |pixels: usize| (pixels * given.width) as f64 / self.scaled.width as f64;
        let down = |pixels: usize| (pixels * given.height) as f64 / self.scaled.height as f64;
        let filter = match self.recipe.scaler {
            Scaler::Bicubic => FilterType::CatmullRom,
            Scaler::Bilinear => FilterType::Bilinear,
        };
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter)).crop(
            across(crop.left),
            down(crop.top),
            across(crop.size.width),
            down(crop.size.height),
        );
        let target = TypedImage::<U8x3>::from_buffer(crop.size.width as u32, crop.size.height as u32, frame);
        let mut target = target.expect("the frame has the size of the crop");
        let source = source.expect("the picture has its own size");
        self.resizer.resize_typed(&source, &mut target, &options).expect("the crop lies within the picture");
    }
}

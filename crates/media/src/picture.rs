//! Turns a decoded picture into the recipe's frame of RGB, as a player would show it.

use std::sync::{Mutex, MutexGuard};

use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame::Video as Frame;
use ffmpeg_next::{Error, Rational, chroma, color};
use reelpack_dataset::store::{Cause, Failure, Recipe};

use crate::container::Container;
use crate::graph::Graph;
use crate::orientation::Orientation;
use crate::processor::Resampler;
use crate::shortcut::Shortcut;
use crate::size::Size;
use crate::tone::{ColourTags, Hdr, ToneMapper};
use crate::{ffi, input};

/// The most that one side of a displayed picture may exceed the other by.
const MAX_ASPECT: u64 = 64;
const SQUARE_PIXELS: Rational = Rational(1, 1);

/// Everything about a picture that decides how it is scaled. It may change within a video.
#[derive(Clone, Copy, PartialEq)]
struct Geometry {
    size: Size,
    format: Pixel,
    colour_space: color::Space,
    colour_range: color::Range,
    chroma_location: chroma::Location,
    hdr: Option<Hdr>,
    pixel_aspect: Rational,
    orientation: Orientation,
}

impl Geometry {
    /// The displayed picture's size once the recipe has scaled it.
    fn scaled_size(&self, recipe: &Recipe) -> Result<Size, Failure> {
        let side = recipe.processor.map_or(recipe.size, |processor| processor.side);
        let across = self.size.width as u64 * self.pixel_aspect.numerator() as u64;
        let down = self.size.height as u64 * self.pixel_aspect.denominator() as u64;
        let short = across.min(down).max(1);
        if across.max(down) > short * MAX_ASPECT {
            let problem = format!("one side is over {MAX_ASPECT} times as long as the other");
            return Err(Cause::TooLarge.because(problem));
        }
        if recipe.processor.is_some_and(|processor| !processor.keeps_aspect) {
            return Ok(Size::square(side));
        }
        let scale = |length: u64| (length * side as u64 / short) as usize;
        let scaled = Size { width: scale(across), height: scale(down) };
        Ok(if self.orientation.transposed { scaled.transposed() } else { scaled })
    }
}

pub struct Painter {
    recipe: Recipe,
    track_aspect: Rational,
    track_colours: ColourTags,
    orientation: Orientation,
    /// For pictures like the latest.
    prepared: Option<Prepared>,
    reshaped: bool,
    tone_mapped: bool,
}

struct Prepared {
    geometry: Geometry,
    tone_mapper: Option<ToneMapper>,
    method: Method,
}

enum Method {
    Library(Graph),
    Shortcut(Box<Shortcut>),
    Processor { to_rgb: Graph, resampler: Box<Resampler> },
}

impl Painter {
    pub fn new(container: &Container, recipe: Recipe) -> Self {
        let stream = container.stream();
        Self {
            track_aspect: ffi::pixel_aspect(&stream),
            orientation: Orientation::of_track(&stream),
            track_colours: ffi::colour_tags(&stream),
            ..Self::of_plain_pictures(recipe)
        }
    }

    /// For pictures that come from no track.
    pub fn of_plain_pictures(recipe: Recipe) -> Self {
        Self {
            recipe,
            track_aspect: SQUARE_PIXELS,
            orientation: Orientation::default(),
            track_colours: ColourTags::NONE,
            prepared: None,
            reshaped: false,
            tone_mapped: false,
        }
    }

    pub fn reshaped(&self) -> bool {
        self.reshaped
    }

    pub fn tone_mapped(&self) -> bool {
        self.tone_mapped
    }

    /// The size of the frame that `picture` gives.
    pub fn size(&mut self, picture: &Frame) -> Result<Size, Failure> {
        let scaled = self.geometry(picture).scaled_size(&self.recipe)?;
        Ok(scaled.crop(&self.recipe).size)
    }

    /// Writes `picture` into `frame`, which has its [`Self::size`], and may use it up.
    pub fn paint(&mut self, picture: &mut Frame, frame: &mut [u8]) -> Result<(), Failure> {
        self.prepare_for(picture)?;
        let Prepared { tone_mapper, method, .. } = self.prepared.as_mut().expect("just prepared");
        if let Some(mapper) = tone_mapper {
            *picture = mapper.map(picture).map_err(unscalable)?;
        }
        match method {
            Method::Library(graph) => cut_out(&graph.run(picture).map_err(unscalable)?, &self.recipe, frame),
            Method::Shortcut(shortcut) => shortcut.paint(picture, frame),
            Method::Processor { to_rgb, resampler } => {
                resampler.paint(&to_rgb.run(picture).map_err(unscalable)?, frame)
            }
        }
        Ok(())
    }

    fn prepare_for(&mut self, picture: &Frame) -> Result<(), Failure> {
        let geometry = self.geometry(picture);
        let previous = self.prepared.as_ref().map(|prepared| prepared.geometry);
        if previous == Some(geometry) {
            return Ok(());
        }
        let resized = previous.is_some_and(|previous| previous.size != geometry.size);
        self.reshaped |= resized || geometry.pixel_aspect != SQUARE_PIXELS || geometry.orientation.transposed;
        self.tone_mapped |= geometry.hdr.is_some();
        let job = Job { geometry, scaled: geometry.scaled_size(&self.recipe)?, recipe: self.recipe };
        self.prepared = Some(job.prepare(picture).map_err(unscalable)?);
        Ok(())
    }

    fn geometry(&mut self, picture: &Frame) -> Geometry {
        self.orientation = self.orientation.updated_by(picture);
        let stated_aspect = [self.track_aspect, picture.aspect_ratio()].into_iter().find(input::is_stated);
        Geometry {
            size: Size::of(picture),
            format: picture.format(),
            colour_space: picture.color_space(),
            colour_range: picture.color_range(),
            chroma_location: picture.chroma_location(),
            hdr: Hdr::of(picture, self.track_colours),
            pixel_aspect: stated_aspect.unwrap_or(SQUARE_PIXELS),
            orientation: self.orientation,
        }
    }
}

pub fn unscalable(error: Error) -> Failure {
    Cause::Undecodable.because(format_args!("its pictures cannot be scaled ({error})"))
}

/// One kind of picture, and what is to be made of it.
#[derive(Clone, Copy, PartialEq)]
struct Job {
    geometry: Geometry,
    scaled: Size,
    recipe: Recipe,
}

struct Verdict {
    job: Job,
    shortcut_matches: bool,
}

/// One for each job that this process has met.
fn verdicts() -> MutexGuard<'static, Vec<Verdict>> {
    static VERDICTS: Mutex<Vec<Verdict>> = Mutex::new(Vec::new());
    VERDICTS.lock().expect("no holder panics")
}

impl Job {
    /// `picture` is one of this kind.
    fn prepare(&self, picture: &Frame) -> Result<Prepared, Error> {
        let Self { geometry, scaled, .. } = *self;
        let Some(hdr) = geometry.hdr else {
            return Ok(Prepared { geometry, tone_mapper: None, method: self.choose_method(picture)? });
        };
        let before_turning = if geometry.orientation.transposed { scaled.transposed() } else { scaled };
        let mapper = ToneMapper::new(picture, hdr, before_turning)?;
        let sdr = mapper.blank();
        let mapped = Geometry { size: Size::of(&sdr), format: sdr.format(), ..geometry };
        let method = Self { geometry: mapped, ..*self }.choose_method(&sdr)?;
        Ok(Prepared { geometry, tone_mapper: Some(mapper), method })
    }

    fn choose_method(&self, picture: &Frame) -> Result<Method, Error> {
        if self.recipe.processor.is_some() {
            let resampler = Box::new(Resampler::new(self.scaled, self.recipe));
            return Ok(Method::Processor { to_rgb: self.graph_with("")?, resampler });
        }
        let is_upright = self.geometry.orientation == Orientation::default() && !self.recipe.hflip;
        if is_upright
            && let Some(mut shortcut) = Shortcut::new(picture, self.scaled, &self.recipe)
            && self.can_trust(&mut shortcut, picture)?
        {
            return Ok(Method::Shortcut(Box::new(shortcut)));
        }
        self.build_graph().map(Method::Library)
    }

    /// Whether the shortcut gives swscale's very pixels, which is tried once.
    fn can_trust(&self, shortcut: &mut Shortcut, picture: &Frame) -> Result<bool, Error> {
        if let Some(verdict) = verdicts().iter().find(|verdict| verdict.job == *self) {
            return Ok(verdict.shortcut_matches);
        }
        let mut test = test_picture(picture);
        let mut ours = vec![0; self.scaled.crop(&self.recipe).size.rgb_bytes()];
        let mut theirs = ours.clone();
        shortcut.paint(&test, &mut ours);
        cut_out(&self.build_graph()?.run(&mut test)?, &self.recipe, &mut theirs);
        let shortcut_matches = ours == theirs;
        verdicts().push(Verdict { job: *self, shortcut_matches });
        Ok(shortcut_matches)
    }

    /// FFmpeg's own `scale` filter picks the colour matrix, range and chroma position as the ffmpeg
    /// program of the same version does.
    fn build_graph(&self) -> Result<Graph, Error> {
        let Size { width, height } = self.scaled;
        self.graph_with(&format!("scale={width}:{height}:flags={},", self.recipe.scaler.name()))
    }

    /// Turns the picture upright and into RGB, with the filter `scale` in between.
    fn graph_with(&self, scale: &str) -> Result<Graph, Error> {
        let Self { geometry, recipe, .. } = self;
        let turn = geometry.orientation.filters();
        let flip = if recipe.hflip { ",hflip" } else { "" };
        Graph::new(geometry.size, geometry.format, &format!("{turn}{scale}format=rgb24{flip}"))
    }
}

/// Copies what the recipe keeps of a scaled picture.
fn cut_out(scaled: &Frame, recipe: &Recipe, frame: &mut [u8]) {
    let crop = Size::of(scaled).crop(recipe);
    let rows = scaled.data(0).chunks(scaled.stride(0)).skip(crop.top);
    for (target, row) in frame.chunks_exact_mut(crop.size.width * 3).zip(rows) {
        target.copy_from_slice(&row[crop.left * 3..][..target.len()]);
    }
}

/// A picture of the same kind as `model`, with fine noise over blocks of every colour, extremes included.
fn test_picture(model: &Frame) -> Frame {
    let mut picture = model.clone();
    let mut rng = fastrand::Rng::with_seed(0);
    let block = (model.width().min(model.height()) as usize / 64).max(2);
    for plane in 0..picture.planes() {
        let stride = picture.stride(plane);
        for band in picture.data_mut(plane).chunks_mut(stride * block) {
            let one_block = |_| vec![rng.i32(-40..296).clamp(0, 255) as u8; block];
            let levels: Vec<u8> = (0..stride.div_ceil(block)).flat_map(one_block).collect();
            rng.fill(band);
            for row in band.chunks_mut(stride) {
                row.iter_mut().zip(&levels).for_each(|(noise, level)| *noise = level ^ (*noise >> 4));
            }
        }
    }
    picture
}

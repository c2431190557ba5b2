//! Turns a decoded picture into the recipe's frame of RGB, as a player would show it.

use std::sync::Mutex;

use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame::{self, Video as Frame};
use ffmpeg_next::{Error, Rational, chroma, color, ffi::AVPixelFormat, filter};

use super::container::Container;
use super::orientation::Orientation;
use super::shortcut::Shortcut;
use super::{Cause, Failure, Recipe, ffi};

/// The most that one side of a displayed picture may exceed the other by.
const MAX_ASPECT: u64 = 64;

/// Everything about a picture that decides how it is scaled. It may change within a video.
#[derive(Clone, Copy, PartialEq)]
struct Geometry {
    width: u32,
    height: u32,
    format: Pixel,
    colours: (color::Space, color::Range, chroma::Location),
    pixel_aspect: Rational,
    orientation: Orientation,
}

impl Geometry {
    /// The displayed picture's size with its short side at `side`.
    fn scaled_size(&self, side: usize) -> Result<(usize, usize), Failure> {
        let across = u64::from(self.width) * self.pixel_aspect.0 as u64;
        let down = u64::from(self.height) * self.pixel_aspect.1 as u64;
        let (across, down) = if self.orientation.transposed { (down, across) } else { (across, down) };
        let short = across.min(down).max(1);
        if across.max(down) > short * MAX_ASPECT {
            return Err(
                Cause::TooLarge.because(format_args!("one side is over {MAX_ASPECT} times as long as the other"))
            );
        }
        let scale = |length: u64| (length * side as u64 / short) as usize;
        Ok((scale(across), scale(down)))
    }
}

pub struct Painter {
    recipe: Recipe,
    track_aspect: Rational,
    orientation: Orientation,
    method: Option<(Geometry, Method)>,
    reshaped: bool,
}

enum Method {
    Library(filter::Graph),
    Shortcut(Box<Shortcut>),
}

impl Painter {
    pub fn new(container: &Container, recipe: Recipe) -> Self {
        let stream = container.stream();
        let orientation = Orientation::of_track(&stream);
        Self { recipe, track_aspect: ffi::pixel_aspect(&stream), orientation, method: None, reshaped: false }
    }

    pub fn reshaped(&self) -> bool {
        self.reshaped
    }

    /// The width and height of the frame that `picture` gives.
    pub fn size(&mut self, picture: &Frame) -> Result<(usize, usize), Failure> {
        self.geometry(picture).scaled_size(self.recipe.size).map(|scaled| self.recipe.kept(scaled))
    }

    /// Writes `picture` into `frame`, which has its [`Self::size`], and may use it up.
    pub fn paint(&mut self, picture: &mut Frame, frame: &mut [u8]) -> Result<(), Failure> {
        let failed = |error| Cause::Undecodable.because(format_args!("its pictures cannot be scaled ({error})"));
        let geometry = self.geometry(picture);
        let method = match &mut self.method {
            Some((current, method)) if *current == geometry => method,
            slot => {
                let resized =
                    slot.as_ref().is_some_and(|(old, _)| (old.width, old.height) != (geometry.width, geometry.height));
                self.reshaped |= resized || geometry.pixel_aspect != Rational(1, 1) || geometry.orientation.transposed;
                let size = geometry.scaled_size(self.recipe.size)?;
                &mut slot.insert((geometry, Method::choose(picture, geometry, size, &self.recipe).map_err(failed)?)).1
            }
        };
        match method {
            Method::Library(graph) => run_graph(graph, picture, &self.recipe, frame).map_err(failed)?,
            Method::Shortcut(shortcut) => shortcut.paint(picture, frame),
        }
        Ok(())
    }

    fn geometry(&mut self, picture: &Frame) -> Geometry {
        if let Some(matrix) = picture.side_data(frame::side_data::Type::DisplayMatrix) {
            self.orientation = Orientation::from_matrix(matrix.data()).unwrap_or(self.orientation);
        }
        let stated = [self.track_aspect, picture.aspect_ratio()].into_iter().find(|ratio| ratio.0 > 0 && ratio.1 > 0);
        Geometry {
            width: picture.width(),
            height: picture.height(),
            format: picture.format(),
            colours: (picture.color_space(), picture.color_range(), picture.chroma_location()),
            pixel_aspect: stated.unwrap_or(Rational(1, 1)),
            orientation: self.orientation,
        }
    }
}

impl Method {
    fn choose(picture: &Frame, geometry: Geometry, size: (usize, usize), recipe: &Recipe) -> Result<Self, Error> {
        /// Whether the shortcut matched, for each kind of picture that this process has met.
        static VERDICTS: Mutex<Vec<((Geometry, Recipe), bool)>> = Mutex::new(Vec::new());
        let verdicts = || VERDICTS.lock().expect("no holder panics");
        let is_upright = geometry.orientation == Orientation::default() && !recipe.hflip;
        if let Some(mut shortcut) = is_upright.then(|| Shortcut::new(picture, size, recipe)).flatten() {
            let known = verdicts().iter().find(|(key, _)| *key == (geometry, *recipe)).map(|&(_, matches)| matches);
            let matches = match known {
                Some(matches) => matches,
                None => {
                    let ((width, height), mut test) = (recipe.kept(size), test_picture(picture));
                    let mut frames = [(); 2].map(|()| vec![0; width * height * 3]);
                    shortcut.paint(&test, &mut frames[0]);
                    run_graph(&mut build_graph(&geometry, size, recipe)?, &mut test, recipe, &mut frames[1])?;
                    verdicts().push(((geometry, *recipe), frames[0] == frames[1]));
                    frames[0] == frames[1]
                }
            };
            if matches {
                return Ok(Self::Shortcut(Box::new(shortcut)));
            }
        }
        build_graph(&geometry, size, recipe).map(Self::Library)
    }
}

/// A picture of the same kind as `model`, with fine noise over blocks of every colour, extremes included.
fn test_picture(model: &Frame) -> Frame {
    let (mut picture, mut rng) = (model.clone(), fastrand::Rng::with_seed(0));
    let block = (model.width().min(model.height()) as usize / 64).max(2);
    for plane in 0..picture.planes() {
        let stride = picture.stride(plane);
        for band in picture.data_mut(plane).chunks_mut(stride * block) {
            let levels: Vec<u8> =
                (0..stride.div_ceil(block)).flat_map(|_| vec![rng.i32(-40..296).clamp(0, 255) as u8; block]).collect();
            rng.fill(band);
            for row in band.chunks_mut(stride) {
                row.iter_mut().zip(&levels).for_each(|(value, level)| *value = level ^ (*value >> 4));
            }
        }
    }
    picture
}

/// Scales the whole picture, and cuts out what the recipe keeps.
fn run_graph(graph: &mut filter::Graph, picture: &mut Frame, recipe: &Recipe, frame: &mut [u8]) -> Result<(), Error> {
    let mut scaled = Frame::empty();
    graph.get("in").expect("built with a source").source().add(picture)?;
    graph.get("out").expect("built with a sink").sink().frame(&mut scaled)?;
    let whole = (scaled.width() as usize, scaled.height() as usize);
    let (width, height) = recipe.kept(whole);
    let (left, top) = ((whole.0 - width) / 2, (whole.1 - height) / 2);
    for (target, row) in frame.chunks_exact_mut(width * 3).zip(scaled.data(0).chunks(scaled.stride(0)).skip(top)) {
        target.copy_from_slice(&row[left * 3..][..target.len()]);
    }
    Ok(())
}

/// FFmpeg's own `scale` filter picks the colour matrix, range and chroma position as the ffmpeg
/// program of the same version does.
fn build_graph(geometry: &Geometry, (width, height): (usize, usize), recipe: &Recipe) -> Result<filter::Graph, Error> {
    let find = |name| filter::find(name).ok_or(Error::FilterNotFound);
    let format = AVPixelFormat::from(geometry.format) as i32;
    let source = format!("video_size={}x{}:pix_fmt={format}:time_base=1/1", geometry.width, geometry.height);
    let (turn, flip) = (geometry.orientation.filters(), if recipe.hflip { ",hflip" } else { "" });
    let chain = format!("{turn}scale={width}:{height}:flags={},format=rgb24{flip}", recipe.scaler.name());
    let mut graph = filter::Graph::new();
    ffi::use_one_thread(&mut graph);
    graph.add(&find("buffer")?, "in", &source)?;
    graph.add(&find("buffersink")?, "out", "")?;
    graph.output("in", 0)?.input("out", 0)?.parse(&chain)?;
    graph.validate()?;
    Ok(graph)
}

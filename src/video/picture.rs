//! Turns a decoded picture into the recipe's square of RGB, as a player would show it.

use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame::{self, Video as Frame};
use ffmpeg_next::{Error, Rational, codec::packet, ffi::AVPixelFormat, filter};

use super::container::Container;
use super::{Cause, Failure, Recipe, ffi};

/// The most that one side of a displayed picture may exceed the other by.
const MAX_ASPECT: u64 = 64;

/// The turns and flips of a display matrix, to the nearest right angle.
#[derive(Clone, Copy, Default, PartialEq)]
struct Orientation {
    transposed: bool,
    /// After transposing.
    mirrored: bool,
    upside_down: bool,
}

impl Orientation {
    fn from_matrix(bytes: &[u8]) -> Option<Self> {
        let [a, b, _, c, d, ..]: [i32; 9] = bytemuck::try_pod_read_unaligned(bytes).ok()?;
        let transposed = b.unsigned_abs() > a.unsigned_abs();
        let (across, down) = if transposed { (c, b) } else { (a, d) };
        Some(Self { transposed, mirrored: across < 0, upside_down: down < 0 })
    }

    fn filters(self) -> &'static str {
        match (self.transposed, self.mirrored, self.upside_down) {
            (false, false, false) => "",
            (false, true, false) => "hflip,",
            (false, false, true) => "vflip,",
            (false, true, true) => "hflip,vflip,",
            (true, false, false) => "transpose=cclock_flip,",
            (true, true, false) => "transpose=clock,",
            (true, false, true) => "transpose=cclock,",
            (true, true, true) => "transpose=clock_flip,",
        }
    }
}

/// Everything about a picture that decides how it is scaled. It may change within a video.
#[derive(Clone, Copy, PartialEq)]
struct Geometry {
    width: u32,
    height: u32,
    format: Pixel,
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
    graph: Option<(Geometry, filter::Graph)>,
    scaled: Frame,
    reshaped: bool,
}

impl Painter {
    pub fn new(container: &Container, recipe: Recipe) -> Self {
        let stream = container.stream();
        let matrix = stream.side_data().find(|data| data.kind() == packet::side_data::Type::DisplayMatrix);
        let orientation = matrix.and_then(|matrix| Orientation::from_matrix(matrix.data())).unwrap_or_default();
        Self {
            recipe,
            track_aspect: ffi::pixel_aspect(&stream),
            orientation,
            graph: None,
            scaled: Frame::empty(),
            reshaped: false,
        }
    }

    pub fn reshaped(&self) -> bool {
        self.reshaped
    }

    /// Writes `picture` into `square`. Scaling empties `picture`, and an empty one stands for the last.
    pub fn paint(&mut self, picture: &mut Frame, square: &mut [u8]) -> Result<(), Failure> {
        if picture.width() > 0 {
            self.scale(picture)?;
        }
        let rows = self.scaled.data(0).chunks(self.scaled.stride(0));
        let (left, top) =
            [self.scaled.width(), self.scaled.height()].map(|side| (side as usize - self.recipe.size) / 2).into();
        for (target, row) in square.chunks_exact_mut(self.recipe.size * 3).zip(rows.skip(top)) {
            target.copy_from_slice(&row[left * 3..][..target.len()]);
        }
        Ok(())
    }

    fn scale(&mut self, picture: &mut Frame) -> Result<(), Failure> {
        let failed = |error| Cause::Undecodable.because(format_args!("its pictures cannot be scaled ({error})"));
        if let Some(matrix) = picture.side_data(frame::side_data::Type::DisplayMatrix) {
            self.orientation = Orientation::from_matrix(matrix.data()).unwrap_or(self.orientation);
        }
        let stated = [self.track_aspect, picture.aspect_ratio()].into_iter().find(|ratio| ratio.0 > 0 && ratio.1 > 0);
        let geometry = Geometry {
            width: picture.width(),
            height: picture.height(),
            format: picture.format(),
            pixel_aspect: stated.unwrap_or(Rational(1, 1)),
            orientation: self.orientation,
        };
        let graph = match &mut self.graph {
            Some((current, graph)) if *current == geometry => graph,
            slot => {
                self.reshaped |=
                    slot.is_some() || geometry.pixel_aspect != Rational(1, 1) || geometry.orientation.transposed;
                let size = geometry.scaled_size(self.recipe.size)?;
                &mut slot.insert((geometry, build_graph(&geometry, size, &self.recipe).map_err(failed)?)).1
            }
        };
        ffi::release(&mut self.scaled);
        graph.get("in").expect("built with a source").source().add(picture).map_err(failed)?;
        graph.get("out").expect("built with a sink").sink().frame(&mut self.scaled).map_err(failed)
    }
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

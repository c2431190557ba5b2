//! Shows every picture of a video to the analysis, whether it is decoded for that alone or for a model.

use std::path::Path;

use ffmpeg_next::color::Range;
use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame::Video as Frame;
use reelpack_dataset::store::Failure;
use reelpack_pictures::{Analysis, Analyzer, Miniature, Plane, Shrinker};
use serde::{Deserialize, Serialize};

use crate::container::Container;
use crate::graph::Graph;
use crate::orientation::Orientation;
use crate::picture::unscalable;
use crate::playback::Playback;
use crate::size::Size;
use crate::{ffi, machine};

#[derive(Debug, Serialize, Deserialize)]
pub struct Analyzed {
    pub analysis: Analysis,
    /// Set if the file ends before its video track should.
    pub truncation: Option<Failure>,
}

/// Decodes a video for the analysis alone, and calls `tick` after each picture.
pub fn analyze(path: &Path, codec_threads: usize, tick: &mut dyn FnMut()) -> Result<Analyzed, Failure> {
    match machine::watch(|| watch_all(path, codec_threads, tick)) {
        Ok(Some(analyzed)) => Ok(analyzed),
        Err(failure) if codec_threads == 1 => Err(failure),
        _ => analyze(path, 1, tick),
    }
}

/// `None` if there is damage, which only one thread conceals the same way every time.
fn watch_all(path: &Path, codec_threads: usize, tick: &mut dyn FnMut()) -> Result<Option<Analyzed>, Failure> {
    let container = Container::open(path)?;
    let mut watcher = Watcher::new(&container);
    let mut playback = Playback::new(container, codec_threads)?;
    let mut picture = Frame::empty();
    while let Some(seconds) = playback.next(&mut picture)? {
        watcher.see(seconds, &picture)?;
        tick();
    }
    let analyzed = Analyzed { analysis: watcher.finish(playback.end()), truncation: playback.truncation() };
    Ok(playback.is_repeatable().then_some(analyzed))
}

pub struct Watcher {
    orientation: Orientation,
    shrinker: Shrinker,
    /// For pictures that the shrinker cannot read.
    converter: Option<Converter>,
    analyzer: Analyzer,
}

struct Converter {
    size: Size,
    format: Pixel,
    graph: Graph,
}

impl Watcher {
    pub fn new(container: &Container) -> Self {
        let orientation = Orientation::of_track(&container.stream());
        Self { orientation, shrinker: Shrinker::default(), converter: None, analyzer: Analyzer::default() }
    }

    pub fn see(&mut self, seconds: f64, picture: &Frame) -> Result<(), Failure> {
        let mut miniature = self.shrink(picture)?;
        self.orientation = self.orientation.updated_by(picture);
        self.orientation.turn(&mut miniature);
        self.analyzer.push(seconds, miniature);
        Ok(())
    }

    pub fn finish(self, end: f64) -> Analysis {
        self.analyzer.finish(end)
    }

    fn shrink(&mut self, picture: &Frame) -> Result<Miniature, Failure> {
        let size = Size::of(picture);
        let format = picture.format();
        if let Some(bits) = ffi::planar_yuv_bits(format).filter(|_| size.width >= Shrinker::MIN_WIDTH) {
            return Ok(self.shrinker.shrink(planes(picture, bits), is_full_range(picture)));
        }
        self.converter.take_if(|converter| converter.size != size || converter.format != format);
        if self.converter.is_none() {
            let filters = format!("scale={0}:{0}:flags=area:out_range=tv,format=yuv420p", Shrinker::MIN_WIDTH);
            self.converter =
                Some(Converter { size, format, graph: Graph::new(size, format, &filters).map_err(unscalable)? });
        }
        let graph = &mut self.converter.as_mut().expect("just made").graph;
        let converted = graph.run(&mut picture.clone()).map_err(unscalable)?;
        Ok(self.shrinker.shrink(planes(&converted, 8), false))
    }
}

fn planes(picture: &Frame, bits: u32) -> [Plane<'_>; 3] {
    std::array::from_fn(|plane| Plane {
        bytes: picture.data(plane),
        stride: picture.stride(plane),
        width: picture.plane_width(plane) as usize,
        height: picture.plane_height(plane) as usize,
        bits,
    })
}

fn is_full_range(picture: &Frame) -> bool {
    picture.color_range() == Range::JPEG
        || matches!(picture.format(), Pixel::YUVJ420P | Pixel::YUVJ422P | Pixel::YUVJ444P)
}

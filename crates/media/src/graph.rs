//! A chain of FFmpeg's filters for pictures of one size and format.

use ffmpeg_next::ffi::AVPixelFormat;
use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame::Video as Frame;
use ffmpeg_next::{Error, filter};

use crate::ffi;
use crate::size::Size;

pub struct Graph(filter::Graph);

impl Graph {
    /// `filters` is written as for `ffmpeg -vf`.
    pub fn new(size: Size, format: Pixel, filters: &str) -> Result<Self, Error> {
        let format = AVPixelFormat::from(format) as i32;
        let source = format!("video_size={}x{}:pix_fmt={format}:time_base=1/1", size.width, size.height);
        chain(["buffer", "buffersink"], &source, filters).map(Self)
    }

    /// Uses `picture` up.
    pub fn run(&mut self, picture: &mut Frame) -> Result<Frame, Error> {
        let mut result = Frame::empty();
        self.0.get("in").expect("built with a source").source().add(picture)?;
        self.0.get("out").expect("built with a sink").sink().frame(&mut result)?;
        Ok(result)
    }
}

/// `filters` between a source that is called "in" and has these `settings`, and a sink that is called "out".
pub fn chain([source, sink]: [&str; 2], settings: &str, filters: &str) -> Result<filter::Graph, Error> {
    let find = |name| filter::find(name).ok_or(Error::FilterNotFound);
    let mut graph = filter::Graph::new();
    ffi::use_one_thread(&mut graph);
    graph.add(&find(source)?, "in", settings)?;
    graph.add(&find(sink)?, "out", "")?;
    graph.output("in", 0)?.input("out", 0)?.parse(filters)?;
    graph.validate()?;
    Ok(graph)
}

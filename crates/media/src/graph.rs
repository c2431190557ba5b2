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
        let find = |name| filter::find(name).ok_or(Error::FilterNotFound);
        let mut graph = filter::Graph::new();
        ffi::use_one_thread(&mut graph);
        graph.add(&find("buffer")?, "in", &source)?;
        graph.add(&find("buffersink")?, "out", "")?;
        graph.output("in", 0)?.input("out", 0)?.parse(filters)?;
        graph.validate()?;
        Ok(Self(graph))
    }

    /// Uses `picture` up.
    pub fn run(&mut self, picture: &mut Frame) -> Result<Frame, Error> {
        let mut result = Frame::empty();
        self.0.get("in").expect("built with a source").source().add(picture)?;
        self.0.get("out").expect("built with a sink").sink().frame(&mut result)?;
        Ok(result)
    }
}

//! Turns decoded pictures into the kind that every player takes: upright, SDR, 8-bit 4:2:0, and of one even size.

use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame::Video as Frame;
use ffmpeg_next::{Error, Rational};

use crate::container::Container;
use crate::graph::Graph;
use crate::orientation::Orientation;
use crate::size::Size;
use crate::tone::{ColourTags, Hdr, ToneMapper};
use crate::{ffi, input};

pub struct Converter {
    orientation: Orientation,
    track_colours: ColourTags,
    pixel_aspect: Rational,
    /// That of the first picture, once it is upright.
    size: Option<Size>,
    /// For pictures like the latest.
    prepared: Option<Prepared>,
}

#[derive(Clone, Copy, PartialEq)]
struct Kind {
    size: Size,
    format: Pixel,
    hdr: Option<Hdr>,
    orientation: Orientation,
}

struct Prepared {
    kind: Kind,
    tone_mapper: Option<ToneMapper>,
    graph: Graph,
}

impl Converter {
    pub fn new(container: &Container) -> Self {
        let stream = container.stream();
        Self {
            orientation: Orientation::of_track(&stream),
            track_colours: ffi::colour_tags(&stream),
            pixel_aspect: ffi::pixel_aspect(&stream),
            size: None,
            prepared: None,
        }
    }

    /// Of the converted pictures.
    pub fn pixel_aspect(&self) -> Rational {
        let stored = Some(self.pixel_aspect).filter(input::is_stated).unwrap_or(Rational(1, 1));
        if self.orientation.transposed { stored.invert() } else { stored }
    }

    /// Uses `picture` up.
    pub fn convert(&mut self, picture: &mut Frame) -> Result<Frame, Error> {
        self.orientation = self.orientation.updated_by(picture);
        if !input::is_stated(&self.pixel_aspect) {
            self.pixel_aspect = picture.aspect_ratio();
        }
        let hdr = Hdr::of(picture, self.track_colours);
        let kind = Kind { size: Size::of(picture), format: picture.format(), hdr, orientation: self.orientation };
        if self.prepared.as_ref().is_none_or(|prepared| prepared.kind != kind) {
            self.prepared = Some(self.prepare(kind, picture)?);
        }
        let Prepared { tone_mapper, graph, .. } = self.prepared.as_mut().expect("just prepared");
        if let Some(mapper) = tone_mapper {
            *picture = mapper.map(picture)?;
        }
        graph.run(picture)
    }

    fn prepare(&mut self, kind: Kind, picture: &Frame) -> Result<Prepared, Error> {
        let tone_mapper = kind.hdr.map(|hdr| ToneMapper::new(picture, hdr, kind.size)).transpose()?;
        let mapped = tone_mapper.as_ref().map(ToneMapper::blank);
        let source = mapped.as_ref().unwrap_or(picture);
        let upright = if kind.orientation.transposed { kind.size.transposed() } else { kind.size };
        let even = Size { width: upright.width.next_multiple_of(2), height: upright.height.next_multiple_of(2) };
        let Size { width, height } = *self.size.get_or_insert(even);
        let filters = format!("{}scale={width}:{height}:out_range=tv,format=yuv420p", kind.orientation.filters());
        Ok(Prepared { kind, tone_mapper, graph: Graph::new(Size::of(source), source.format(), &filters)? })
    }
}

//! What a video is, from as little of its file as will tell.

use std::path::Path;

use ffmpeg_next::codec::Id;
use ffmpeg_next::format::context::Input;
use ffmpeg_next::frame::Video as Frame;
use ffmpeg_next::{Packet, Stream, media};
use reelpack_dataset::store::Failure;
use serde::{Deserialize, Serialize};

use crate::container::Container;
use crate::decoder::Decoder;
use crate::ffi::{self, LengthSource};
use crate::input::{self, Depth, Family};
use crate::machine;
use crate::orientation::Orientation;
use crate::text_tracks::{TextTrack, text_tracks};
use crate::tone::Hdr;

/// A video, by the track that [`ClipReader`](crate::ClipReader) takes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    /// In seconds: the video track's, or else the container's. A file that is cut short may claim more than it has.
    pub duration: Option<f64>,
    /// In stored pixels, square or not, once the picture is turned upright.
    pub width: u32,
    pub height: u32,
    /// The average frame rate, or else the nominal one.
    pub fps: Option<f64>,
    /// As ffprobe names it.
    pub codec: String,
    pub has_audio: bool,
    #[serde(skip)]
    pub text_tracks: Vec<TextTrack>,
}

/// Decodes nothing if the header states it all, as in most MP4, Matroska and AVI files.
pub fn describe(path: &Path) -> Result<Description, Failure> {
    machine::watch(|| from_header(path)?.map_or_else(|| by_probing(path), Ok))
}

/// Whether its first picture is PQ or HLG, which many headers do not say.
pub fn is_hdr(path: &Path) -> Result<bool, Failure> {
    machine::watch(|| {
        let mut decoder = Decoder::open(Container::open(path)?, 1, None)?;
        let mut first = Frame::empty();
        Ok(decoder.next(&mut first)? && Hdr::of(&first, ffi::colour_tags(&decoder.container().stream())).is_some())
    })
}

/// `None` if the header leaves something out.
fn from_header(path: &Path) -> Result<Option<Description>, Failure> {
    let mut input = input::open(path, Depth::Header)?;
    let family = Family::of(&input);
    if !matches!(family, Family::Mov | Family::Matroska | Family::Avi) {
        // Such a file may have tracks that only its packets reveal.
        return Ok(None);
    }
    let track = input::video_track(&input, path, Depth::Header)?;
    // Matroska states when a track ends, but not when it starts.
    let start = if family == Family::Matroska { first_packet_time(&mut input, track) } else { 0.0 };
    let stream = input.stream(track).expect("tracks do not vanish");
    let duration = input::track_length(&stream, family, start).or_else(|| input::container_length(&input));
    let description = Description::new(&input, &stream, duration);
    let is_complete = duration.is_some()
        && description.width > 0
        && description.height > 0
        && input::is_stated(&stream.avg_frame_rate())
        && stream.parameters().id() != Id::None;
    Ok(is_complete.then_some(description))
}

fn by_probing(path: &Path) -> Result<Description, Failure> {
    let input = input::open(path, Depth::Probe)?;
    let track = input::video_track(&input, path, Depth::Probe)?;
    let stream = input.stream(track).expect("tracks do not vanish");
    let duration = match ffi::length_source(&input) {
        // Such a guess can be wrong many times over.
        LengthSource::BitRate => None,
        LengthSource::Header | LengthSource::Timestamps => {
            let own = input::track_length(&stream, Family::of(&input), input::track_start(&stream));
            own.or_else(|| input::container_length(&input))
        }
    };
    Ok(Description::new(&input, &stream, duration))
}

/// In seconds; 0 if there is none.
fn first_packet_time(input: &mut Input, track: usize) -> f64 {
    ffi::keep_only(input, track);
    loop {
        let mut packet = Packet::empty();
        if packet.read(input).is_err() {
            return 0.0;
        }
        // Cover art comes first even when its track is skipped.
        if packet.stream() == track {
            let stream = input.stream(track).expect("tracks do not vanish");
            return input::seconds(&stream, packet.pts().unwrap_or(0).max(0));
        }
    }
}

impl Description {
    fn new(input: &Input, stream: &Stream, duration: Option<f64>) -> Self {
        let stored = ffi::coded_size(stream);
        let upright = if Orientation::of_track(stream).transposed { stored.transposed() } else { stored };
        let codec = match stream.parameters().id() {
            Id::None => "unknown",
            id => id.name(),
        };
        Self {
            duration,
            width: upright.width as u32,
            height: upright.height as u32,
            fps: input::frame_rate(stream).map(f64::from),
            codec: codec.to_owned(),
            has_audio: input.streams().any(|other| other.parameters().medium() == media::Type::Audio),
            text_tracks: text_tracks(input),
        }
    }
}

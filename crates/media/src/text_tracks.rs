//! The subtitle tracks inside a video's file. Their packets are the text itself, so nothing is decoded.

use std::path::Path;

use ffmpeg_next::codec::Id;
use ffmpeg_next::format::context::Input;
use ffmpeg_next::format::stream::Disposition;
use ffmpeg_next::{Packet, Stream};
use reelpack_dataset::Cue;
use reelpack_dataset::store::{Cause, Failure};
use serde::{Deserialize, Serialize};

use crate::input::{self, Depth};
use crate::{ffi, machine};

/// Of one track's text.
const MAX_BYTES: usize = 64 << 20;
/// Those of an ASS event in Matroska, of which the text is the last.
const ASS_FIELDS: usize = 9;

/// What a container says of one of its text tracks.
#[derive(Clone, Debug)]
pub struct TextTrack {
    /// Empty if it names none.
    pub language: String,
    pub title: String,
    pub is_forced: bool,
    pub is_commentary: bool,
    pub is_for_the_deaf: bool,
}

/// A track's cues, in seconds from the video's first row.
#[derive(Debug, Serialize, Deserialize)]
pub struct Subtitles {
    pub cues: Vec<Cue>,
    /// Whether their texts are those of ASS events, and not as in SRT.
    pub is_ass: bool,
    /// What was wrong with the cues that are left out.
    pub problems: Vec<String>,
}

/// How a packet holds its text.
#[derive(Clone, Copy, PartialEq)]
enum Packing {
    Plain,
    /// After the other fields of its event.
    Ass,
    /// After its length, and before its styles, as in MP4.
    Counted,
}

impl Packing {
    /// `None` for any other track, such as one of subtitles that are pictures.
    fn of(stream: &Stream) -> Option<Self> {
        match stream.parameters().id() {
            Id::SUBRIP | Id::WEBVTT | Id::TEXT => Some(Self::Plain),
            Id::ASS | Id::SSA => Some(Self::Ass),
            Id::MOV_TEXT => Some(Self::Counted),
            _ => None,
        }
    }

    fn text(self, packet: &[u8]) -> Option<String> {
        let bytes = match self {
            Self::Plain => packet,
            Self::Ass => packet.splitn(ASS_FIELDS, |&byte| byte == b',').nth(ASS_FIELDS - 1)?,
            Self::Counted => {
                let (len, rest) = packet.split_first_chunk()?;
                rest.get(..u16::from_be_bytes(*len).into())?
            }
        };
        match bytes.strip_prefix(b"\xfe\xff") {
            Some(utf16) => String::from_utf16be(utf16).ok(),
            None => Some(str::from_utf8(bytes).ok()?.trim_end_matches('\0').to_owned()),
        }
    }
}

pub(crate) fn text_tracks(input: &Input) -> Vec<TextTrack> {
    let describe = |stream: Stream| {
        let tag = |name| stream.metadata().get(name).map(str::to_owned);
        let is = |flag| stream.disposition().contains(flag);
        TextTrack {
            language: tag("language").unwrap_or_default(),
            // MP4 has no title for a track.
            title: tag("title").or_else(|| tag("name")).or_else(|| tag("handler_name")).unwrap_or_default(),
            is_forced: is(Disposition::FORCED),
            is_commentary: is(Disposition::COMMENT),
            is_for_the_deaf: is(Disposition::HEARING_IMPAIRED),
        }
    };
    text_streams(input).map(describe).collect()
}

/// Reads the track at this `place` among those of the video's [`Description`](crate::Description).
pub fn subtitles(path: &Path, place: usize) -> Result<Subtitles, Failure> {
    machine::watch(|| read_track(path, place))
}

fn read_track(path: &Path, place: usize) -> Result<Subtitles, Failure> {
    let mut input = input::open(path, Depth::Probe)?;
    let stream = text_streams(&input).nth(place).ok_or_else(|| Cause::Unreadable.because("its tracks have changed"))?;
    let track = stream.index();
    let packing = Packing::of(&stream).expect("it is a text track");
    let tick = f64::from(stream.time_base());
    let origin = ffi::start_time(&input).unwrap_or(0) as f64 / 1e6;
    let time = |ticks: i64| ((ticks as f64 * tick - origin).max(0.0) * 1e6).round() / 1e6;
    ffi::keep_only(&mut input, track);

    let mut subtitles = Subtitles { cues: Vec::new(), is_ass: packing == Packing::Ass, problems: Vec::new() };
    let mut bytes = 0;
    while let Some(packet) = next_packet(&mut input, track) {
        bytes += packet.size() + size_of::<Cue>();
        if bytes > MAX_BYTES {
            return Err(Cause::Unreadable.because("its subtitles are over the limit of 64 MB"));
        }
        let Some((data, start)) = packet.data().zip(packet.pts()) else { continue };
        let end = start.saturating_add(packet.duration().max(0));
        match packing.text(data) {
            // MP4 fills the time between cues with empty ones.
            Some(text) if text.is_empty() => {}
            Some(text) => subtitles.cues.push(Cue { start: time(start), end: time(end), text }),
            None => subtitles.problems.push(format!("the cue at {} s is not UTF-8 text", time(start))),
        }
    }
    Ok(subtitles)
}

fn text_streams(input: &Input) -> impl Iterator<Item = Stream<'_>> {
    input.streams().filter(|stream| Packing::of(stream).is_some())
}

/// A file that is cut short gives what it has, as it does of its pictures.
fn next_packet(input: &mut Input, track: usize) -> Option<Packet> {
    loop {
        let mut packet = Packet::empty();
        packet.read(input).ok()?;
        if packet.stream() == track {
            return Some(packet);
        }
    }
}

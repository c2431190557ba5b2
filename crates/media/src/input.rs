//! Opens one file, which may be in an archive or remote, and nothing else, and finds its video track.

use std::path::Path;

use ffmpeg_next::format::context::{Input, StreamIo};
use ffmpeg_next::format::stream::Disposition;
use ffmpeg_next::{Dictionary, Error, Packet, Rational, Stream, media};
use reelpack_dataset::SharedFile;
use reelpack_dataset::store::{Cause, Failure};

use crate::ffi;
use crate::machine::WatchedFile;

/// Demuxers that read only the file they are given. The audio ones let us say "no video track".
const FORMATS: &str = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,rm,mxf,nut,dv,ivf,gif,\
                       yuv4mpegpipe,h264,hevc,m4v,obu,wtv,mp3,aac,wav,flac";

/// How much of a file is read on opening it.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Header,
    /// Also its first packets, which are decoded to learn what the header leaves out.
    Probe,
}

/// The families of container that need ways of their own.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    /// MP4 and QuickTime.
    Mov,
    /// Matroska and WebM.
    Matroska,
    Avi,
    Flv,
    /// WMV.
    Asf,
    Ogg,
    Other,
}

impl Family {
    pub fn of(input: &Input) -> Self {
        match input.format().name().split(',').next() {
            Some("mov") => Self::Mov,
            Some("matroska") => Self::Matroska,
            Some("avi") => Self::Avi,
            Some("flv") => Self::Flv,
            Some("asf") => Self::Asf,
            Some("ogg") => Self::Ogg,
            _ => Self::Other,
        }
    }
}

pub fn open(path: &Path, depth: Depth) -> Result<Input, Failure> {
    ffi::count_complaints();
    let unreadable = |error| Cause::Unreadable.because(error);
    let file = SharedFile::try_open(path).map_err(unreadable)?;
    let mut head = [0; 256];
    let len = file.fill_at(&mut head, 0).map_err(unreadable)?;
    // The extension helps FFmpeg to tell the format. The rest of the name could be taken for a URL.
    let name = path.extension().map(|extension| format!("video.{}", extension.display()));
    demux(file, name.as_deref(), depth).map_err(|error| diagnose(&head[..len], error))
}

fn demux(file: SharedFile, name: Option<&str>, depth: Depth) -> Result<Input, Error> {
    let mut options = Dictionary::new();
    options.set("format_whitelist", FORMATS);
    // FFmpeg reads through our handle, and may open nothing by itself.
    options.set("protocol_whitelist", "none");
    // Otherwise the size and length that an FLV file states are hidden.
    options.set("flv_full_metadata", "1");
    let io = StreamIo::from_read_seek(WatchedFile(file))?;
    let mut input = ffi::read_header(io, name, options)?;
    if depth == Depth::Probe {
        ffi::probe(&mut input)?;
    }
    Ok(input)
}

/// Says what a file that would not open is instead, from its first bytes.
fn diagnose(head: &[u8], error: Error) -> Failure {
    let text = String::from_utf8_lossy(head).to_lowercase();
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    if head.is_empty() {
        Cause::Empty.because("it has 0 bytes")
    } else if text.starts_with("ffconcat") || text.starts_with("#extm3u") || text.contains("<mpd") {
        Cause::Playlist.because("it only names other files or URLs, which are never opened")
    } else if text.starts_with('<') {
        Cause::WebPage.because("it holds HTML or XML, not a video")
    } else if head.get(4..8) == Some(b"ftyp") {
        Cause::NoIndex.because("the MP4 index (moov atom) is missing or broken, as after an unfinished download")
    } else {
        Cause::NotVideo.because(format_args!("it is in no video format that we read ({error})"))
    }
}

/// The index of the first video track that moves. `input` is the file at `path`, opened to `depth`.
pub fn video_track(input: &Input, path: &Path, depth: Depth) -> Result<usize, Failure> {
    let is_video = |stream: &Stream| {
        stream.parameters().medium() == media::Type::Video && !stream.disposition().contains(Disposition::ATTACHED_PIC)
    };
    let tracks: Vec<usize> = input.streams().filter(is_video).map(|stream| stream.index()).collect();
    match tracks[..] {
        [] => Err(Cause::NoVideoTrack.because("it holds only sound, text or cover art")),
        [only] => Ok(only),
        // Counting packets uses them up, so it takes a second handle.
        _ => Ok(first_moving(open(path, depth)?, &tracks)),
    }
}

/// The first of `tracks` that has two pictures; if all are stills, the first.
fn first_moving(mut input: Input, tracks: &[usize]) -> usize {
    let mut packets = vec![0_u64; tracks.len()];
    while packets[0] < 2 {
        let mut packet = Packet::empty();
        if packet.read(&mut input).is_err() {
            break;
        }
        if let Some(place) = tracks.iter().position(|&track| track == packet.stream()) {
            packets[place] += 1;
        }
    }
    tracks[packets.iter().position(|&count| count >= 2).unwrap_or(0)]
}

/// A time of this track in seconds.
pub fn seconds(stream: &Stream, ticks: i64) -> f64 {
    ticks as f64 * f64::from(stream.time_base())
}

/// When a probed track starts, in seconds.
pub fn track_start(stream: &Stream) -> f64 {
    seconds(stream, stream.start_time().max(0))
}

/// The length in seconds that a track which begins at `start` has by its own fields.
pub fn track_length(stream: &Stream, family: Family, start: f64) -> Option<f64> {
    let length = match family {
        // This tag is the time at which the track ends.
        Family::Matroska => parse_clock_time(stream.metadata().get("DURATION")?)? - start,
        // Its length field counts ticks. FFmpeg shrinks `duration` to fit a file that is cut short.
        Family::Avi => seconds(stream, stream.frames()),
        _ => seconds(stream, stream.duration()),
    };
    (length > 0.0).then_some(length)
}

/// From `HH:MM:SS.fraction` to seconds.
fn parse_clock_time(text: &str) -> Option<f64> {
    text.split(':').try_fold(0.0, |total, part| Some(total * 60.0 + part.parse::<f64>().ok()?))
}

/// The length of the whole file in seconds, which is that of its longest track.
pub fn container_length(input: &Input) -> Option<f64> {
    (input.duration() > 0).then(|| input.duration() as f64 / 1e6)
}

/// The track's average frame rate, or else its nominal one.
pub fn frame_rate(stream: &Stream) -> Option<Rational> {
    [stream.avg_frame_rate(), stream.rate()].into_iter().find(is_stated)
}

/// FFmpeg gives a ratio that it does not know as 0/0 or 0/1.
pub fn is_stated(ratio: &Rational) -> bool {
    ratio.numerator() > 0 && ratio.denominator() > 0
}

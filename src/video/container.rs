//! Opens one local file, and nothing else, and gives the packets of its first moving track.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use ffmpeg_next::format::context::{Input, StreamIo};
use ffmpeg_next::format::stream::Disposition;
use ffmpeg_next::{Dictionary, Error, Packet, Stream, media};

use super::{Cause, Failure, MAX_PIXELS, MAX_SECONDS, ffi};

/// Demuxers that read only the file they are given. The audio ones let us say "no video track".
const FORMATS: &str = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,rm,mxf,nut,dv,ivf,gif,\
                       yuv4mpegpipe,h264,hevc,m4v,obu,wtv,mp3,aac,wav,flac";
/// Read errors in a row after which the rest of a file is given up.
const MAX_READ_ERRORS: u32 = 16;

pub struct Container {
    input: Input,
    track: usize,
    pub packets_read: i64,
    /// How far, in seconds, the other tracks have been read.
    pub others_end: f64,
    /// Errors met while reading.
    pub errors: u32,
    /// Whether the last packet, or the attempt to read past it, went wrong.
    pub ends_badly: bool,
}

impl Container {
    pub fn open(path: &Path) -> Result<Self, Failure> {
        let input = open_input(path)?;
        let is_picture = |stream: &Stream| {
            stream.parameters().medium() == media::Type::Video
                && !stream.disposition().contains(Disposition::ATTACHED_PIC)
        };
        let tracks: Vec<usize> = input.streams().filter(is_picture).map(|stream| stream.index()).collect();
        let track = match tracks[..] {
            [] => return Err(Cause::NoVideoTrack.because("it holds only sound, text or cover art")),
            [only] => only,
            _ => first_moving(open_input(path)?, &tracks),
        };
        let mut container = Self { input, track, packets_read: 0, others_end: 0.0, errors: 0, ends_badly: false };
        let (width, height) = ffi::coded_size(&container.stream());
        if width * height > MAX_PIXELS {
            return Err(Cause::TooLarge.because(format_args!("{width}x{height} is over the limit of 8192x8192 pixels")));
        }
        // Without a length of its own, the other tracks are needed to make sense of the container's.
        if let Some(seconds) = container.track_duration() {
            check_length(seconds)?;
            ffi::keep_only(&mut container.input, track);
        }
        Ok(container)
    }

    pub fn input(&self) -> &Input {
        &self.input
    }

    pub fn stream(&self) -> Stream<'_> {
        self.input.stream(self.track).expect("tracks do not vanish")
    }

    pub fn is(&self, format: &str) -> bool {
        self.input.format().name().split(',').any(|name| name == format)
    }

    /// The video track's own length in seconds, where the file states it.
    pub fn track_duration(&self) -> Option<f64> {
        let stream = self.stream();
        let seconds = |ticks: i64| ticks as f64 * f64::from(stream.time_base());
        let duration = if self.is("matroska") {
            // This tag is the time at which the track ends.
            let add_part = |total: f64, part: &str| Some(total * 60.0 + part.parse::<f64>().ok()?);
            stream.metadata().get("DURATION")?.split(':').try_fold(0.0, add_part)? - self.track_start()
        } else if self.is("avi") {
            // Its length field counts ticks. FFmpeg shrinks `duration` to fit a file that is cut short.
            seconds(stream.frames())
        } else {
            seconds(stream.duration())
        };
        (duration > 0.0 && ffi::states_duration(&self.input)).then_some(duration)
    }

    fn track_start(&self) -> f64 {
        self.stream().start_time().max(0) as f64 * f64::from(self.stream().time_base())
    }

    /// When the video track should end or, failing that, when the longest track does.
    pub fn claimed_end(&self) -> Option<f64> {
        let whole =
            (self.input.duration() > 0 && !ffi::allows_jumps(&self.input)).then(|| self.input.duration() as f64 / 1e6);
        self.track_duration().map(|seconds| self.track_start() + seconds).or(whole)
    }

    /// Goes to the last key frame before this time, and tells whether it could.
    pub fn seek(&mut self, seconds: f64) -> bool {
        let microseconds = (seconds * 1e6) as i64;
        self.input.seek(microseconds, ..microseconds).is_ok()
    }

    /// The next packet of the track.
    pub fn next(&mut self) -> Result<Option<Packet>, Failure> {
        let mut failures = 0;
        ffi::take_demuxer_complaints();
        loop {
            let mut packet = Packet::empty();
            let result = packet.read(&mut self.input);
            let complaints = ffi::take_demuxer_complaints();
            self.errors += complaints;
            match result {
                Ok(()) if packet.stream() != self.track => {
                    let tick = self.input.stream(packet.stream()).map_or(0.0, |other| other.time_base().into());
                    self.others_end = self.others_end.max(packet.pts().unwrap_or(0) as f64 * tick);
                    self.ends_badly = packet.is_corrupt();
                }
                Ok(()) if packet.size() == 0 => {}
                Ok(()) => {
                    self.packets_read += 1;
                    self.errors += u32::from(packet.is_corrupt());
                    self.ends_badly = packet.is_corrupt();
                    return Ok(Some(packet));
                }
                Err(Error::Other { errno }) if ffi::has_read_error(&self.input) => {
                    return Err(Cause::Unreadable.because(std::io::Error::from_raw_os_error(errno)));
                }
                Err(error) => {
                    failures += 1;
                    self.ends_badly |= complaints > 0 || error != Error::Eof;
                    if error == Error::Eof || failures == MAX_READ_ERRORS {
                        return Ok(None);
                    }
                }
            }
        }
    }
}

pub fn check_length(seconds: f64) -> Result<(), Failure> {
    if seconds > MAX_SECONDS {
        let (hours, limit) = (seconds / 3600.0, MAX_SECONDS / 3600.0);
        return Err(Cause::TooLong.because(format_args!("it lasts {hours:.1} hours or more, and the limit is {limit}")));
    }
    Ok(())
}

fn open_input(path: &Path) -> Result<Input, Failure> {
    ffi::count_complaints();
    let unreadable = |error| Cause::Unreadable.because(error);
    let file = File::open(path).map_err(unreadable)?;
    let mut head = [0; 256];
    let len = file.read_at(&mut head, 0).map_err(unreadable)?;
    let mut options = Dictionary::new();
    options.set("format_whitelist", FORMATS);
    // FFmpeg reads through our handle, and may open nothing by itself.
    options.set("protocol_whitelist", "none");
    let name = path.extension().map(|extension| format!("video.{}", extension.display()));
    let io = StreamIo::from_read_seek(file);
    let input = io.and_then(|io| ffmpeg_next::format::input_from_stream(io, name.as_deref(), Some(options)));
    input.map_err(|error| diagnose(&head[..len], error))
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

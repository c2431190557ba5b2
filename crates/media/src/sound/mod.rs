//! A video's sound as one channel at [`SAMPLE_RATE`], piece by piece, timed by the clock of its picture.

mod clock;
mod mix;
mod resample;

use std::path::Path;

use ffmpeg_next::format::context::Input;
use ffmpeg_next::format::stream::Disposition;
use ffmpeg_next::frame::Audio as Frame;
use ffmpeg_next::{Error, Packet, Stream, codec, media};
use reelpack_dataset::store::{Cause, Failure};

use crate::ffi::{self, LengthSource};
use crate::input::{self, Depth, Family};
use crate::{limits, machine};
use clock::SoundClock;
use mix::Mixer;
use resample::Resampler;

pub const SAMPLE_RATE: u32 = 16_000;
/// That of [`SoundReader::in_stereo`].
pub const STEREO_RATE: u32 = 48_000;
/// Read errors in a row after which the rest of a file is given up.
const MAX_READ_ERRORS: u32 = 16;
/// A file may end so many seconds before it says, and still be whole.
const END_SLACK: f64 = 2.0;

/// Samples that follow one another. The next piece may start later, or in a damaged file earlier.
pub struct Sound {
    /// In seconds from the video's first row.
    pub start: f64,
    pub samples: Vec<f32>,
}

/// What the sound is turned into.
#[derive(Clone, Copy, PartialEq)]
struct Form {
    rate: u32,
    channels: usize,
}

impl Form {
    const SPEECH: Self = Self { rate: SAMPLE_RATE, channels: 1 };
    const STEREO: Self = Self { rate: STEREO_RATE, channels: 2 };
}

pub struct SoundReader {
    form: Form,
    input: Input,
    track: usize,
    decoder: codec::decoder::Audio,
    clock: SoundClock,
    mixer: Mixer,
    /// `None` before the first frame.
    resampler: Option<Resampler>,
    /// Where the file says that it ends, and how far its packets have come, in seconds of its own time.
    claimed_end: Option<f64>,
    read_until: f64,
    packets_read: u64,
    has_ended: bool,
}

impl SoundReader {
    /// `None` if the video has no sound. Of several tracks, one whose language tag `is_wanted` comes first.
    pub fn open(path: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<Option<Self>, Failure> {
        machine::watch(|| {
            let input = input::open(path, Depth::Probe)?;
            let picture = input::video_track(&input, path, Depth::Probe);
            match sound_track(&input, is_wanted) {
                Some(track) => Self::new(input, track, picture.ok()).map(Some),
                None => picture.map(|_| None),
            }
        })
    }

    fn new(mut input: Input, track: usize, picture: Option<usize>) -> Result<Self, Failure> {
        let stream = input.stream(track).expect("tracks do not vanish");
        let decoder = open_decoder(&stream).map_err(|error| {
            let cause = if error == Error::DecoderNotFound { Cause::UnknownCodec } else { Cause::Undecodable };
            cause.because(format_args!("its sound is {} ({error})", stream.parameters().id().name()))
        })?;
        let claimed_end = claimed_end(&input, &stream);
        claimed_end.map(|end| end - input::track_start(&stream)).map_or(Ok(()), limits::check_length)?;
        // Elsewhere the picture may lie in the same bytes, and its packets tell of the clock and of the end.
        if Family::of(&input) == Family::Mov {
            ffi::keep_only(&mut input, track);
        }
        let clock = SoundClock::new(&input, picture);
        let mixer = Mixer::default();
        Ok(Self {
            form: Form::SPEECH,
            input,
            track,
            decoder,
            clock,
            mixer,
            resampler: None,
            claimed_end,
            read_until: 0.0,
            packets_read: 0,
            has_ended: false,
        })
    }

    /// Gives left and right in turn, at [`STEREO_RATE`].
    pub(crate) fn in_stereo(self) -> Self {
        Self { form: Form::STEREO, ..self }
    }

    /// `None` at the end. What cannot be decoded leaves a gap.
    pub fn read(&mut self) -> Result<Option<Sound>, Failure> {
        machine::watch(|| {
            let mut frame = Frame::empty();
            while self.decode(&mut frame) {
                if let Some(sound) = self.convert(&frame)? {
                    return Ok(Some(sound));
                }
            }
            match self.resampler.is_none() && self.packets_read > 0 {
                true => Err(Cause::Undecodable.because("none of its sound can be decoded")),
                false => Ok(None),
            }
        })
    }

    /// Once all is read, whether the file ends before it says.
    pub fn truncation(&self) -> Option<Failure> {
        let end = self.claimed_end.filter(|end| self.read_until + END_SLACK < *end)?;
        Some(Cause::Truncated.because(format_args!("it ends after {:.0} of its {end:.0} s", self.read_until)))
    }

    fn decode(&mut self, frame: &mut Frame) -> bool {
        let mut failures = 0;
        loop {
            match self.decoder.receive_frame(frame) {
                Ok(()) => return true,
                Err(_) if self.has_ended => return false,
                Err(_) => {}
            }
            let mut packet = Packet::empty();
            match packet.read(&mut self.input) {
                Ok(()) => self.take(&packet),
                Err(error) if error != Error::Eof && failures < MAX_READ_ERRORS => failures += 1,
                Err(_) => {
                    self.has_ended = true;
                    let _ = self.decoder.send_eof();
                }
            }
        }
    }

    fn take(&mut self, packet: &Packet) {
        let Some(stream) = self.input.stream(packet.stream()) else { return };
        if let Some(ticks) = packet.dts().or(packet.pts()) {
            self.read_until = self.read_until.max(input::seconds(&stream, ticks.saturating_add(packet.duration())));
            self.clock.note_packet(packet.stream(), input::seconds(&stream, ticks));
        }
        // An empty packet would be taken for the end.
        if packet.stream() == self.track && packet.size() > 0 {
            self.packets_read += 1;
            let _ = self.decoder.send_packet(packet);
        }
    }

    fn convert(&mut self, frame: &Frame) -> Result<Option<Sound>, Failure> {
        let mixed = if self.form == Form::STEREO { self.mixer.stereo(frame) } else { self.mixer.mix(frame) };
        let Some(mixed) = mixed else { return Ok(None) };
        let stream = self.input.stream(self.track).expect("tracks do not vanish");
        let stated = frame.timestamp().and_then(|ticks| self.clock.time_of(input::seconds(&stream, ticks)));
        let start = stated.or(self.resampler.as_ref().map(Resampler::end)).unwrap_or(0.0);
        limits::check_length(start)?;
        let failed = |error| Cause::Undecodable.because(format_args!("its sound cannot be resampled ({error})"));
        let resampler = match self.resampler.take().filter(|resampler| resampler.goes_on_with(frame.rate(), start)) {
            Some(resampler) => resampler,
            None => Resampler::new(frame.rate(), start, self.form).map_err(failed)?,
        };
        let mut sound = self.resampler.insert(resampler).run(&mixed).map_err(failed)?;
        let before_picture =
            ((-sound.start * f64::from(self.form.rate)) as usize * self.form.channels).min(sound.samples.len());
        sound.samples.drain(..before_picture);
        sound.start = sound.start.max(0.0);
        Ok((!sound.samples.is_empty()).then_some(sound))
    }
}

/// Among those in the wanted language, if any are, the one that a player would choose.
fn sound_track(input: &Input, is_wanted: impl Fn(&str) -> bool) -> Option<usize> {
    let rank = |stream: &Stream| {
        let is_aside = stream.disposition().intersects(Disposition::COMMENT | Disposition::VISUAL_IMPAIRED);
        let has_decoder = codec::decoder::find(stream.parameters().id()).is_some();
        let is_in_language = stream.metadata().get("language").is_some_and(&is_wanted);
        [!has_decoder, is_aside, !is_in_language, !stream.disposition().contains(Disposition::DEFAULT)]
    };
    let tracks = input.streams().filter(|stream| stream.parameters().medium() == media::Type::Audio);
    tracks.min_by_key(rank).map(|stream| stream.index())
}

fn open_decoder(stream: &Stream) -> Result<codec::decoder::Audio, Error> {
    let mut decoder = codec::Context::from_parameters(stream.parameters())?.decoder();
    decoder.set_packet_time_base(stream.time_base());
    decoder.audio()
}

/// Only where a header states it. An AVI file states the length of its picture alone.
fn claimed_end(input: &Input, sound: &Stream) -> Option<f64> {
    if ffi::length_source(input) != LengthSource::Header || ffi::allows_jumps(input) {
        return None;
    }
    let family = Family::of(input);
    let end_of = |stream: &Stream| {
        let start = input::track_start(stream);
        Some(start + input::track_length(stream, family, start)?)
    };
    match family {
        Family::Mov => end_of(sound),
        Family::Matroska => end_of(sound).or_else(|| input::container_length(input)),
        Family::Avi => end_of(&input.streams().best(media::Type::Video)?),
        _ => input::container_length(input),
    }
}

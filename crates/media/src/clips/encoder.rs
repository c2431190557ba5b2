//! Encodes one clip's pictures, and its sound, into packets in memory.

use ffmpeg_next::codec::{self, Id};
use ffmpeg_next::format::Sample;
use ffmpeg_next::format::sample::Type;
use ffmpeg_next::frame::{Audio, Video as Frame};
use ffmpeg_next::{ChannelLayout, Dictionary, Error, Packet, Rational, color, encoder, picture};

use super::soundtrack::Stereo;
use crate::sound::STEREO_RATE;

/// The first that FFmpeg has is used. Every build has the last.
const CODECS: [&str; 3] = ["libx264", "libopenh264", "mpeg4"];
/// For those that have no constant quality.
const BITS_A_PIXEL: f64 = 0.25;
const SOUND_BIT_RATE: usize = 128_000;

/// One track of a clip.
pub struct Track {
    pub parameters: codec::Parameters,
    pub tick: Rational,
    pub packets: Vec<Packet>,
}

pub struct PictureEncoder {
    encoder: encoder::video::Encoder,
    tick: Rational,
    /// When each picture comes on screen, and then when the last leaves, in ticks.
    times: Vec<i64>,
    packets: Vec<Packet>,
}

impl PictureEncoder {
    /// For pictures like `model`, which mostly come at this `rate`.
    pub fn new(model: &Frame, pixel_aspect: Rational, rate: Rational, threads: usize) -> Result<Self, Error> {
        let codec = CODECS.into_iter().find_map(encoder::find_by_name).ok_or(Error::EncoderNotFound)?;
        let mut context = codec::Context::new_with_codec(codec);
        let tick = tick_for(rate);
        context.set_time_base(tick);
        context.set_frame_rate(Some(rate));
        context.set_flags(codec::Flags::GLOBAL_HEADER);
        let mut video = context.encoder().video()?;
        video.set_width(model.width());
        video.set_height(model.height());
        video.set_format(model.format());
        video.set_aspect_ratio(pixel_aspect);
        video.set_color_range(color::Range::MPEG);
        if model.color_space() != color::Space::RGB {
            video.set_colorspace(model.color_space());
        }
        // Packets then come in the order of their pictures, and any player can begin at once.
        video.set_max_b_frames(0);
        let mut options = Dictionary::new();
        options.set("threads", &threads.to_string());
        if codec.name() == CODECS[0] {
            options.set("preset", "veryfast");
            options.set("crf", "20");
        } else {
            let pixels = f64::from(model.width() * model.height());
            video.set_bit_rate((BITS_A_PIXEL * pixels * f64::from(rate)) as usize);
        }
        Ok(Self { encoder: video.open_with(options)?, tick, times: vec![0], packets: Vec::new() })
    }

    /// Shows the picture until so many seconds into the clip.
    pub fn add(&mut self, picture: &mut Frame, until: f64) -> Result<(), Error> {
        let from = self.times[self.times.len() - 1];
        let until = (until / f64::from(self.tick)).round() as i64;
        if until <= from && from > 0 {
            return Ok(());
        }
        self.times.push(until.max(from + 1));
        picture.set_pts(Some(from));
        // Or the encoder would follow the source's choice of key frames.
        picture.set_kind(picture::Type::None);
        self.encoder.send_frame(picture)?;
        receive(&mut self.encoder, &mut self.packets);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Track, Error> {
        self.encoder.send_eof()?;
        receive(&mut self.encoder, &mut self.packets);
        for (packet, [from, until]) in self.packets.iter_mut().zip(self.times.array_windows()) {
            packet.set_duration(until - from);
        }
        Ok(Track { parameters: (&self.encoder).into(), tick: self.tick, packets: self.packets })
    }
}

/// A fine one, of which a frame is a whole number. MPEG-4 allows 16 bits.
fn tick_for(rate: Rational) -> Rational {
    match rate.numerator() {
        frames @ 1..=60_000 => Rational(1, frames * (10_000 / frames + 1)),
        _ => Rational(1, 60_000),
    }
}

pub fn encode_sound(sound: &[Stereo]) -> Result<Track, Error> {
    let format = Sample::F32(Type::Planar);
    let tick = Rational(1, STEREO_RATE as i32);
    let mut context = codec::Context::new_with_codec(encoder::find(Id::AAC).ok_or(Error::EncoderNotFound)?);
    context.set_time_base(tick);
    context.set_flags(codec::Flags::GLOBAL_HEADER);
    let mut audio = context.encoder().audio()?;
    audio.set_rate(STEREO_RATE as i32);
    audio.set_format(format);
    audio.set_channel_layout(ChannelLayout::STEREO);
    audio.set_bit_rate(SOUND_BIT_RATE);
    let mut options = Dictionary::new();
    options.set("aac_coder", "fast");
    let mut encoder = audio.open_with(options)?;

    let mut packets = Vec::new();
    let frame_size = encoder.frame_size() as usize;
    for (number, samples) in sound.chunks(frame_size).enumerate() {
        let mut frame = Audio::new(format, samples.len(), ChannelLayout::STEREO);
        frame.set_rate(STEREO_RATE);
        frame.set_pts(Some((number * frame_size) as i64));
        for channel in 0..2 {
            frame.plane_mut::<f32>(channel).iter_mut().zip(samples).for_each(|(target, both)| *target = both[channel]);
        }
        encoder.send_frame(&frame)?;
        receive(&mut encoder, &mut packets);
    }
    encoder.send_eof()?;
    receive(&mut encoder, &mut packets);
    Ok(Track { parameters: (&encoder).into(), tick, packets })
}

fn receive(encoder: &mut encoder::Encoder, packets: &mut Vec<Packet>) {
    let mut packet = Packet::empty();
    while encoder.receive_packet(&mut packet).is_ok() {
        packets.push(std::mem::replace(&mut packet, Packet::empty()));
    }
}

//! Cuts a video into MP4 files, in one pass over its pictures. They are encoded anew, so each begins on its very frame.

mod converter;
mod encoder;
mod mp4;
mod soundtrack;

use std::path::Path;

use ffmpeg_next::frame::Video as Frame;
use ffmpeg_next::{Error, Rational};
use reelpack_dataset::store::{Cause, Failure};
use serde::{Deserialize, Serialize};

use crate::clock::USUAL_RATE;
use crate::container::Container;
use crate::playback::Playback;
use crate::{input, machine};
use converter::Converter;
use encoder::PictureEncoder;
use soundtrack::Soundtrack;

/// Containers round times to the millisecond.
const SLACK: f64 = 0.0015;
/// A picture that stays for more seconds than this beyond a clip's edge is shown up to the edge. Others are whole.
const HELD: f64 = 0.1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cutting {
    /// Start and end in seconds, by their starts. A clip has the pictures that come on screen within its span.
    pub spans: Vec<[f64; 2]>,
    /// The last picture is shown more briefly if a clip would be longer.
    pub max_seconds: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CutClip {
    /// The place of its span. One that lies past the video's end has no clip.
    pub span: usize,
    #[serde(with = "serde_bytes")]
    pub mp4: Vec<u8>,
}

/// Gives each clip to `take`, and calls `tick` after each picture.
pub fn cut(
    path: &Path,
    cutting: &Cutting,
    threads: usize,
    tick: &dyn Fn(),
    take: &dyn Fn(CutClip),
) -> Result<(), Failure> {
    let mut soundtrack = Soundtrack::open(path)?;
    let container = machine::watch(|| Container::open(path))?;
    let rate = input::frame_rate(&container.stream()).unwrap_or(USUAL_RATE);
    let converter = Converter::new(&container);
    let mut playback = Playback::new(container, threads)?;
    let mut cutter = Cutter { cutting, rate, threads, converter, next_span: 0, open: Vec::new() };

    let mut picture = Frame::empty();
    let mut upcoming = Frame::empty();
    let mut shown_at = machine::watch(|| playback.next(&mut picture))?;
    while let Some(from) = shown_at.filter(|_| !cutter.is_done()) {
        shown_at = machine::watch(|| playback.next(&mut upcoming))?.map(|next| next.max(from));
        let until = shown_at.unwrap_or(playback.end());
        cutter.show(&mut picture, [from, until]).map_err(unencodable)?;
        let has_ended = |clip: &mut OpenClip| shown_at.is_none() || until >= cutting.spans[clip.span][1] - SLACK;
        for clip in cutter.open.extract_if(.., has_ended) {
            // Clips that are still open, and so may have begun earlier, lie within their greatest length.
            let forgettable = from - cutting.max_seconds - 1.0;
            let sound = soundtrack.as_mut().map(|it| it.between([clip.start, clip.end], forgettable)).transpose()?;
            take(CutClip { span: clip.span, mp4: mp4::write(clip.encoder, sound).map_err(unencodable)? });
        }
        std::mem::swap(&mut picture, &mut upcoming);
        tick();
    }
    Ok(())
}

fn unencodable(error: Error) -> Failure {
    match error {
        Error::EncoderNotFound | Error::MuxerNotFound => {
            Cause::UnknownCodec.because("this FFmpeg cannot write MP4 files")
        }
        _ => Cause::Undecodable.because(format_args!("it cannot be encoded ({error})")),
    }
}

struct Cutter<'a> {
    cutting: &'a Cutting,
    rate: Rational,
    threads: usize,
    converter: Converter,
    /// The first that has not begun.
    next_span: usize,
    open: Vec<OpenClip>,
}

struct OpenClip {
    span: usize,
    /// Of its pictures so far, in the video's seconds.
    start: f64,
    end: f64,
    encoder: PictureEncoder,
}

impl Cutter<'_> {
    fn is_done(&self) -> bool {
        self.open.is_empty() && self.next_span == self.cutting.spans.len()
    }

    /// Adds a picture that is on screen for this time to the clips that show it, and may use it up.
    fn show(&mut self, picture: &mut Frame, [from, until]: [f64; 2]) -> Result<(), Error> {
        let Cutting { spans, max_seconds } = self.cutting;
        let begins = |&&[start, end]: &&[f64; 2]| start <= from + SLACK || until - start > HELD || until >= end - SLACK;
        let beginning = self.next_span..self.next_span + spans[self.next_span..].iter().take_while(begins).count();
        if until <= from || (self.open.is_empty() && beginning.is_empty()) {
            return Ok(());
        }
        let mut converted = self.converter.convert(picture)?;
        for span in beginning {
            let encoder = PictureEncoder::new(&converted, self.converter.pixel_aspect(), self.rate, self.threads)?;
            let start = if spans[span][0] > from + SLACK { spans[span][0] } else { from };
            self.open.push(OpenClip { span, start, end: start, encoder });
            self.next_span += 1;
        }
        for clip in &mut self.open {
            let edge = spans[clip.span][1];
            clip.end = if until - edge > HELD { edge } else { until }.min(clip.start + max_seconds);
            clip.encoder.add(&mut converted, clip.end - clip.start)?;
        }
        Ok(())
    }
}

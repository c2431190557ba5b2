//! Decodes a track picture by picture, counts the damage, and tells a cut file from a whole one.

use ffmpeg_next::frame::Video as Frame;
use ffmpeg_next::{Error, error::EAGAIN};

use super::container::Container;
use super::ffi::CountingDecoder;
use super::{Cause, Failure, MAX_PIXELS};

/// Seconds by which a damaged track may fall short of its stated length and still count as whole.
const SLACK: f64 = 0.25;
/// The same where nothing else is wrong, since lengths are stated loosely.
const SILENT_SLACK: f64 = 1.0;

pub struct Decoder {
    container: Container,
    decoder: CountingDecoder,
    threaded: bool,
    /// Errors that the codec returned or flagged; those that it logged are counted apart.
    failures: u32,
    drained: bool,
}

impl Decoder {
    pub fn open(container: Container, threads: usize) -> Result<Self, Failure> {
        let stream = container.stream();
        let codec = stream.parameters().id().name();
        // Codecs pad a picture before they check its size.
        let decoder =
            CountingDecoder::open(&stream, threads, MAX_PIXELS + MAX_PIXELS / 16).map_err(|error| match error {
                Error::DecoderNotFound => {
                    Cause::UnknownCodec.because(format_args!("there is no decoder for its codec ({codec})"))
                }
                _ => Cause::Undecodable.because(format_args!("the {codec} decoder refuses it ({error})")),
            })?;
        Ok(Self { container, decoder, threaded: threads > 1, failures: 0, drained: false })
    }

    pub fn container(&self) -> &Container {
        &self.container
    }

    /// Puts the next picture into `frame`, or returns `false` after the last.
    pub fn next(&mut self, frame: &mut Frame) -> Result<bool, Failure> {
        let codec = &mut self.decoder.codec;
        let mut failures_while_draining = 0;
        loop {
            match codec.receive_frame(frame) {
                Ok(()) => {
                    self.failures += u32::from(frame.is_corrupt() || frame.has_decode_errors());
                    return Ok(true);
                }
                Err(Error::Eof) => return Ok(false),
                Err(Error::Other { errno: EAGAIN }) => {}
                Err(_) => self.failures += 1,
            }
            if self.drained {
                // No codec holds back this many pictures.
                failures_while_draining += 1;
                if failures_while_draining > 64 {
                    return Ok(false);
                }
                continue;
            }
            let packet = self.container.next()?;
            self.drained = packet.is_none();
            let sent = match &packet {
                Some(packet) => codec.send_packet(packet),
                None => codec.send_eof(),
            };
            self.failures += u32::from(sent.is_err());
        }
    }

    fn codec_errors(&self) -> u32 {
        // Most damage is both logged and flagged.
        self.failures.max(self.decoder.complaints())
    }

    pub fn errors(&self) -> u32 {
        self.codec_errors() + self.container.errors
    }

    pub fn is_repeatable(&self) -> bool {
        !self.threaded || self.errors() == 0
    }

    /// The failure to report if a track that gave `found` seconds from `origin` on is cut short.
    ///
    /// A shortfall alone proves little: a last picture may be held for long, and a container's
    /// length may be that of its sound. So it takes errors as well.
    pub fn truncation(&self, origin: f64, found: f64) -> Option<Failure> {
        let container = &self.container;
        let expected = container.claimed_end()? - origin;
        let is_own_length = container.track_duration().is_some();
        let missing = expected - if is_own_length { found } else { found.max(container.others_end - origin) };
        let promised_packets = container.stream().frames();
        let every_packet_came = container.packets_read == promised_packets && self.errors() == 0;
        let damaged = container.ends_badly || (is_own_length && self.errors() > 0);
        // A fragmented MP4 that is cut between two fragments raises no error.
        let silently_cut = container.is("mov") && is_own_length && container.packets_read > promised_packets;
        let cut = !every_packet_came && ((damaged && missing > SLACK) || (silently_cut && missing > SILENT_SLACK));
        cut.then(|| Cause::Truncated.because(format_args!("{found:.1} s of video found, {expected:.1} s expected")))
    }
}

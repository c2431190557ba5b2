//! Decodes a track picture by picture, counts the damage, and tells a cut file from a whole one.

use std::collections::VecDeque;

use ffmpeg_next::codec::Id;
use ffmpeg_next::frame::Video as Frame;
use ffmpeg_next::{Discard, Error, Packet, error::EAGAIN};
use reelpack_dataset::store::{Cause, Failure};

use crate::clock::Grid;
use crate::container::Container;
use crate::extent::Extent;
use crate::ffi::{self, CountingDecoder};
use crate::input::Family;
use crate::limits::MAX_PIXELS;
use crate::machine::{self, MemoryWatch};

/// Seconds by which a damaged track may fall short of its stated length and still count as whole.
const SLACK: f64 = 0.25;
/// The same where nothing else is wrong, since lengths are stated loosely.
const SILENT_SLACK: f64 = 1.0;

/// More packets than H.264 ever reorders.
const LOOKAHEAD: usize = 17;
/// More pictures than any codec holds back.
const MAX_HELD_BACK: u32 = 64;
/// Codecs pad a picture before they check its size.
const MAX_PADDED_PIXELS: u64 = MAX_PIXELS + MAX_PIXELS / 16;

pub struct Decoder {
    container: Container,
    decoder: CountingDecoder,
    threaded: bool,
    /// Errors that the codec returned or flagged; those that it logged are counted apart.
    failures: u32,
    memory: MemoryWatch,
    drained: bool,
    /// Set if pictures that nothing needs may go undecoded.
    lookahead: Option<Lookahead>,
}

/// Reads packets ahead, to see which pictures the output drops.
struct Lookahead {
    grid: Grid,
    ahead: VecDeque<Packet>,
    /// The times of the latest packets before those.
    behind: VecDeque<i64>,
    read_to_end: bool,
}

impl Lookahead {
    fn new(grid: Grid) -> Self {
        Self { grid, ahead: VecDeque::new(), behind: VecDeque::new(), read_to_end: false }
    }

    fn next(&mut self, container: &mut Container) -> Option<Packet> {
        while !self.read_to_end && self.ahead.len() < LOOKAHEAD {
            let packet = container.next();
            self.read_to_end = packet.is_none();
            self.ahead.extend(packet);
        }
        self.ahead.pop_front()
    }

    /// Whether a later picture falls on the same output frame as this packet's.
    fn is_dropped(&self, packet: &Packet) -> bool {
        let Some(time) = packet.pts() else { return false };
        let mut others = self.ahead.iter().filter_map(ffi::shown_at).chain(self.behind.iter().copied());
        others.any(|other| other > time && self.grid.same_frame(other, time))
    }

    fn leave_behind(&mut self, packet: &Packet) {
        self.behind.truncate(LOOKAHEAD);
        if let Some(time) = ffi::shown_at(packet) {
            self.behind.push_front(time);
        }
    }

    fn restart(&mut self) {
        self.ahead.clear();
        self.read_to_end = false;
    }
}

impl Decoder {
    pub fn open(container: Container, threads: usize, grid: Option<Grid>) -> Result<Self, Failure> {
        let stream = container.stream();
        let codec = stream.parameters().id();
        let decoder =
            CountingDecoder::open(&stream, threads, MAX_PADDED_PIXELS).map_err(|error| refusal(codec, error))?;
        // Only in H.264 does a picture that is marked as no reference never serve as one.
        let can_skip = codec == Id::H264 && ffi::is_progressive(&stream);
        let lookahead = grid.filter(|_| can_skip).map(Lookahead::new);
        Ok(Self {
            container,
            decoder,
            threaded: threads > 1,
            failures: 0,
            memory: MemoryWatch::start(),
            drained: false,
            lookahead,
        })
    }

    pub fn container(&self) -> &Container {
        &self.container
    }

    /// Goes on from the last key frame before this time or, if the file cannot seek, from where it is.
    pub fn seek(&mut self, seconds: f64) {
        if self.container.seek(seconds) {
            self.decoder.codec.flush();
            self.drained = false;
            if let Some(lookahead) = &mut self.lookahead {
                lookahead.restart();
            }
        }
    }

    /// Puts the next picture into `frame`, or returns `false` after the last.
    pub fn next(&mut self, frame: &mut Frame) -> Result<bool, Failure> {
        let has_picture = self.decode(frame);
        if self.errors() > 0 || self.container.ends_badly {
            self.memory.check()?;
        }
        Ok(has_picture)
    }

    fn decode(&mut self, frame: &mut Frame) -> bool {
        let mut failures_while_draining = 0;
        loop {
            match self.decoder.codec.receive_frame(frame) {
                Ok(()) => {
                    self.failures += u32::from(frame.is_corrupt() || frame.has_decode_errors());
                    return true;
                }
                Err(Error::Eof) => return false,
                Err(Error::Other { errno: EAGAIN }) => {}
                Err(_) => self.note_failure(),
            }
            if self.drained {
                failures_while_draining += 1;
                if failures_while_draining > MAX_HELD_BACK {
                    return false;
                }
                continue;
            }
            let packet = self.next_packet();
            self.drained = packet.is_none();
            let sent = match &packet {
                Some(packet) => self.decoder.codec.send_packet(packet),
                None => self.decoder.codec.send_eof(),
            };
            if sent.is_err() {
                self.note_failure();
            }
        }
    }

    fn note_failure(&mut self) {
        self.failures += 1;
        machine::note_error();
    }

    /// Also tells the codec whether it may skip the packet.
    fn next_packet(&mut self) -> Option<Packet> {
        let Some(lookahead) = &mut self.lookahead else { return self.container.next() };
        let packet = lookahead.next(&mut self.container);
        let is_dropped = packet.as_ref().is_some_and(|packet| lookahead.is_dropped(packet));
        self.decoder.codec.skip_frame(if is_dropped { Discard::NonReference } else { Discard::Default });
        if let Some(packet) = &packet {
            lookahead.leave_behind(packet);
        }
        packet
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
    pub fn truncation(&self, origin: f64, found: f64) -> Option<Failure> {
        let reached = found.max(self.container.others_end - origin);
        match self.container.extent {
            Some(Extent::LacksEnd) => {
                Some(Cause::Truncated.because(format_args!("it breaks off after {found:.1} s, without its last page")))
            }
            Some(Extent::LacksBytes { seconds }) if seconds - origin - reached > SLACK => {
                Some(shortfall(found, seconds))
            }
            Some(Extent::Lasts { seconds }) if seconds - origin - reached > SILENT_SLACK => {
                Some(shortfall(found, seconds))
            }
            _ => self.truncation_with_errors(origin, found),
        }
    }

    /// A shortfall alone proves little: a last picture may be held for long, and a container's
    /// length may be that of its sound. So it takes errors as well.
    fn truncation_with_errors(&self, origin: f64, found: f64) -> Option<Failure> {
        let container = &self.container;
        let expected = container.claimed_end()? - origin;
        let is_own_length = container.track_duration().is_some();
        let reached = if is_own_length { found } else { found.max(container.others_end - origin) };
        let missing = expected - reached;
        let promised_packets = container.stream().frames();
        let every_packet_came = container.packets_read == promised_packets && self.errors() == 0;
        let damaged = container.ends_badly || (is_own_length && self.errors() > 0);
        // A fragmented MP4 that is cut between two fragments raises no error.
        let silently_cut =
            container.family() == Family::Mov && is_own_length && container.packets_read > promised_packets;
        let cut = !every_packet_came && ((damaged && missing > SLACK) || (silently_cut && missing > SILENT_SLACK));
        cut.then(|| shortfall(found, expected))
    }
}

pub fn no_picture() -> Failure {
    Cause::Undecodable.because("not one picture of its video track could be decoded")
}

fn shortfall(found: f64, expected: f64) -> Failure {
    Cause::Truncated.because(format_args!("{found:.1} s of video found, {expected:.1} s expected"))
}

fn refusal(codec: Id, error: Error) -> Failure {
    let codec = codec.name();
    match error {
        Error::DecoderNotFound => {
            Cause::UnknownCodec.because(format_args!("there is no decoder for its codec ({codec})"))
        }
        _ => Cause::Undecodable.because(format_args!("the {codec} decoder refuses it ({error})")),
    }
}

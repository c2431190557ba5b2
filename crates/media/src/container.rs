//! Gives the packets of a file's video track, and keeps count of what goes wrong.

use std::path::Path;

use ffmpeg_next::format::context::Input;
use ffmpeg_next::{Error, Packet, Stream};
use reelpack_dataset::store::{Cause, Failure};

use crate::extent::Extent;
use crate::ffi::{self, LengthSource};
use crate::input::{self, Depth, Family};
use crate::{limits, machine};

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
    pub extent: Option<Extent>,
}

impl Container {
    pub fn open(path: &Path) -> Result<Self, Failure> {
        let input = input::open(path, Depth::Probe)?;
        let track = input::video_track(&input, path, Depth::Probe)?;
        let extent = Extent::of(path, &input).map_err(|error| Cause::Unreadable.because(error))?;
        let mut container =
            Self { input, track, extent, packets_read: 0, others_end: 0.0, errors: 0, ends_badly: false };
        limits::check_size(ffi::coded_size(&container.stream()))?;
        if let Some(seconds) = container.track_duration() {
            limits::check_length(seconds)?;
            // The other tracks are needed only to make sense of a length that is the whole file's.
            if extent.is_none() {
                ffi::keep_only(&mut container.input, track);
            }
        }
        Ok(container)
    }

    pub fn input(&self) -> &Input {
        &self.input
    }

    pub fn stream(&self) -> Stream<'_> {
        self.input.stream(self.track).expect("tracks do not vanish")
    }

    pub fn family(&self) -> Family {
        Family::of(&self.input)
    }

    /// The video track's own length in seconds, where the file states it.
    pub fn track_duration(&self) -> Option<f64> {
        if ffi::length_source(&self.input) != LengthSource::Header {
            return None;
        }
        let stream = self.stream();
        input::track_length(&stream, self.family(), input::track_start(&stream))
    }

    /// When the video track should end or, failing that, when the longest track does.
    pub fn claimed_end(&self) -> Option<f64> {
        match self.track_duration() {
            Some(seconds) => Some(input::track_start(&self.stream()) + seconds),
            None if ffi::allows_jumps(&self.input) => None,
            None => input::container_length(&self.input),
        }
    }

    /// Goes to the last key frame before this time, and tells whether it could.
    pub fn seek(&mut self, seconds: f64) -> bool {
        let microseconds = (seconds * 1e6) as i64;
        self.input.seek(microseconds, ..microseconds).is_ok()
    }

    /// The next packet of the track.
    pub fn next(&mut self) -> Option<Packet> {
        let mut failures = 0;
        // Any that are left on this thread are about another video.
        ffi::take_demuxer_complaints();
        loop {
            let mut packet = Packet::empty();
            let result = packet.read(&mut self.input);
            let complaints = ffi::take_demuxer_complaints();
            self.errors += complaints;
            match result {
                Ok(()) if packet.stream() != self.track => self.note_other_track(&packet),
                Ok(()) if packet.size() == 0 => {}
                Ok(()) => {
                    self.packets_read += 1;
                    self.errors += u32::from(packet.is_corrupt());
                    self.ends_badly = packet.is_corrupt();
                    return Some(packet);
                }
                Err(error) => {
                    machine::note_error();
                    failures += 1;
                    self.ends_badly |= complaints > 0 || error != Error::Eof;
                    if error == Error::Eof || failures == MAX_READ_ERRORS {
                        return None;
                    }
                }
            }
        }
    }

    fn note_other_track(&mut self, packet: &Packet) {
        if let Some(other) = self.input.stream(packet.stream()) {
            self.others_end = self.others_end.max(input::seconds(&other, packet.pts().unwrap_or(0)));
        }
        self.ends_badly = packet.is_corrupt();
    }
}

//! From a sound's timestamps to the time of the picture that goes with it.

use ffmpeg_next::format::context::Input;

use crate::clock::{JUMP_BACK, JUMP_FORWARD};
use crate::{ffi, input};

/// In a broadcast stream, sound lies within so many seconds of the picture that comes with it.
const MAX_SKEW: f64 = 3.0;

/// All times are seconds.
pub struct SoundClock {
    /// The timestamp of the video's first row. It moves when a broadcast's clock is reset.
    origin: f64,
    /// `None` unless the clock may be reset.
    broadcast: Option<Broadcast>,
}

struct Broadcast {
    picture_track: Option<usize>,
    /// The timestamp of its latest packet, and how long after the one before it came.
    latest: f64,
    period: f64,
}

impl SoundClock {
    pub fn new(input: &Input, picture_track: Option<usize>) -> Self {
        let mut origin = ffi::start_time(input).unwrap_or(0) as f64 / 1e6;
        if !ffi::allows_jumps(input) {
            return Self { origin, broadcast: None };
        }
        if let Some(picture) = picture_track.and_then(|track| input.stream(track))
            && picture.start_time() != ffmpeg_next::ffi::AV_NOPTS_VALUE
        {
            origin = input::seconds(&picture, picture.start_time());
        }
        Self { origin, broadcast: Some(Broadcast { picture_track, latest: f64::NAN, period: 0.0 }) }
    }

    /// Follows the picture's clock through its resets, as [`crate::clock::Clock`] does.
    pub fn note_packet(&mut self, track: usize, timestamp: f64) {
        let Some(broadcast) = self.broadcast.as_mut().filter(|it| it.picture_track == Some(track)) else { return };
        let jump = timestamp - broadcast.latest;
        if (-JUMP_BACK..=JUMP_FORWARD).contains(&jump) {
            broadcast.period = jump.max(0.0);
        } else if !jump.is_nan() {
            self.origin += jump - broadcast.period;
        }
        broadcast.latest = timestamp;
    }

    /// `None` if the sound is on the other side of a reset than the picture, and should just go on.
    pub fn time_of(&self, timestamp: f64) -> Option<f64> {
        let is_astray = |broadcast: &Broadcast| {
            broadcast.picture_track.is_none() || (timestamp - broadcast.latest).abs() > MAX_SKEW
        };
        (!self.broadcast.as_ref().is_some_and(is_astray)).then_some(timestamp - self.origin)
    }
}

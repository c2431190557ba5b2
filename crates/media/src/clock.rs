//! Resampling in time, with the arithmetic of `ffmpeg -vf fps=N`.
//!
//! A picture's time is rounded to the nearest output frame, and it stays on screen until the next
//! picture's. Knowing that before scaling, we scale a repeated picture once and a dropped one never.

use ffmpeg_next::frame::Video as Frame;
use ffmpeg_next::{Rational, Rescale, rescale};

use super::container::Container;
use super::limits::check_length;
use super::{Failure, ffi};

/// Jumps in seconds beyond which a broadcast stream's clock is taken to have been reset.
const JUMP_FORWARD: f64 = 10.0;
const JUMP_BACK: f64 = 0.1;

#[derive(Clone, Copy)]
pub struct Grid {
    tick: Rational,
    frame_period: Rational,
    origin: i64,
}

impl Grid {
    /// Whether two timestamps fall on one output frame, which shows only the later picture.
    pub fn same_frame(self, a: i64, b: i64) -> bool {
        let [a, b] = [a, b].map(|time| time.saturating_sub(self.origin).max(0).rescale(self.tick, self.frame_period));
        a == b
    }
}

/// Times are in ticks of the track's time base.
pub struct Clock {
    tick: Rational,
    frame_period: Rational,
    origin: i64,
    allows_jumps: bool,
    usual_duration: i64,
    /// When the latest picture starts and ends, from `origin`.
    latest: (i64, i64),
    frames: i64,
}

impl Clock {
    pub fn new(container: &Container, fps: f64) -> Self {
        let (input, stream) = (container.input(), container.stream());
        let (tick, allows_jumps) = (stream.time_base(), ffi::allows_jumps(input));
        // The ffmpeg program starts a broadcast stream's clock with the tracks that it uses.
        let origin = match stream.start_time() {
            start if allows_jumps && start != i64::MIN => start,
            _ => ffi::start_time(input).unwrap_or(0).rescale(rescale::TIME_BASE, tick),
        };
        let rate = [stream.avg_frame_rate(), stream.rate()].into_iter().find(|rate| rate.0 > 0 && rate.1 > 0);
        let usual_duration = 1.rescale(rate.unwrap_or(Rational(25, 1)).invert(), tick);
        Self {
            tick,
            frame_period: Rational::from(fps).invert(),
            origin,
            allows_jumps,
            usual_duration,
            latest: (0, 0),
            frames: 0,
        }
    }

    /// The output's frames in the track's own time, if pictures come faster than those and the
    /// clock cannot jump.
    pub fn grid(&self) -> Option<Grid> {
        let drops_pictures = self.to_seconds(self.usual_duration) < 0.9 * f64::from(self.frame_period);
        (drops_pictures && !self.allows_jumps).then_some(Grid {
            tick: self.tick,
            frame_period: self.frame_period,
            origin: self.origin,
        })
    }

    /// Notes the first picture.
    pub fn start(&mut self, picture: &Frame) {
        self.note(picture, picture.timestamp().map_or(0, |time| time.saturating_sub(self.origin)));
    }

    /// Notes the next picture, and returns the output frames that the one before it fills.
    pub fn frames_until(&mut self, picture: &Frame) -> Result<usize, Failure> {
        let (previous, expected) = self.latest;
        let mut time = picture.timestamp().map_or(expected, |time| time.saturating_sub(self.origin));
        let jump = self.to_seconds(time.saturating_sub(previous));
        if self.allows_jumps && !(-JUMP_BACK..=JUMP_FORWARD).contains(&jump) {
            self.origin = self.origin.saturating_add(time.saturating_sub(expected));
            time = expected;
        }
        self.note(picture, time);
        check_length(self.to_seconds(time))?;
        // The time before the first picture goes to the first that is not dropped.
        let is_dropped = self.frames == 0 && self.frame_at(time) <= self.frame_at(previous);
        Ok(if is_dropped { 0 } else { self.advance_to(time) })
    }

    /// The output frames that the last picture fills. The shortest video still has one.
    pub fn frames_until_end(&mut self) -> Result<usize, Failure> {
        check_length(self.seconds())?;
        Ok(self.advance_to(self.latest.1).max(usize::from(self.frames == 0)))
    }

    pub fn origin_seconds(&self) -> f64 {
        self.to_seconds(self.origin)
    }

    /// The length so far.
    pub fn seconds(&self) -> f64 {
        self.to_seconds(self.latest.1)
    }

    fn note(&mut self, picture: &Frame, time: i64) {
        let duration = Some(picture.packet().duration).filter(|&ticks| ticks > 0);
        self.latest = (time, time.saturating_add(duration.unwrap_or(self.usual_duration)));
    }

    fn advance_to(&mut self, time: i64) -> usize {
        let frames = (self.frame_at(time) - self.frames).max(0);
        self.frames += frames;
        frames as usize
    }

    fn frame_at(&self, time: i64) -> i64 {
        time.max(0).rescale(self.tick, self.frame_period)
    }

    fn to_seconds(&self, ticks: i64) -> f64 {
        ticks as f64 * f64::from(self.tick)
    }
}

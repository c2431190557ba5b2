//! Resampling in time, with the arithmetic of `ffmpeg -vf fps=N`.
//!
//! A picture's time is rounded to the nearest output frame, and it stays on screen until the next
//! picture's. Knowing that before scaling, we scale a repeated picture once and a dropped one never.

use ffmpeg_next::frame::Video as Frame;
use ffmpeg_next::{Rational, Rescale, rescale};
use reelpack_dataset::store::Failure;

use crate::container::Container;
use crate::limits::check_length;
use crate::{ffi, input};

/// Jumps in seconds beyond which a broadcast stream's clock is taken to have been reset.
pub const JUMP_FORWARD: f64 = 10.0;
pub const JUMP_BACK: f64 = 0.1;
/// The frame rate of a track that states none.
pub const USUAL_RATE: Rational = Rational(25, 1);

/// Where the output's frames fall in a track's own time.
#[derive(Clone, Copy)]
pub struct Grid {
    tick: Rational,
    frame_period: Rational,
    /// The timestamp of the output's first frame.
    origin: i64,
}

impl Grid {
    /// Whether two timestamps fall on one output frame, which shows only the later picture.
    pub fn same_frame(self, a: i64, b: i64) -> bool {
        self.frame_at(self.since_origin(a)) == self.frame_at(self.since_origin(b))
    }

    fn since_origin(self, timestamp: i64) -> i64 {
        timestamp.saturating_sub(self.origin)
    }

    /// `time` counts from the origin.
    fn frame_at(self, time: i64) -> i64 {
        time.max(0).rescale(self.tick, self.frame_period)
    }
}

/// When a picture comes on screen and when it says that it leaves, from the origin.
#[derive(Clone, Copy, Default)]
struct Showing {
    start: i64,
    end: i64,
}

/// Times are in ticks of the track's time base.
pub struct Clock {
    grid: Grid,
    allows_jumps: bool,
    usual_duration: i64,
    latest: Showing,
    /// Output frames that have been given to pictures.
    frames: i64,
}

impl Clock {
    pub fn new(container: &Container, fps: f64) -> Self {
        let stream = container.stream();
        let tick = stream.time_base();
        let allows_jumps = ffi::allows_jumps(container.input());
        // The ffmpeg program starts a broadcast stream's clock with the tracks that it uses.
        let origin = if allows_jumps && stream.start_time() != ffmpeg_next::ffi::AV_NOPTS_VALUE {
            stream.start_time()
        } else {
            ffi::start_time(container.input()).unwrap_or(0).rescale(rescale::TIME_BASE, tick)
        };
        let rate = input::frame_rate(&stream).unwrap_or(USUAL_RATE);
        Self {
            grid: Grid { tick, frame_period: Rational::from(fps).invert(), origin },
            allows_jumps,
            usual_duration: 1.rescale(rate.invert(), tick),
            latest: Showing::default(),
            frames: 0,
        }
    }

    /// The output's frames, if pictures come faster than those and the clock cannot jump.
    pub fn grid(&self) -> Option<Grid> {
        let drops_pictures = self.to_seconds(self.usual_duration) < 0.9 * f64::from(self.grid.frame_period);
        (drops_pictures && !self.allows_jumps).then_some(self.grid)
    }

    /// Notes the first picture.
    pub fn start(&mut self, picture: &Frame) {
        self.note(picture, self.time_of(picture).unwrap_or(0));
    }

    /// Notes the next picture, and returns the output frames that the one before it fills.
    pub fn frames_until(&mut self, picture: &Frame) -> Result<usize, Failure> {
        let previous = self.latest;
        let mut time = self.time_of(picture).unwrap_or(previous.end);
        let jump = self.to_seconds(time.saturating_sub(previous.start));
        if self.allows_jumps && !(-JUMP_BACK..=JUMP_FORWARD).contains(&jump) {
            self.grid.origin = self.grid.origin.saturating_add(time.saturating_sub(previous.end));
            time = previous.end;
        }
        self.note(picture, time);
        check_length(self.to_seconds(time))?;
        // The time before the first picture goes to the first that is not dropped.
        let is_dropped = self.frames == 0 && self.grid.frame_at(time) <= self.grid.frame_at(previous.start);
        Ok(if is_dropped { 0 } else { self.advance_to(time) })
    }

    /// The output frames that the last picture fills. The shortest video still has one.
    pub fn frames_until_end(&mut self) -> Result<usize, Failure> {
        check_length(self.seconds())?;
        let frames = self.advance_to(self.latest.end);
        Ok(if self.frames == 0 { 1 } else { frames })
    }

    pub fn origin_seconds(&self) -> f64 {
        self.to_seconds(self.grid.origin)
    }

    /// When the latest picture comes on screen, in seconds.
    pub fn latest_start(&self) -> f64 {
        self.to_seconds(self.latest.start)
    }

    /// The length so far.
    pub fn seconds(&self) -> f64 {
        self.to_seconds(self.latest.end)
    }

    fn note(&mut self, picture: &Frame, time: i64) {
        let stated = picture.packet().duration;
        let duration = if stated > 0 { stated } else { self.usual_duration };
        self.latest = Showing { start: time, end: time.saturating_add(duration) };
    }

    fn advance_to(&mut self, time: i64) -> usize {
        let frames = (self.grid.frame_at(time) - self.frames).max(0);
        self.frames += frames;
        frames as usize
    }

    fn time_of(&self, picture: &Frame) -> Option<i64> {
        picture.timestamp().map(|timestamp| self.grid.since_origin(timestamp))
    }

    fn to_seconds(&self, ticks: i64) -> f64 {
        ticks as f64 * f64::from(self.grid.tick.numerator()) / f64::from(self.grid.tick.denominator())
    }
}

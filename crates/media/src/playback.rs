//! Every picture of a video with its time, by the same clock as the rows of features.

use ffmpeg_next::frame::Video as Frame;
use reelpack_dataset::store::Failure;

use crate::clock::Clock;
use crate::container::Container;
use crate::decoder::{self, Decoder};

pub struct Playback {
    decoder: Decoder,
    clock: Clock,
    has_begun: bool,
}

impl Playback {
    pub fn new(container: Container, codec_threads: usize) -> Result<Self, Failure> {
        // No picture is resampled, so any rate will do.
        let clock = Clock::new(&container, 1.0);
        Ok(Self { decoder: Decoder::open(container, codec_threads, None)?, clock, has_begun: false })
    }

    /// Puts the next picture into `frame`, and returns when it comes on screen. The first is there from 0 on.
    pub fn next(&mut self, frame: &mut Frame) -> Result<Option<f64>, Failure> {
        match (self.decoder.next(frame)?, std::mem::replace(&mut self.has_begun, true)) {
            (true, true) => self.clock.frames_until(frame).map(|_| Some(self.clock.latest_start())),
            (true, false) => {
                self.clock.start(frame);
                Ok(Some(0.0))
            }
            (false, true) => self.clock.frames_until_end().map(|_| None),
            (false, false) => Err(decoder::no_picture()),
        }
    }

    /// When the latest picture says that it leaves.
    pub fn end(&self) -> f64 {
        self.clock.seconds()
    }

    pub fn is_repeatable(&self) -> bool {
        self.decoder.is_repeatable()
    }

    /// For after the last picture.
    pub fn truncation(&self) -> Option<Failure> {
        self.decoder.truncation(self.clock.origin_seconds(), self.clock.seconds())
    }
}

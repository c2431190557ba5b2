//! Turns a video's sound into windows as it comes. Long stretches without a voice are dropped, and windows meet in
//! pauses, so that no word is heard twice or by halves.

use std::collections::VecDeque;
use std::mem;

use crate::SAMPLE_RATE;
use crate::voice::Detector;
use crate::window::{FRAME, FRAME_SECONDS, Frame, Window, frames_in};

const LONGEST: usize = frames_in(30.0);
/// A full window is cut no sooner than this.
const EARLIEST_CUT: usize = frames_in(18.0);
/// Speech is where at least half of so many frames have a voice.
const ONSET: usize = 16;
/// Frames that are kept before and after it, for the faint sounds that words begin and end with.
const LEAD: usize = frames_in(0.65);
const TAIL: usize = frames_in(0.5);
/// Of a gap in the sound, at most this many seconds are heard as silence.
const MAX_SILENCE: f64 = 1.0;

#[derive(Default)]
pub struct Listener {
    detector: Detector,
    /// Less than a frame, and the time at which it ends.
    unframed: Vec<f32>,
    end: f64,
    /// The latest frames, which are kept only if speech follows.
    lead: VecDeque<Frame>,
    /// A bit for each of the latest frames.
    voices: u16,
    tail_left: usize,
    window: Window,
    full: Vec<Window>,
}

impl Listener {
    /// Takes sound that begins at `start` seconds, and returns any windows that it completes.
    pub fn hear(&mut self, start: f64, samples: &[f32]) -> Vec<Window> {
        let gap = (start - self.end).clamp(0.0, MAX_SILENCE);
        if gap > FRAME_SECONDS {
            self.frame(self.end, &vec![0.0; (gap * SAMPLE_RATE as f64) as usize]);
        }
        self.frame(start, samples);
        mem::take(&mut self.full)
    }

    /// The last window, if there is one.
    pub fn finish(self) -> Option<Window> {
        (self.window.voiced(0..self.window.frames.len()) >= ONSET / 2).then_some(self.window)
    }

    fn frame(&mut self, start: f64, samples: &[f32]) {
        let seconds = |samples: usize| samples as f64 / SAMPLE_RATE as f64;
        let first_time = start - seconds(self.unframed.len());
        let mut all = mem::take(&mut self.unframed);
        all.extend_from_slice(samples);
        let (frames, rest) = all.as_chunks::<FRAME>();
        for (number, samples) in frames.iter().enumerate() {
            let has_voice = self.detector.hears_voice(samples);
            self.gate(Frame { samples: *samples, time: first_time + seconds(number * FRAME), has_voice });
        }
        self.unframed = rest.to_vec();
        self.end = start + seconds(samples.len());
    }

    fn gate(&mut self, frame: Frame) {
        self.voices = self.voices << 1 | u16::from(frame.has_voice);
        if self.voices.count_ones() as usize >= ONSET / 2 {
            self.tail_left = TAIL;
        }
        self.lead.push_back(frame);
        if self.tail_left > 0 {
            self.tail_left -= 1;
            while let Some(frame) = self.lead.pop_front() {
                self.keep(frame);
            }
        } else if self.lead.len() > LEAD {
            self.lead.pop_front();
        }
    }

    fn keep(&mut self, frame: Frame) {
        if self.window.frames.len() == LONGEST {
            let cut = self.window.best_cut(EARLIEST_CUT..LONGEST - ONSET);
            let next = Window { frames: self.window.frames.split_off(cut), ..Window::default() };
            self.full.push(mem::replace(&mut self.window, next));
        }
        self.window.frames.push(frame);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_frame_of_speech_is_in_one_window_and_windows_meet_in_pauses() {
        for seed in 0..20 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut listener = Listener::default();
            let mut spoken = Vec::new();
            let mut number = 0;
            for has_voice in [true, false].repeat(40) {
                let longest = if has_voice || rng.u8(..5) == 0 { 500 } else { 30 };
                for _ in 0..rng.usize(12..longest) {
                    let time = f64::from(number) * FRAME_SECONDS;
                    number += 1;
                    spoken.extend(has_voice.then_some(time));
                    listener.gate(Frame { samples: [if has_voice { 0.1 } else { 0.001 }; FRAME], time, has_voice });
                }
            }
            let mut windows = mem::take(&mut listener.full);
            windows.extend(listener.finish());
            let frames = windows.iter().flat_map(|window| &window.frames);
            assert_eq!(frames.filter(|frame| frame.has_voice).map(|frame| frame.time).collect::<Vec<_>>(), spoken);
            assert!(windows.len() > 2 && windows.iter().all(|window| window.frames.len() <= LONGEST));
            assert!(windows[1..].iter().all(|window| !window.frames[0].has_voice), "seed {seed}");
        }
    }
}

//! The pictures around the one that is being judged.

use std::cell::OnceCell;
use std::collections::VecDeque;

use super::detail::{self, Detail};
use crate::miniature::{self, BAR_LEVEL, CELLS, Miniature, count};

/// How far the window reaches to each side: these seconds, but within those counts of pictures.
pub const REACH: f64 = 1.6;
const MIN_FRAMES: usize = 4;
const MAX_FRAMES: usize = 512;
/// A cell that differs by more levels has changed.
const CHANGED: u8 = 8;

pub struct Frame {
    pub seconds: f64,
    pub picture: Miniature,
    /// Its distance from the picture before.
    pub step: f32,
    /// The sum of all steps so far.
    pub path: f64,
    pub brightness: f32,
    pub sharpness: f32,
    detail: OnceCell<Detail>,
}

impl Frame {
    /// See [`Detail::mismatch`].
    pub fn mismatch(&self, other: &Self) -> f32 {
        self.detail().mismatch(other.detail())
    }

    /// The share of the picture that changes, of all that is not black in both, as bars are.
    pub fn extent_of_change(&self, other: &Self) -> f32 {
        let [a, b] = [&self.picture.luma, &other.picture.luma];
        let lit = count(a, b, |a, b| a.max(b) > BAR_LEVEL).max(CELLS / 4);
        count(a, b, |a, b| a.abs_diff(b) > CHANGED) as f32 / lit as f32
    }

    fn detail(&self) -> &Detail {
        self.detail.get_or_init(|| Detail::of(&self.picture.luma))
    }
}

#[derive(Default)]
pub struct Window {
    frames: VecDeque<Frame>,
    /// The place of the one that is being judged.
    now: usize,
    start: Option<f64>,
}

impl Window {
    pub fn push(&mut self, seconds: f64, picture: Miniature) {
        self.start.get_or_insert(seconds);
        let step = self.latest().map_or(0.0, |before| before.picture.distance(&picture));
        self.frames.push_back(Frame {
            seconds,
            step,
            path: self.latest().map_or(0.0, |before| before.path) + f64::from(step),
            brightness: miniature::mean(&picture.luma),
            sharpness: detail::sharpness(&picture.luma),
            detail: OnceCell::new(),
            picture,
        });
    }

    /// The time of the video's first picture.
    pub fn start(&self) -> f64 {
        self.start.unwrap_or(0.0)
    }

    pub fn latest(&self) -> Option<&Frame> {
        self.frames.back()
    }

    pub fn sees_far_enough(&self) -> bool {
        self.spans_reach(self.now, self.frames.len() - 1)
    }

    pub fn advance(&mut self) {
        self.now += 1;
        while self.now < self.frames.len() && self.spans_reach(1, self.now) {
            self.frames.pop_front();
            self.now -= 1;
        }
    }

    pub fn now(&self) -> &Frame {
        &self.frames[self.now]
    }

    /// The picture that is so many after this one, or before it.
    pub fn at(&self, offset: isize) -> Option<&Frame> {
        self.frames.get(self.now.checked_add_signed(offset)?)
    }

    /// The offsets of the pictures to one side, nearest first: those within `seconds`, and at least `frames`.
    pub fn side(&self, direction: isize, seconds: f64, frames: isize) -> impl Iterator<Item = (isize, &Frame)> {
        let all = (1..).map_while(move |distance| Some((distance * direction, self.at(distance * direction)?)));
        all.take_while(move |(offset, frame)| {
            offset.abs() <= frames || (frame.seconds - self.now().seconds).abs() <= seconds
        })
    }

    /// The picture that is on screen so many seconds after this one, or before it, if the window has it.
    pub fn shown_after(&self, seconds: f64) -> Option<&Frame> {
        let time = self.now().seconds + seconds;
        let next = self.frames.partition_point(|frame| frame.seconds <= time);
        self.frames.get(next.checked_sub(1)?).filter(|_| next < self.frames.len())
    }

    fn spans_reach(&self, first: usize, last: usize) -> bool {
        let frames = last.saturating_sub(first);
        frames >= MAX_FRAMES
            || (frames >= MIN_FRAMES && self.frames[last].seconds - self.frames[first].seconds >= REACH)
    }
}

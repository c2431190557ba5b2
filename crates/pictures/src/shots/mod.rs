//! Finds where shots begin: at hard [`cuts`], in [`dissolves`], and in [`fades`] through black or white.

mod cuts;
mod detail;
mod dissolves;
mod fades;
mod window;

use dissolves::Dissolves;
use fades::{Faded, Fades};
use window::Window;

use crate::miniature::Miniature;

/// No shot is shorter, in seconds.
const MIN_SHOT: f64 = 0.19;
/// What looks like a dissolve within these seconds of a blank is a part of its fade.
const FADE: f64 = 0.4;

#[derive(Default)]
pub struct Detector {
    window: Window,
    cuts: Vec<f64>,
    dissolves: Dissolves,
    fades: Fades,
}

/// A change that takes time. All are times of pictures.
#[derive(Clone, Copy)]
struct Transition {
    from: f64,
    /// Where the new shot is said to begin.
    at: f64,
    to: f64,
}

impl Transition {
    fn holds(&self, other: Self) -> bool {
        self.from <= other.from && other.to <= self.to
    }

    fn holds_any(&self, sorted_times: &[f64]) -> bool {
        let first_within = sorted_times.partition_point(|&time| time < self.from);
        sorted_times.get(first_within).is_some_and(|&time| time <= self.to)
    }
}

impl Detector {
    pub fn push(&mut self, seconds: f64, picture: Miniature) {
        self.window.push(seconds, picture);
        while self.window.sees_far_enough() {
            self.judge();
        }
    }

    /// The picture that came last, and its time.
    pub fn latest(&self) -> Option<(f64, &Miniature)> {
        self.window.latest().map(|frame| (frame.seconds, &frame.picture))
    }

    /// When each shot but the first begins.
    pub fn finish(mut self, end: f64) -> Vec<f64> {
        while self.window.at(0).is_some() {
            self.judge();
        }
        // One change may look like several kinds, and the more exact kind counts.
        let Faded { fades, edges_of_blanks } = self.fades.finish(end);
        let is_clear_of_blanks =
            |it: Transition| !Transition { from: it.from - FADE, to: it.to + FADE, ..it }.holds_any(&edges_of_blanks);
        let dissolves = self.dissolves.finish(|it| !it.holds_any(&self.cuts) && is_clear_of_blanks(it));
        let gradual = fades.into_iter().filter(|it| !it.holds_any(&self.cuts)).chain(dissolves);
        let mut starts: Vec<f64> = gradual.map(|it| it.at).chain(self.cuts.iter().copied()).collect();
        starts.sort_by(f64::total_cmp);
        starts.retain(|&start| start - self.window.start() >= MIN_SHOT && end - start >= MIN_SHOT);
        starts.dedup_by(|later, earlier| *later - *earlier < MIN_SHOT);
        starts
    }

    fn judge(&mut self) {
        if cuts::is_cut(&self.window) {
            self.cuts.push(self.window.now().seconds);
        }
        self.dissolves.look_at(&self.window);
        self.fades.look_at(&self.window);
        self.window.advance();
    }
}

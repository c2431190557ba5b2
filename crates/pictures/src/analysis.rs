//! Takes a video's pictures one by one, and holds only a few seconds of them.

use serde::{Deserialize, Serialize};

use crate::activity::{Activity, Slicer, TICKS_A_SECOND};
use crate::miniature::Miniature;
use crate::print::{Print, Printer};
use crate::shots::Detector;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Analysis {
    pub measures: Measures,
    /// From the first picture to the end, without a gap.
    pub shots: Vec<Shot>,
    pub print: Print,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measures {
    pub seconds: f64,
    pub shots: u32,
    /// Of the time.
    pub black_share: f64,
    pub still_share: f64,
    /// By how much of the way from black to white the mean spot changes in a quarter of a second, within shots.
    pub motion: f64,
    /// Of the frame, inside any bars.
    pub picture_share: f64,
}

/// It has the pictures that come on screen from `start` on and before `end`, in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shot {
    pub start: f64,
    pub end: f64,
    pub motion: f64,
}

#[derive(Default)]
pub struct Analyzer {
    detector: Detector,
    slicer: Slicer,
    activity: Activity,
    printer: Printer,
    /// When the first picture came.
    start: Option<f64>,
}

impl Analyzer {
    /// Takes the picture that comes on screen at this time.
    pub fn push(&mut self, seconds: f64, picture: Miniature) {
        let start = *self.start.get_or_insert(seconds.max(0.0));
        let seconds = self.show_until(seconds.max(start));
        self.detector.push(seconds, picture);
    }

    /// The last picture leaves at `end`.
    pub fn finish(mut self, end: f64) -> Analysis {
        let start = self.start.unwrap_or(0.0);
        let end = self.show_until(end.max(start));
        if let Some(slice) = self.slicer.rest() {
            self.activity.add(&slice);
            self.printer.add(&slice);
        }
        let mut edges = self.detector.finish(end);
        edges.insert(0, start);
        edges.push(end);

        let ticks = |&[from, to]: &[f64; 2]| [from, to].map(|seconds| (seconds - start) * TICKS_A_SECOND);
        let shot = |edges: &[f64; 2]| Shot {
            start: edges[0],
            end: edges[1],
            motion: rounded(self.activity.motion_within([ticks(edges)])),
        };
        let shots: Vec<Shot> = edges.array_windows().map(shot).collect();
        let (print, picture_share) = self.printer.finish();
        let measures = Measures {
            seconds: end - start,
            shots: shots.len() as u32,
            black_share: rounded(self.activity.black_share()),
            still_share: rounded(self.activity.still_share()),
            motion: rounded(self.activity.motion_within(edges.array_windows().map(ticks))),
            picture_share: rounded(picture_share.into()),
        };
        Analysis { measures, shots, print }
    }

    /// Leaves the latest picture on screen until this time, which it returns. Time never runs back.
    fn show_until(&mut self, seconds: f64) -> f64 {
        let Some((since, picture)) = self.detector.latest() else { return seconds };
        let ticks = (seconds - since).max(0.0) * TICKS_A_SECOND;
        self.activity.show(&picture.luma, ticks);
        self.slicer.show(&picture.luma, ticks, |slice| {
            self.activity.add(slice);
            self.printer.add(slice);
        });
        seconds.max(since)
    }
}

fn rounded(value: f64) -> f64 {
    (value * 1e5).round() / 1e5
}

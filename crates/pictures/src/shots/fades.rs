//! Fades through black or white. A short blank parts two shots, and a long one is a shot of its own.

use super::Transition;
use super::window::{Frame, REACH, Window};

/// A picture is blank if it is within so many levels of black or white, and has only that share of its light left.
const MAX_GLOW: f32 = 28.0;
const MAX_SHARE: f32 = 0.25;
/// A long blank must come this close, or it is a dark scene.
const EMPTY: f32 = 5.0;
/// A picture beside the blank that has more than this share of the light has not faded.
const FADED: f32 = 0.75;
/// In seconds.
const LONG: f64 = 1.0;
/// What lies within these seconds of a blank belongs to its fade.
const SLOPE: f64 = 0.1;

#[derive(Clone, Copy)]
enum Colour {
    Black,
    White,
}

impl Colour {
    /// How far a picture is from it.
    fn glow(self, frame: &Frame) -> f32 {
        let distance = match self {
            Self::Black => frame.brightness,
            Self::White => 255.0 - frame.brightness,
        };
        // Titles on a blank ground are pictures too.
        distance.max(frame.sharpness.sqrt())
    }

    /// The most glow to one side of the picture that is being judged.
    fn peak(self, window: &Window, direction: isize) -> f32 {
        window.side(direction, REACH, 1).map(|(_, frame)| self.glow(frame)).fold(0.0, f32::max)
    }
}

struct Blank {
    colour: Colour,
    from: f64,
    /// The glow before it; `None` at the start of the video.
    peak: Option<f32>,
    has_faded_out: bool,
    least_glow: f32,
    /// When that was.
    bottom: f64,
}

/// What follows a blank.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    FadeIn,
    Sudden,
    /// A picture that is hardly less blank, or the end of the video.
    Faint,
}

#[derive(Default)]
pub struct Fades {
    blank: Option<Blank>,
    found: Faded,
}

#[derive(Default)]
pub(super) struct Faded {
    pub fades: Vec<Transition>,
    /// When each blank begins and ends, whether or not it parts two shots.
    pub edges_of_blanks: Vec<f64>,
}

impl Fades {
    pub fn look_at(&mut self, window: &Window) {
        let now = window.now();
        let Some(blank) = &mut self.blank else {
            self.blank = [Colour::Black, Colour::White].into_iter().find_map(|colour| Blank::beginning(window, colour));
            return;
        };
        let glow = blank.colour.glow(now);
        if glow < blank.least_glow {
            blank.least_glow = glow;
            blank.bottom = now.seconds;
        }
        let is_lit = glow > (blank.least_glow.max(EMPTY / 2.0) / MAX_SHARE).min(MAX_GLOW);
        if is_lit || blank.peak.is_some_and(|peak| glow > MAX_SHARE * peak) {
            let peak = blank.colour.peak(window, 1).max(glow);
            let ending = match peak {
                _ if blank.least_glow > MAX_SHARE * peak => Ending::Faint,
                _ if glow < FADED * peak => Ending::FadeIn,
                _ => Ending::Sudden,
            };
            let blank = self.blank.take().expect("it is there");
            self.close(&blank, now.seconds, ending);
        }
    }

    pub(super) fn finish(mut self, end: f64) -> Faded {
        if let Some(blank) = self.blank.take() {
            self.close(&blank, end, Ending::Faint);
        }
        self.found
    }

    fn close(&mut self, blank: &Blank, to: f64, ending: Ending) {
        let Blank { from, has_faded_out, .. } = *blank;
        let around = |at: f64| Transition { from: at - SLOPE, at, to: at + SLOPE };
        if blank.least_glow <= EMPTY {
            self.found.edges_of_blanks.extend([from, to]);
        }
        if to - from < LONG {
            if blank.peak.is_some() && (ending == Ending::FadeIn || (ending == Ending::Sudden && has_faded_out)) {
                self.found.fades.push(Transition { from: from - SLOPE, at: blank.bottom, to: to + SLOPE });
                self.found.edges_of_blanks.push(to);
            }
        } else if blank.least_glow <= EMPTY {
            self.found.fades.extend(has_faded_out.then(|| around(from)));
            self.found.fades.extend((ending == Ending::FadeIn).then(|| around(to)));
        }
    }
}

impl Blank {
    fn beginning(window: &Window, colour: Colour) -> Option<Self> {
        let now = window.now();
        let glow = Some(colour.glow(now)).filter(|&glow| glow <= MAX_GLOW)?;
        let peak = window.at(-1).map(|_| colour.peak(window, -1));
        let is_blank = peak.map_or(glow <= EMPTY, |peak| glow <= MAX_SHARE * peak && peak > 2.0 * EMPTY);
        // It must be on its way down, or the slope of a fade-in would begin another blank.
        let is_falling = window.at(-1).is_none_or(|before| glow < colour.glow(before));
        let has_faded_out = peak.zip(window.at(-1)).is_some_and(|(peak, before)| colour.glow(before) < FADED * peak);
        let from = now.seconds;
        (is_blank && is_falling).then_some(Self { colour, from, peak, has_faded_out, least_glow: glow, bottom: from })
    }
}

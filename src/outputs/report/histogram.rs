//! Counts values in fine steps, and groups those into bars once the range is known.

/// Larger values are counted as this many steps.
const MAX_STEPS: usize = 200_000;
const MAX_BARS: usize = 20;

pub struct Histogram {
    step: f64,
    counts: Vec<u64>,
    pub len: u64,
    pub sum: f64,
}

/// Bars of one width from 0 on. The last may stand for everything beyond.
pub struct Bars {
    pub width: f64,
    pub counts: Vec<u64>,
    pub last_is_open: bool,
}

impl Histogram {
    pub fn new(step: f64) -> Self {
        Self { step, counts: Vec::new(), len: 0, sum: 0.0 }
    }

    pub fn add(&mut self, value: f64) {
        // The addend keeps 0.3 / 0.1 from falling into the step below.
        let at = ((value / self.step + 1e-6) as usize).min(MAX_STEPS);
        if at >= self.counts.len() {
            self.counts.resize(at + 1, 0);
        }
        self.counts[at] += 1;
        (self.len, self.sum) = (self.len + 1, self.sum + value);
    }

    /// The step by which this share of the values has been counted.
    fn step_at(&self, share: f64) -> usize {
        let mut seen = 0;
        let is_reached = |count: &u64| {
            seen += count;
            seen as f64 >= share * self.len as f64
        };
        self.counts.iter().position(is_reached).unwrap_or(0)
    }

    /// Rounded down to a step.
    pub fn median(&self) -> f64 {
        self.step_at(0.5) as f64 * self.step
    }

    /// Of a round width, such that a few outliers do not squeeze the rest.
    pub fn bars(&self) -> Bars {
        let reach = self.step_at(0.99) + 1;
        let mut round_numbers = (0..).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_usize.pow(power)));
        let steps = round_numbers.find(|steps| steps * MAX_BARS >= reach).expect("they grow without end");
        let (near, far) = self.counts.split_at(self.counts.len().min(reach.next_multiple_of(steps)));
        let counts = near.chunks(steps).chain([far]).filter(|part| !part.is_empty()).map(|part| part.iter().sum());
        Bars { width: steps as f64 * self.step, counts: counts.collect(), last_is_open: !far.is_empty() }
    }
}

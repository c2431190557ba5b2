//! When each token is said, from where the decoder looked while it wrote. That takes no second pass.

use std::ops::Range;

use reelpack_models::speech::POSITIONS;

use crate::window::{FRAME, Window};

const SAMPLES_PER_POSITION: usize = 320;
/// Where a model watches more heads, they are summed into so many, to spare memory.
const MAX_HEADS: usize = 24;
/// Positions on either side that a median is taken over.
const MEDIAN_REACH: usize = 3;

/// In frames of the window. Those of all tokens follow one another, and cover it.
#[derive(Clone, Debug, PartialEq)]
pub struct Placed {
    pub frames: Range<usize>,
    /// The one that was looked at most.
    pub peak: usize,
}

/// Those that hold sound.
fn positions(window: &Window) -> usize {
    (window.frames.len() * FRAME).div_ceil(SAMPLES_PER_POSITION).min(POSITIONS)
}

/// How one step weighs the window's sound alone, from how it weighs all positions. Both are `[head][position]`.
pub fn within_sound(attention: &[f32], window: &Window) -> Vec<f32> {
    let positions = positions(window);
    let mut heads = vec![0.0; (attention.len() / POSITIONS).min(MAX_HEADS) * positions];
    for (number, weights) in attention.chunks(POSITIONS).enumerate() {
        let weights = &weights[..positions];
        let total = weights.iter().sum::<f32>().max(1e-20);
        let sums = &mut heads[number % MAX_HEADS * positions..];
        sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += weight / total);
    }
    heads
}

/// `attention` has what [`within_sound`] gave for each token.
pub fn place_tokens(attention: &[&[f32]], window: &Window) -> Vec<Placed> {
    let positions = positions(window);
    let likeness: Vec<Vec<f32>> = standardised(attention, positions).map(|row| medians(&row)).collect();
    let frame = |position: usize| position * SAMPLES_PER_POSITION / FRAME;
    let starts = best_path(&likeness);
    let ends = starts[1..].iter().chain([&positions]);
    let place = |((&start, &end), row): ((&usize, &usize), &Vec<f32>)| {
        let peak = (start..end).max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap_or(start);
        Placed { frames: frame(start)..frame(end), peak: frame(peak) }
    };
    starts.iter().zip(ends).zip(&likeness).map(place).collect()
}

/// For each token and position: over all heads, by how many deviations it looks there more than the others do.
fn standardised(attention: &[&[f32]], positions: usize) -> impl Iterator<Item = Vec<f32>> {
    let tokens = attention.len() as f32;
    let mut means = vec![0.0; attention[0].len()];
    let mut spreads = means.clone();
    for weights in attention {
        means.iter_mut().zip(*weights).for_each(|(mean, weight)| *mean += weight / tokens);
    }
    for weights in attention {
        for ((spread, mean), weight) in spreads.iter_mut().zip(&means).zip(*weights) {
            *spread += (weight - mean).powi(2) / tokens;
        }
    }
    spreads.iter_mut().for_each(|spread| *spread = spread.sqrt().max(1e-15));
    attention.iter().map(move |weights| {
        let mut sums = vec![0.0; positions];
        for first in (0..weights.len()).step_by(positions) {
            let usual = means[first..].iter().zip(&spreads[first..]);
            for ((sum, weight), (mean, spread)) in sums.iter_mut().zip(&weights[first..]).zip(usual) {
                *sum += (weight - mean) / spread;
            }
        }
        sums
    })
}

fn medians(row: &[f32]) -> Vec<f32> {
    let median = |at: usize| {
        let mut near: [f32; 2 * MEDIAN_REACH + 1] =
            std::array::from_fn(|offset| row[(at + offset).saturating_sub(MEDIAN_REACH).min(row.len() - 1)]);
        near.sort_unstable_by(f32::total_cmp);
        near[MEDIAN_REACH]
    };
    (0..row.len()).map(median).collect()
}

/// Dynamic time warping: where each token starts on the path through all tokens and positions that gathers most.
fn best_path(likeness: &[Vec<f32>]) -> Vec<usize> {
    let positions = likeness[0].len();
    // The most that a path gathers up to each cell, after a row and a column that no path touches.
    let mut totals = vec![vec![f32::NEG_INFINITY; positions + 1]; likeness.len() + 1];
    totals[0][0] = 0.0;
    for (token, row) in likeness.iter().enumerate() {
        for (at, value) in row.iter().enumerate() {
            totals[token + 1][at + 1] = value + totals[token][at].max(totals[token][at + 1]).max(totals[token + 1][at]);
        }
    }
    let mut starts = vec![0; likeness.len()];
    let mut token = likeness.len() - 1;
    let mut at = positions - 1;
    while token > 0 {
        starts[token] = at;
        let [diagonal, above, before] = [totals[token][at], totals[token][at + 1], totals[token + 1][at]];
        if at == 0 || above > diagonal.max(before) {
            token -= 1;
        } else {
            token -= usize::from(diagonal >= before);
            at -= 1;
        }
    }
    starts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::window::Frame;

    #[test]
    fn tokens_are_placed_where_the_heads_look() {
        let mut rng = fastrand::Rng::with_seed(3);
        for heads in [1, 5, 40] {
            let mut edges = vec![0];
            (0..30).for_each(|token| edges.push(edges[token] + 4 * rng.usize(2..10)));
            let frame = Frame { samples: [0.0; FRAME], time: 0.0, has_voice: true };
            let window = Window { frames: vec![frame; edges[30] * 5 / 4], ..Window::default() };
            let mut attention = Vec::new();
            for &[start, end] in edges.array_windows() {
                let weight = |at| f32::from((start..end).contains(&(at % POSITIONS))) + 0.01 * rng.f32();
                attention.push(within_sound(&(0..heads * POSITIONS).map(weight).collect::<Vec<_>>(), &window));
            }
            let attention: Vec<&[f32]> = attention.iter().map(Vec::as_slice).collect();
            let found: Vec<_> = place_tokens(&attention, &window).into_iter().map(|placed| placed.frames).collect();
            let wanted: Vec<_> = edges.array_windows().map(|[start, end]| start * 5 / 4..end * 5 / 4).collect();
            assert_eq!(found, wanted);
        }
    }
}

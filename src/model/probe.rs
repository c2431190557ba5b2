//! The start-up check that fast arithmetic is exact enough on the user's own weights.

use std::fmt::Display;

use crate::Result;
use crate::video::{Clip, Recipe};

/// The L2 distance from the `f32` result, between normalised rows, that fast arithmetic may have.
pub const BOUND: f32 = 2e-2;

/// A clip with what real ones have: smooth light, sharp edges, grain and motion.
pub fn clip(recipe: &Recipe) -> Clip {
    let mut rng = fastrand::Rng::with_seed(0);
    let side = recipe.size;
    // One wide scene, which the camera pans across.
    let width = side + 2 * recipe.window;
    let mut scene: Vec<[u8; 3]> =
        (0..side * width).map(|i| [i % width * 200 / width, i / width * 200 / side, 120].map(|c| c as u8)).collect();
    for number in 0..60 {
        let reach = side / (2 + number / 6);
        let (left, top, colour) = (rng.usize(..width), rng.usize(..side), [(); 3].map(|()| rng.u8(..)));
        let (right, bottom) = (width.min(left + rng.usize(1..=reach)), side.min(top + rng.usize(1..=reach)));
        for row in scene.chunks_mut(width).take(bottom).skip(top) {
            for pixel in &mut row[left..right] {
                *pixel = std::array::from_fn(|c| pixel[c] / 4 + colour[c] / 4 * 3);
            }
        }
    }
    scene.as_flattened_mut().iter_mut().for_each(|value| *value = value.saturating_add(rng.u8(..6)));
    let frame = |t: usize| scene.chunks(width).map(move |row| row[2 * t..][..side].as_flattened());
    Clip { pixels: (0..recipe.window).flat_map(frame).collect::<Vec<_>>().concat(), width: side, height: side }
}

/// Divides a row by its L2 norm, as `torch.nn.functional.normalize` does.
pub fn normalize(row: &mut [f32]) {
    let norm = row.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt().max(1e-12);
    row.iter_mut().for_each(|x| *x = (f64::from(*x) / norm) as f32);
}

/// The L2 distance between two rows once each is normalised; NaN if either is not finite.
pub fn distance(a: &[f32], b: &[f32]) -> f32 {
    let [mut a, mut b] = [a, b].map(<[f32]>::to_vec);
    normalize(&mut a);
    normalize(&mut b);
    a.iter().zip(&b).map(|(x, y)| (x - y).powi(2)).sum::<f32>().sqrt()
}

/// Builds the network in the first of the `fast` arithmetics whose probe row is within [`BOUND`] of the
/// `exact` one's, else in `exact`. Also returns what to tell the user of those that were not.
pub fn choose<A: Copy + Display + Sync, N: Send>(
    fast: &[A],
    exact: A,
    build: impl Fn(A) -> Result<N> + Sync,
    probe: impl Fn(&N) -> Result<Vec<f32>> + Sync,
) -> Result<(A, N, Vec<String>)> {
    let Some(first) = fast.first() else { return Ok((exact, build(exact)?, Vec::new())) };
    let try_out = |arithmetic: &A| build(*arithmetic).and_then(|network| Ok((probe(&network)?, network)));
    let (first_trial, exact_trial) = rayon::join(|| try_out(first), || try_out(&exact));
    let ((exact_row, exact_network), mut objections) = (exact_trial?, Vec::new());
    for (&arithmetic, trial) in fast.iter().zip([first_trial].into_iter().chain(fast[1..].iter().map(try_out))) {
        let (row, network) = trial?;
        match distance(&row, &exact_row) {
            ..=BOUND => return Ok((arithmetic, network, objections)),
            distance => objections.push(format!(
                "with these weights, {arithmetic} is {distance:.1e} from f32 on the probe clip, \
                 over the bound of {BOUND:.0e}, so it is not used"
            )),
        }
    }
    Ok((exact, exact_network, objections))
}

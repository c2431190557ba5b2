//! The start-up check that fast arithmetic is exact enough on the user's own weights.

use std::fmt::Display;

use reelpack_dataset::store::Recipe;
use reelpack_runtime::Result;

/// The L2 distance from the `f32` result, between normalised rows, that fast arithmetic may have.
pub const BOUND: f32 = 2e-2;
/// Pixels by which the camera of the probe clip moves from frame to frame.
const PAN: usize = 2;
const RECTANGLES: usize = 60;

/// The pixels of a square clip with what real ones have: smooth light, sharp edges, grain and motion.
pub fn pixels(recipe: &Recipe) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(0);
    let side = recipe.size;
    let mut scene = Scene::gradient(side + PAN * recipe.window, side);
    for number in 0..RECTANGLES {
        let longest_side = side / (2 + number / 6);
        scene.add_rectangle(longest_side, &mut rng);
    }
    scene.add_grain(&mut rng);

    let mut pixels = Vec::new();
    for frame in 0..recipe.window {
        for row in scene.pixels.chunks(scene.width) {
            pixels.extend_from_slice(row[PAN * frame..][..side].as_flattened());
        }
    }
    pixels
}

/// One wide picture, which the camera pans across.
struct Scene {
    width: usize,
    height: usize,
    pixels: Vec<[u8; 3]>,
}

impl Scene {
    fn gradient(width: usize, height: usize) -> Self {
        let pixel = |at: usize| {
            let red = at % width * 200 / width;
            let green = at / width * 200 / height;
            [red as u8, green as u8, 120]
        };
        Self { width, height, pixels: (0..width * height).map(pixel).collect() }
    }

    fn add_rectangle(&mut self, longest_side: usize, rng: &mut fastrand::Rng) {
        let left = rng.usize(..self.width);
        let top = rng.usize(..self.height);
        let colour = [rng.u8(..), rng.u8(..), rng.u8(..)];
        let right = self.width.min(left + rng.usize(1..=longest_side));
        let bottom = self.height.min(top + rng.usize(1..=longest_side));
        for row in self.pixels.chunks_mut(self.width).take(bottom).skip(top) {
            for pixel in &mut row[left..right] {
                *pixel = std::array::from_fn(|channel| pixel[channel] / 4 + colour[channel] / 4 * 3);
            }
        }
    }

    fn add_grain(&mut self, rng: &mut fastrand::Rng) {
        for value in self.pixels.as_flattened_mut() {
            *value = value.saturating_add(rng.u8(..6));
        }
    }
}

/// Divides a row by its L2 norm, as `torch.nn.functional.normalize` does.
pub fn normalize(row: &mut [f32]) {
    let norm = row.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt().max(1e-12);
    row.iter_mut().for_each(|x| *x = (f64::from(*x) / norm) as f32);
}

/// The L2 distance between two rows once each is normalised; NaN if either is not finite.
pub fn distance(a: &[f32], b: &[f32]) -> f32 {
    let mut a = a.to_vec();
    let mut b = b.to_vec();
    normalize(&mut a);
    normalize(&mut b);
    a.iter().zip(&b).map(|(x, y)| (x - y).powi(2)).sum::<f32>().sqrt()
}

/// A network in the arithmetic that was chosen for it.
pub struct Choice<A, N> {
    pub arithmetic: A,
    pub network: N,
    /// What to tell the user of the faster arithmetics that were not exact enough.
    pub objections: Vec<String>,
}

/// A network, and its row for the probe clip.
struct Trial<N> {
    network: N,
    row: Vec<f32>,
}

/// Builds the network in the first of the `fast` arithmetics whose probe row is within [`BOUND`] of the
/// `exact` one's, else in `exact`. A fast arithmetic that fails is passed over too.
pub fn choose<A: Copy + Display + Sync, N: Send>(
    fast: &[A],
    exact: A,
    build: impl Fn(A) -> Result<N> + Sync,
    probe: impl Fn(&N) -> Result<Vec<f32>> + Sync,
) -> Result<Choice<A, N>> {
    let mut objections = Vec::new();
    let Some(fastest) = fast.first() else {
        return Ok(Choice { arithmetic: exact, network: build(exact)?, objections });
    };
    let try_out = |arithmetic: A| -> Result<Trial<N>> {
        let network = build(arithmetic)?;
        Ok(Trial { row: probe(&network)?, network })
    };
    // These two are always needed, and the others seldom.
    let (first_trial, exact_trial) = rayon::join(|| try_out(*fastest), || try_out(exact));
    let exact_trial = exact_trial?;
    let mut first_trial = Some(first_trial);
    for &arithmetic in fast {
        let trial = match first_trial.take().unwrap_or_else(|| try_out(arithmetic)) {
            Ok(trial) => trial,
            Err(error) => {
                objections.push(format!("{arithmetic} is not used, since it fails on the probe clip: {error}"));
                continue;
            }
        };
        let distance = distance(&trial.row, &exact_trial.row);
        if distance <= BOUND {
            return Ok(Choice { arithmetic, network: trial.network, objections });
        }
        objections.push(format!(
            "with these weights, {arithmetic} is {distance:.1e} from f32 on the probe clip, \
             over the bound of {BOUND:.0e}, so it is not used"
        ));
    }
    Ok(Choice { arithmetic: exact, network: exact_trial.network, objections })
}

#[cfg(test)]
mod tests {
    use reelpack_runtime::Error;

    use super::*;

    /// Each network is its arithmetic's name, which says what it does.
    fn choice(fast: &[&'static str], exact: &'static str) -> Result<Choice<&'static str, &'static str>> {
        let failure = || Error::Worker("no kernel".into());
        let build = |name| if name == "unbuildable" { Err(failure()) } else { Ok(name) };
        choose(fast, exact, build, |&name| match name {
            "failing" => Err(failure()),
            "overflowing" => Ok(vec![f32::INFINITY, 1.0]),
            _ => Ok(vec![1.0, 1.0]),
        })
    }

    #[test]
    fn a_fast_arithmetic_that_fails_or_overflows_gives_way_to_the_next() {
        let chosen = choice(&["failing", "unbuildable", "overflowing", "sound"], "exact").unwrap();
        assert_eq!(chosen.arithmetic, "sound");
        assert_eq!(chosen.objections.len(), 3);
        assert!(chosen.objections[0].contains("no kernel"));
        assert_eq!(choice(&["failing"], "exact").unwrap().arithmetic, "exact");
    }

    #[test]
    fn a_failure_of_the_exact_arithmetic_is_an_error() {
        assert!(choice(&["sound"], "failing").is_err());
    }
}

//! Resamples a square grid of position embeddings to the patches of another picture size, as PyTorch's bicubic
//! `interpolate` does.

/// One input's share in one output, along an axis.
struct Tap {
    input: usize,
    weight: f32,
}

/// `grid` is `[row][column][channel]`, and so is the result, which is `side` tokens across.
pub fn resample(grid: &[f32], width: usize, side: usize, antialiases: bool) -> Vec<f32> {
    let given = (grid.len() / width).isqrt();
    let taps: Vec<Vec<Tap>> = (0..side).map(|output| taps(given, side, output, antialiases)).collect();
    let mut resampled = vec![0.0; side * side * width];
    for (at, token) in resampled.chunks_mut(width).enumerate() {
        for row in &taps[at / side] {
            for column in &taps[at % side] {
                let source = &grid[(row.input * given + column.input) * width..][..width];
                token.iter_mut().zip(source).for_each(|(sum, value)| *sum += row.weight * column.weight * value);
            }
        }
    }
    resampled
}

fn taps(inputs: usize, outputs: usize, output: usize, antialiases: bool) -> Vec<Tap> {
    let scale = inputs as f32 / outputs as f32;
    let centre = (output as f32 + 0.5) * scale - 0.5;
    if !antialiases {
        // The edge is repeated.
        let tap = |input: isize| Tap {
            input: input.clamp(0, inputs as isize - 1) as usize,
            weight: cubic(input as f32 - centre, -0.75),
        };
        return (-1..=2).map(|offset| tap(centre.floor() as isize + offset)).collect();
    }
    let tap = |input: usize| Tap { input, weight: cubic((input as f32 - centre) / scale.max(1.0), -0.5) };
    let mut taps: Vec<Tap> = (0..inputs).map(tap).filter(|tap| tap.weight != 0.0).collect();
    let total: f32 = taps.iter().map(|tap| tap.weight).sum();
    taps.iter_mut().for_each(|tap| tap.weight /= total);
    taps
}

/// Keys's kernel.
fn cubic(distance: f32, a: f32) -> f32 {
    match distance.abs() {
        x @ ..1.0 => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
        x @ ..2.0 => (((x - 5.0) * x + 8.0) * x - 4.0) * a,
        _ => 0.0,
    }
}

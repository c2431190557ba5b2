//! The transformer's kernels against plain loops in `f64`, on random shapes, for every instruction set.

use reelpack_kernels::dense::{Activation, Attention, Before, Dense, Matrix, Norm, Sight};
use reelpack_kernels::{Arithmetic, Isa};

type Table = Vec<Vec<f64>>;

fn random(rng: &mut fastrand::Rng, len: usize, size: f32) -> Vec<f32> {
    (0..len).map(|_| size * (2.0 * rng.f32() - 1.0)).collect()
}

fn random_matrix(rng: &mut fastrand::Rng, rows: usize, columns: usize, size: f32) -> Matrix {
    Matrix::from_fn(rows, columns, |_, row| row.copy_from_slice(&random(rng, columns, size)))
}

fn table(matrix: &Matrix) -> Table {
    (0..matrix.rows()).map(|row| matrix.row(row).iter().map(|&value| value.into()).collect()).collect()
}

/// Relative to the size of the whole result.
fn error(ours: &Matrix, expected: &Table) -> f64 {
    let squares = table(ours).concat().into_iter().zip(expected.concat()).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
    (squares / expected.concat().iter().map(|value| value * value).sum::<f64>()).sqrt()
}

fn activate(activation: Activation, x: f64) -> f64 {
    match activation {
        // The normal distribution, by Simpson's rule.
        Activation::Gelu => {
            let end = x.clamp(-9.0, 9.0);
            let density = |step: f64| (-0.5 * (end * step / 200.0).powi(2)).exp() / std::f64::consts::TAU.sqrt();
            let strip = |at: f64| density(at) + 4.0 * density(at + 0.5) + density(at + 1.0);
            x * (0.5 + (0..200).map(|at| strip(at.into())).sum::<f64>() * end / 1200.0)
        }
        Activation::TanhGelu => {
            0.5 * x * (1.0 + (std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044_715 * x.powi(3))).tanh())
        }
        Activation::Silu => x / (1.0 + (-x).exp()),
    }
}

fn prepare(before: &Before, row: &[f64]) -> Vec<f64> {
    match before {
        Before::Nothing => row.to_vec(),
        Before::Norm(Norm { scale, shift, epsilon }) => {
            let mean = row.iter().sum::<f64>() / row.len() as f64;
            let variance = row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / row.len() as f64;
            let standard = |at: usize| (row[at] - mean) / (variance + f64::from(*epsilon)).sqrt();
            (0..row.len()).map(|at| standard(at) * f64::from(scale[at]) + f64::from(shift[at])).collect()
        }
        Before::Activation(activation) => row.iter().map(|&x| activate(*activation, x)).collect(),
        Before::Gate(activation) => {
            let (gates, values) = row.split_at(row.len() / 2);
            gates.iter().zip(values).map(|(&gate, value)| activate(*activation, gate) * value).collect()
        }
    }
}

fn linear(before: &Before, input: &Matrix, weights: &[f32], bias: &[f32]) -> Table {
    let one_row = |row: &Vec<f64>| {
        let row = prepare(before, row);
        let dot = |weights: &[f32]| weights.iter().zip(&row).map(|(&w, x)| f64::from(w) * x).sum::<f64>();
        weights.chunks(row.len()).zip(bias).map(|(weights, &bias)| dot(weights) + f64::from(bias)).collect()
    };
    table(input).iter().map(one_row).collect()
}

#[test]
fn a_dense_layer_matches_plain_loops() {
    let rng = &mut fastrand::Rng::with_seed(0);
    for round in 0..42 {
        let inputs = if round % 5 == 0 { rng.usize(1025..2200) } else { rng.usize(2..100) };
        let outputs = rng.usize(8..150);
        let norm = Norm { scale: random(rng, inputs, 2.0), shift: random(rng, inputs, 1.0), epsilon: 0.01 };
        let before = match round % 7 {
            0 => Before::Nothing,
            1 => Before::Norm(norm.clone()),
            2 => Before::Gate(Activation::Silu),
            3 => Before::Activation(Activation::TanhGelu),
            4 => Before::Activation(Activation::Silu),
            _ => Before::Activation(Activation::Gelu),
        };
        let halves = if matches!(before, Before::Gate(_)) { 2 } else { 1 };
        let rows = rng.usize(1..15);
        let input = random_matrix(rng, rows, halves * inputs, if round % 2 == 0 { 2.0 } else { 12.0 });
        let weights = random(rng, inputs * outputs, 1.0);
        let bias = random(rng, outputs, 1.0);
        let expected = linear(&before, &input, &weights, &bias);
        let doubled: Table = expected.iter().map(|row| row.iter().map(|value| 2.0 * value).collect()).collect();
        for isa in Isa::available() {
            for (arithmetic, bound) in [(Arithmetic::F32, 3e-6), (Arithmetic::I16, 6e-4)] {
                let dense = Dense::new(isa, arithmetic, &before, &weights, &bias);
                let mut output = dense.apply(&input);
                assert!(error(&output, &expected) < bound, "round {round}, {isa:?}, {arithmetic}");
                dense.add_to(&input, &mut output);
                assert!(error(&output, &doubled) < bound, "round {round}, {isa:?}, {arithmetic}");
            }
            let mut normed = random_matrix(rng, rows, inputs, 5.0);
            let expected = table(&normed).iter().map(|row| prepare(&Before::Norm(norm.clone()), row)).collect();
            norm.apply(isa, &mut normed);
            assert!(error(&normed, &expected) < 1e-6, "round {round}, {isa:?}");
        }
    }
}

#[test]
fn a_few_huge_inputs_cost_integers_no_precision() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let mut input = random_matrix(rng, 7, 768, 1.0);
    let mut weights = random(rng, 768 * 64, 1.0);
    for huge in [3, 500] {
        (0..input.rows()).for_each(|row| input.row_mut(row)[huge] *= 1e4);
        weights.chunks_mut(768).for_each(|weights| weights[huge] *= 1e-4);
    }
    let expected = linear(&Before::Nothing, &input, &weights, &[0.0; 64]);
    for isa in Isa::available() {
        let dense = Dense::new(isa, Arithmetic::I16, &Before::Nothing, &weights, &[0.0; 64]);
        assert!(error(&dense.apply(&input), &expected) < 6e-4, "{isa:?}");
    }
}

fn attend(Attention { heads, tokens, wanted, sight }: Attention, projected: &Table) -> Table {
    let width = projected[0].len() / 3 / heads;
    let mut rows = Vec::new();
    for sequence in projected.chunks(tokens) {
        for query in 0..wanted {
            let seen = &sequence[..if sight == Sight::Causal { query + 1 } else { tokens }];
            let mut row = Vec::new();
            for head in 0..heads {
                let at = |role: usize, channel: usize| (role * heads + head) * width + channel;
                let score = |key: &Vec<f64>| (0..width).map(|c| sequence[query][at(0, c)] * key[at(1, c)]).sum::<f64>();
                let weights: Vec<f64> = seen.iter().map(|key| (score(key) / (width as f64).sqrt()).exp()).collect();
                let gather = |c| seen.iter().zip(&weights).map(|(value, weight)| value[at(2, c)] * weight).sum::<f64>();
                row.extend((0..width).map(|channel| gather(channel) / weights.iter().sum::<f64>()));
            }
            rows.push(row);
        }
    }
    rows
}

#[test]
fn attention_matches_plain_loops() {
    let rng = &mut fastrand::Rng::with_seed(2);
    for round in 0..30 {
        let tokens = rng.usize(1..110);
        let sight = if round % 2 == 0 { Sight::All } else { Sight::Causal };
        let wanted = if round % 4 < 2 { tokens } else { rng.usize(1..=tokens) };
        let attention = Attention { heads: rng.usize(1..4), tokens, wanted, sight };
        let columns = 3 * attention.heads * rng.usize(1..82);
        let projected = random_matrix(rng, 2 * tokens, columns, if round % 3 == 0 { 6.0 } else { 1.5 });
        let expected = attend(attention, &table(&projected));
        for isa in Isa::available() {
            for (arithmetic, bound) in [(Arithmetic::F32, 1e-5), (Arithmetic::I16, 1e-3)] {
                let gathered = attention.apply(isa, arithmetic, &projected);
                assert!(error(&gathered, &expected) < bound, "{attention:?}, {isa:?}, {arithmetic}");
            }
        }
    }
}

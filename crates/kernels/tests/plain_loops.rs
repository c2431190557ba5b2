//! Every kernel against a plain loop, on seeded random shapes and every instruction set at hand.

use fastrand::Rng;
use half::f16;
use reelpack_kernels::{
    Arena, Arithmetic, Conv, Filter, Isa, Memory, Pool, Resizer, Scratch, Shape, Values, View, Volume, dot_rows,
};

const SIZES: [[usize; 3]; 4] = [[1, 1, 1], [3, 1, 1], [1, 3, 3], [2, 4, 4]];

/// `[channel][frame][row][column]`.
struct Plain {
    shape: Shape,
    channels: Vec<Vec<f32>>,
}

fn extents(shape: Shape) -> [usize; 3] {
    [shape.frames, shape.rows, shape.columns]
}

fn positions([frames, rows, columns]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..frames * rows * columns).map(move |i| [i / columns / rows, i / columns % rows, i % columns])
}

fn random_shape(rng: &mut Rng) -> Shape {
    Shape { frames: rng.usize(1..=11), rows: rng.usize(1..=15), columns: rng.usize(1..=15) }
}

impl Plain {
    fn new(shape: Shape, channels: usize, mut value: impl FnMut(usize) -> f32) -> Self {
        let channel = |c| positions(extents(shape)).map(|_| value(c)).collect();
        Self { shape, channels: (0..channels).map(channel).collect() }
    }

    /// Zero outside the volume.
    fn at(&self, channel: usize, position: [usize; 3], offset: [usize; 3], before: [usize; 3]) -> f32 {
        let [t, y, x] = std::array::from_fn(|axis| (position[axis] + offset[axis]).wrapping_sub(before[axis]));
        let Shape { frames, rows, columns } = self.shape;
        if t < frames && y < rows && x < columns { self.channels[channel][(t * rows + y) * columns + x] } else { 0.0 }
    }

    fn volume<'a>(&self, arena: &mut Arena<'a>) -> Volume<'a> {
        let mut volume = arena.volume(self.shape, self.channels.len());
        for channel in 0..volume.channels() {
            let values = self.channels.get(channel).into_iter().flatten().chain(std::iter::repeat(&0.0));
            volume.channel_mut(channel).zip(values).for_each(|(slot, value)| *slot = *value);
        }
        volume
    }

    fn convolve(&self, filter: &Filter) -> Vec<Vec<f32>> {
        self.convolve_with_floor(filter, 0.0)
    }

    fn convolve_with_floor(&self, filter: &Filter, floor: f32) -> Vec<Vec<f32>> {
        let (before, taps) = (filter.size.map(|len| (len - 1) / 2), filter.size.iter().product::<usize>());
        let value = |weights: &[f32], bias: f32, position| {
            let terms = (0..filter.inputs)
                .flat_map(|c| positions(filter.size).map(move |tap| self.at(c, position, tap, before)));
            let sum: f64 = terms.zip(weights).map(|(x, &w)| f64::from(x) * f64::from(w)).sum();
            (sum as f32 + bias).max(floor)
        };
        let outputs = filter.weights.chunks(filter.inputs * taps).zip(filter.bias);
        outputs
            .map(|(weights, &bias)| positions(extents(self.shape)).map(|at| value(weights, bias, at)).collect())
            .collect()
    }
}

fn rms(values: impl ExactSizeIterator<Item = f32>) -> f32 {
    let len = values.len() as f32;
    (values.map(|x| x * x).sum::<f32>() / len).sqrt()
}

/// Runs the filter in strips of random height, in every way there is. Each channel's error must be
/// small beside `scale`, the size of that channel's values.
fn check(rng: &mut Rng, filter: &Filter, input: &View, expected: &[Vec<f32>], scale: impl Fn(usize) -> f32) {
    let (shape, mut memory, mut scratch) = (input.shape(), Memory::new(8 << 20), Scratch::default());
    for isa in Isa::available() {
        for (arithmetic, tolerance) in [(Arithmetic::F32, 2e-5), (Arithmetic::I16, 4e-3)] {
            let conv = Conv::new(isa, arithmetic, filter, shape);
            memory.as_mut_slice().fill(f32::NAN);
            let mut output = memory.arena().volume(shape, expected.len());
            let (mut sums, strip) = (vec![0.0; conv.channels()], rng.usize(1..=shape.rows));
            for top in (0..shape.rows).step_by(strip) {
                conv.apply((input, top..shape.rows.min(top + strip)), (&mut output, top), &mut sums, &mut scratch);
            }
            let means = output.means();
            for (channel, expected) in expected.iter().enumerate() {
                let found: Vec<f32> = output.channel_mut(channel).map(|value| *value).collect();
                let error = rms(found.iter().zip(expected).map(|(a, b)| a - b)) / scale(channel);
                assert!(error <= tolerance, "{isa:?} {arithmetic:?} {:?} {shape:?}: error {error}", filter.size);
                let mean = found.iter().sum::<f32>() / found.len() as f32;
                for reported in [sums[channel] / found.len() as f32, means[channel]] {
                    assert!((reported - mean).abs() <= 1e-4 * mean, "mean {reported}, not {mean}");
                }
            }
        }
    }
}

fn random_filter(rng: &mut Rng, size: [usize; 3], inputs: usize) -> (Vec<f32>, Vec<f32>) {
    let (outputs, fan_in) = (rng.usize(1..=100), inputs * size.iter().product::<usize>());
    let weights = (0..outputs * fan_in).map(|_| (rng.f32() - 0.5) * 6.0 / (fan_in as f32).sqrt()).collect();
    (weights, (0..outputs).map(|_| rng.f32()).collect())
}

#[test]
fn convolution_matches_with_dead_channels_gains_and_scales_far_apart() {
    for seed in 0..48 {
        let rng = &mut Rng::with_seed(seed);
        let (size, shape, inputs) = (SIZES[seed as usize % 4], random_shape(rng), rng.usize(1..=50));
        let (mut weights, mut bias) = random_filter(rng, size, inputs);
        let mut scales = |len| {
            (0..len).map(|_| if seed % 3 == 0 { 1.0 } else { 1000_f32.powf(rng.f32() * 2.0 - 1.0) }).collect::<Vec<_>>()
        };
        let (input_scales, output_scales, gains) = (scales(inputs), scales(bias.len()), scales(inputs));
        for (index, taps) in weights.chunks_mut(size.iter().product()).enumerate() {
            let (output, input) = (index / inputs, index % inputs);
            let is_dead = seed % 3 == 2 && (input % 5 == 4 || output % 7 == 6);
            taps.iter_mut().for_each(|w| *w *= if is_dead { 0.0 } else { output_scales[output] / input_scales[input] });
        }
        bias.iter_mut().zip(&output_scales).for_each(|(bias, scale)| *bias *= scale);
        let filter = Filter { weights: &weights, bias: &bias, inputs, size };
        let plain = Plain::new(shape, inputs, |channel| (rng.f32() - 0.3).max(0.0) * input_scales[channel]);

        let mut memory = Memory::new(8 << 20);
        let mut volume = plain.volume(&mut memory.arena());
        for (channel, gain) in gains.iter().enumerate() {
            volume.gains_mut()[channel] = *gain;
            volume.channel_mut(channel).for_each(|value| *value /= gain);
        }
        check(rng, &filter, &volume.view(), &plain.convolve(&filter), |channel| output_scales[channel]);
    }
}

#[test]
fn convolution_takes_and_gives_channels_last_without_a_relu() {
    let interleave = |channels: &[Vec<f32>]| -> Vec<f32> {
        (0..channels[0].len()).flat_map(|at| channels.iter().map(move |channel| channel[at])).collect()
    };
    let mut scratch = Scratch::default();
    for seed in 0..12 {
        let rng = &mut Rng::with_seed(seed);
        let (size, [inputs, outputs]) = (SIZES[seed as usize % 3], [(); 2].map(|()| 16 * rng.usize(1..=3)));
        let shape = random_shape(rng).with_rows(rng.usize(1..=60));
        // Rows of a round length are spaced apart.
        let inputs = if seed == 0 { 512 } else { inputs };
        let mut values = |len| (0..len).map(|_| rng.f32() - 0.5).collect::<Vec<_>>();
        let (weights, bias) = (values(outputs * inputs * size.iter().product::<usize>()), values(outputs));
        let filter = Filter { weights: &weights, bias: &bias, inputs, size };
        let plain = Plain::new(shape, inputs, |_| rng.f32() - 0.5);
        let expected = interleave(&plain.convolve_with_floor(&filter, f32::MIN));
        for isa in Isa::available() {
            let (conv, mut found) = (Conv::new(isa, Arithmetic::I16, &filter, shape), vec![f32::NAN; expected.len()]);
            conv.without_relu().apply_interleaved(&interleave(&plain.channels), shape, &mut found, &mut scratch);
            let error = rms(found.iter().zip(&expected).map(|(a, b)| a - b)) / rms(expected.iter().copied());
            assert!(error <= 4e-3, "{isa:?} {size:?} {shape:?}: error {error}");
        }
    }
}

#[test]
fn convolution_reads_bytes_in_place() {
    for seed in 0..8 {
        let rng = &mut Rng::with_seed(seed);
        let (size, shape, inputs) = (SIZES[seed as usize % 4], random_shape(rng), rng.usize(1..=48));
        let strides = [24, 400 * shape.columns, 400];
        let bytes: Vec<u8> = (0..strides[1] * shape.rows).map(|_| rng.u8(..)).collect();
        let value = |channel: usize, [t, y, x]: [usize; 3]| {
            f32::from(bytes[t * strides[0] + y * strides[1] + x * strides[2] + channel]) / 255.0
        };
        let channels =
            (0..inputs).map(|channel| positions(extents(shape)).map(|at| value(channel, at)).collect()).collect();
        let (weights, bias) = random_filter(rng, size, inputs);
        let filter = Filter { weights: &weights, bias: &bias, inputs, size };
        let view = View::of_bytes(&bytes, shape, strides, inputs, 1.0 / 255.0);
        check(rng, &filter, &view, &Plain { shape, channels }.convolve(&filter), |_| 1.0);
    }
}

/// Parallel vectors reach the Cauchy-Schwarz bound. The portable kernels panic if any sum wraps.
#[test]
fn the_largest_possible_integer_sums_do_not_overflow() {
    let shape = Shape { frames: 3, rows: 4, columns: 4 };
    for (inputs, size) in [1, 2, 4, 5, 16, 833, 4096].into_iter().flat_map(|inputs| SIZES.map(|size| (inputs, size))) {
        let fan_in = inputs * size.iter().product::<usize>();
        let weights = [vec![1.0; fan_in], vec![-1.0; fan_in]].concat();
        let filter = Filter { weights: &weights, bias: &[0.0, 2.0 * fan_in as f32], inputs, size };
        let (plain, mut memory) = (Plain::new(shape, inputs, |_| 1.0), Memory::new(8 << 20));
        let volume = plain.volume(&mut memory.arena());
        // Equal terms round the same way, so their errors add up instead of cancelling.
        check(&mut Rng::with_seed(0), &filter, &volume.view(), &plain.convolve(&filter), |_| 20.0 * fan_in as f32);
    }
}

#[test]
fn pooling_matches_from_and_into_strips_of_any_height() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let size = [(); 3].map(|()| rng.usize(1..=3));
        let pool = Pool { size, stride: [(); 3].map(|()| rng.usize(1..=2)), before: size.map(|len| rng.usize(..len)) };
        let (shape, channels) = (random_shape(rng), rng.usize(1..=40));
        let plain = Plain::new(shape, channels, |_| rng.f32());
        let to = pool.output_shape(shape);
        for isa in Isa::available() {
            let mut memory = Memory::new(16 << 20);
            let mut arena = memory.arena();
            let first = if seed % 2 == 0 { 0 } else { rng.usize(..to.rows) };
            let rows = if seed % 2 == 0 { to.rows } else { rng.usize(1..=to.rows - first) };
            let mut output = arena.volume(to.with_rows(rows), channels);
            output.channel_mut(0).for_each(|value| *value = 9.0);
            let height = rng.usize(1..=shape.rows);
            for top in (0..shape.rows).step_by(height) {
                let part = shape.with_rows(height.min(shape.rows - top));
                let rows = |c| positions(extents(part)).map(|at| plain.at(c, at, [0, top, 0], [0; 3])).collect();
                let strip = Plain { shape: part, channels: (0..channels).map(rows).collect() }.volume(&mut arena);
                pool.apply(isa, (&strip.view(), top), (&mut output, first));
                arena.recycle(strip);
            }
            for channel in 0..channels {
                let largest = |[t, y, x]: [usize; 3]| {
                    let corner = std::array::from_fn(|axis| [t, first + y, x][axis] * pool.stride[axis]);
                    positions(size).map(|tap| plain.at(channel, corner, tap, pool.before)).fold(0.0, f32::max)
                };
                let expected = positions(extents(output.shape())).map(largest);
                assert!(output.channel_mut(channel).map(|value| *value).eq(expected), "{isa:?} {pool:?} {shape:?}");
            }
        }
    }
}

#[test]
fn resizing_matches_with_any_filters() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let (width, height, stride) = (rng.usize(24..=90), rng.usize(24..=60), 97);
        let plane: Vec<u8> = (0..(height - 1) * stride + width).map(|_| rng.u8(..)).collect();
        let [across, down] = [width, height].map(|extent| {
            let filter = |_| {
                let len = rng.usize(1..=22);
                (rng.usize(..=extent - len), (0..len).map(|_| rng.i16(-900..2900)).collect::<Vec<_>>())
            };
            (0..1 + seed % 29).map(filter).collect::<Vec<_>>()
        });
        let weigh = |(first, weights): &(usize, Vec<i16>), value: &dyn Fn(usize) -> i32| {
            (*first..).zip(weights).map(|(at, &weight)| value(at) * i32::from(weight)).sum::<i32>()
        };
        for isa in Isa::available() {
            let (mut resizer, mut output) = (Resizer::new(isa, width, &across, &down).unwrap(), Vec::new());
            resizer.resize(&plane, stride, &mut output);
            for [_, y, x] in positions([1, down.len(), across.len()]) {
                let row =
                    |row: usize| (weigh(&across[x], &|column| plane[row * stride + column].into()) >> 7).min(32767);
                assert_eq!(output[y * resizer.stride() + x], weigh(&down[y], &row), "{isa:?} seed {seed}");
            }
        }
    }
}

#[test]
fn dot_products_of_rows_match_a_plain_loop() {
    let mut rng = Rng::with_seed(0);
    for (isa, width) in Isa::available().into_iter().flat_map(|isa| [1, 31, 32, 64, 100, 512].map(|width| (isa, width)))
    {
        let rows = rng.usize(0..9);
        let halves: Vec<f16> = (0..rows * width).map(|_| f16::from_f32(rng.f32() - 0.5)).collect();
        let (bits, floats): (Vec<u16>, Vec<f32>) = halves.iter().map(|half| (half.to_bits(), half.to_f32())).unzip();
        let query: Vec<f32> = (0..width).map(|_| rng.f32() - 0.5).collect();
        for values in [Values::F16(&bits), Values::F32(&floats)] {
            let mut scores = vec![f32::NAN; rows];
            dot_rows(isa, values, &query, &mut scores);
            for (row, score) in floats.chunks(width).zip(scores) {
                let plain: f32 = row.iter().zip(&query).map(|(a, b)| a * b).sum();
                assert!((score - plain).abs() < 1e-5, "{} rows of {width}: {score}, not {plain}", isa.name());
            }
        }
    }
}

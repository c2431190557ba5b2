//! Runs a [`Network`] on our own kernels, one clip on one core.
//!
//! The description is compiled into [`Step`]s that save trips to memory: consecutive layers run
//! together on strips of rows, the 1x1x1 convolutions that open a join's branches run as one, and
//! gates only change a volume's gains, which the next convolution applies as it reads.

use rayon::prelude::*;
use reelpack_dataset::store::Recipe;
use reelpack_kernels::{Arena, Arithmetic, BLOCK, Conv, Filter, Isa, Memory, Pool, Scratch, Shape, View, Volume};

use crate::network::{self, Layer, Linear, Network};

/// Positions in a strip: enough to pay for reading the weights, few enough to stay in the cache.
const STRIP_POSITIONS: usize = 1500;
/// Bytes that a 2x2x2 block of pixels folds into.
const FOLDED: usize = 24;

/// A network with its weights prepared for one arithmetic. Threads share it.
pub struct Compiled {
    isa: Isa,
    stem: Chain,
    steps: Vec<Step>,
    head: Option<Linear>,
}

enum Step {
    Chain(Chain),
    Pool(Pool),
    /// `opening` is shared: each branch with a width starts from that many of its channels.
    Join {
        opening: Option<Chain>,
        branches: Vec<(Option<usize>, Vec<Step>)>,
    },
}

/// Layers of which only the first, and a pool at the end, look at neighbouring rows.
#[derive(Default)]
struct Chain {
    /// A pool that keeps the shape.
    smoothing: Option<Pool>,
    convs: Vec<Conv>,
    /// Gates on the last convolution's result, each with its first channel.
    gates: Vec<(usize, Linear)>,
    pool: Option<Pool>,
}

/// One thread's memory.
pub struct Workspace {
    recipe: Recipe,
    folded: Vec<u8>,
    volumes: Memory,
    scratch: Scratch,
}

impl Workspace {
    pub fn new(recipe: &Recipe) -> Self {
        let shape = folded_shape(recipe);
        let folded = vec![0; shape.frames * shape.rows * shape.columns * FOLDED + BLOCK];
        // Several times the need; only what is touched counts.
        let volumes = Memory::new(64 * folded.len() + (64 << 20));
        Self { recipe: *recipe, folded, volumes, scratch: Scratch::default() }
    }
}

fn folded_shape(recipe: &Recipe) -> Shape {
    Shape { frames: recipe.window / 2, rows: recipe.size / 2, columns: recipe.size / 2 }
}

impl Compiled {
    /// # Panics
    /// If the network does not begin with a convolution.
    pub fn new(network: &Network, recipe: &Recipe, isa: Isa, arithmetic: Arithmetic) -> Self {
        let compiler = Compiler { isa, arithmetic };
        let mut steps = compiler.steps(&network.layers, folded_shape(recipe));
        let Step::Chain(stem) = steps.remove(0) else { panic!("a network begins with a convolution") };
        Self { isa, stem, steps, head: network.head.clone() }
    }

    /// The row for one clip of the workspace's recipe.
    pub fn embed(&self, clip: &[u8], workspace: &mut Workspace) -> Vec<f32> {
        let Workspace { recipe, folded, volumes, scratch } = workspace;
        let mut runner = Runner { isa: self.isa, arena: volumes.arena(), scratch };
        let start = runner.chain(&self.stem, &fold(clip, recipe, folded));
        let pooled = runner.steps(&self.steps, start).means();
        match &self.head {
            Some(head) => head.apply(&pooled),
            None => pooled,
        }
    }
}

/// Lays a clip out as `[frame][row][column][24]`.
fn fold<'a>(clip: &[u8], recipe: &Recipe, folded: &'a mut [u8]) -> View<'a> {
    let (shape, row_len) = (folded_shape(recipe), recipe.size * 3);
    let strides = [shape.rows * shape.columns * FOLDED, shape.columns * FOLDED, FOLDED];
    for (frames, target) in clip.chunks_exact(2 * recipe.size * row_len).zip(folded.chunks_exact_mut(strides[0])) {
        for (y, target) in target.chunks_exact_mut(strides[1]).enumerate() {
            // Two rows of one frame, then the same two of the next.
            for (part, row) in [0, 1, recipe.size, recipe.size + 1].into_iter().enumerate() {
                let pairs = frames[(2 * y + row) * row_len..][..row_len].as_chunks::<6>().0;
                for (position, pair) in target.as_chunks_mut::<FOLDED>().0.iter_mut().zip(pairs) {
                    position[6 * part..][..6].copy_from_slice(pair);
                }
            }
        }
    }
    View::of_bytes(folded, shape, strides, FOLDED, 1.0 / 255.0)
}

#[derive(Clone, Copy)]
struct Compiler {
    isa: Isa,
    arithmetic: Arithmetic,
}

impl Compiler {
    fn steps(self, mut layers: &[Layer], mut shape: Shape) -> Vec<Step> {
        let mut runs = Vec::new();
        while !layers.is_empty() {
            let run = layers.split_off(..fusable(layers)).expect("within the list");
            runs.push((run, shape));
            if let Some(Layer::Pool(pool)) = run.last() {
                shape = pool.output_shape(shape);
            }
        }
        runs.into_par_iter().map(|(run, shape)| self.step(run, shape)).collect()
    }

    fn step(self, run: &[Layer], shape: Shape) -> Step {
        match run {
            [Layer::Pool(pool)] => Step::Pool(*pool),
            [Layer::Join(branches)] => self.join(branches, shape),
            _ => {
                let mut chain = Chain::default();
                for layer in run {
                    match layer {
                        Layer::Conv(conv) => {
                            chain.convs.push(self.conv(conv, shape));
                            chain.gates.extend(conv.gate.clone().map(|gate| (0, gate)));
                        }
                        Layer::Pool(pool) if chain.convs.is_empty() => chain.smoothing = Some(*pool),
                        Layer::Pool(pool) => chain.pool = Some(*pool),
                        Layer::Join(_) => unreachable!("a join is a run of its own"),
                    }
                }
                Step::Chain(chain)
            }
        }
    }

    fn conv(self, conv: &network::Conv, shape: Shape) -> Conv {
        let filter = Filter { weights: &conv.weights, bias: &conv.bias, inputs: conv.inputs, size: conv.size };
        Conv::new(self.isa, self.arithmetic, &filter, shape)
    }

    fn join(self, branches: &[Vec<Layer>], shape: Shape) -> Step {
        let (mut weights, mut bias, mut gates) = (Vec::new(), Vec::new(), Vec::new());
        let mut rests = Vec::new();
        for branch in branches {
            let [Layer::Conv(conv @ network::Conv { size: [1, 1, 1], .. }), rest @ ..] = &branch[..] else {
                rests.push((None, &branch[..]));
                continue;
            };
            gates.extend(conv.gate.clone().map(|gate| (bias.len(), gate)));
            // Each branch gets whole planes.
            bias.extend(&conv.bias);
            bias.resize(bias.len().next_multiple_of(BLOCK), 0.0);
            weights.extend(&conv.weights);
            weights.resize(bias.len() * conv.inputs, 0.0);
            rests.push((Some(conv.bias.len()), rest));
        }
        let opening = (!bias.is_empty()).then(|| {
            let merged = network::Conv { inputs: weights.len() / bias.len(), weights, bias, size: [1; 3], gate: None };
            Chain { convs: vec![self.conv(&merged, shape)], gates, ..Chain::default() }
        });
        Step::Join {
            opening,
            branches: rests.into_par_iter().map(|(width, rest)| (width, self.steps(rest, shape))).collect(),
        }
    }
}

/// How many of these layers, from the first, can run together strip by strip.
fn fusable(layers: &[Layer]) -> usize {
    let joins = |&(index, pair): &(usize, &[Layer])| match pair {
        [Layer::Pool(pool), Layer::Conv(next)] => index == 0 && pool.stride == [1; 3] && next.size[1] == 1,
        [Layer::Conv(_), Layer::Pool(_)] => true,
        // A gate needs the means of the whole volume.
        [Layer::Conv(first), Layer::Conv(next)] => first.gate.is_none() && next.size[1] == 1,
        _ => false,
    };
    1 + layers.windows(2).enumerate().take_while(joins).count()
}

struct Runner<'a> {
    isa: Isa,
    arena: Arena<'a>,
    scratch: &'a mut Scratch,
}

impl<'a> Runner<'a> {
    fn steps(&mut self, steps: &[Step], input: Volume<'a>) -> Volume<'a> {
        steps.iter().fold(input, |input, step| {
            let output = self.step(step, &input);
            self.arena.recycle(input);
            output
        })
    }

    fn step(&mut self, step: &Step, input: &Volume<'a>) -> Volume<'a> {
        match step {
            Step::Chain(chain) => self.chain(chain, &input.view()),
            Step::Pool(pool) => {
                let mut output = self.arena.volume(pool.output_shape(input.shape()), input.channels());
                pool.apply(self.isa, (&input.view(), 0), (&mut output, 0));
                output
            }
            Step::Join { opening, branches } => {
                let mut opened = opening.as_ref().map(|chain| self.chain(chain, &input.view()));
                let mut joined = self.arena.volume(input.shape(), 0);
                for (width, steps) in branches {
                    let (start, rest) = match width.zip(opened.as_mut()) {
                        Some((width, opened)) => (opened.take_front(width), &steps[..]),
                        None => (self.step(&steps[0], input), &steps[1..]),
                    };
                    joined.append(self.steps(rest, start));
                }
                joined
            }
        }
    }

    fn chain(&mut self, Chain { smoothing, convs, gates, pool }: &Chain, input: &View) -> Volume<'a> {
        let shape = input.shape();
        let mut sums: Vec<Vec<f32>> = convs.iter().map(|conv| vec![0.0; conv.channels()]).collect();
        let last = convs.len() - 1;
        let mut output = self.arena.volume(pool.map_or(shape, |pool| pool.output_shape(shape)), convs[last].channels());
        let strip_rows = STRIP_POSITIONS.div_ceil(shape.frames * shape.columns).next_multiple_of(convs[0].tile_rows());
        for top in (0..shape.rows).step_by(strip_rows) {
            let rows = strip_rows.min(shape.rows - top);
            let mut strip = smoothing.map(|pool| {
                let mut strip = self.arena.volume(shape.with_rows(rows), input.channels());
                pool.apply(self.isa, (input, 0), (&mut strip, top));
                strip
            });
            for (index, (conv, sums)) in convs.iter().zip(&mut sums).enumerate() {
                let view = strip.as_ref().map(Volume::view);
                let source = view.as_ref().map_or((input, top..top + rows), |view| (view, 0..rows));
                let is_result = index == last && pool.is_none();
                let mut next = (!is_result).then(|| self.arena.volume(shape.with_rows(rows), conv.channels()));
                conv.apply(source, next.as_mut().map_or((&mut output, top), |next| (next, 0)), sums, self.scratch);
                if let Some(used) = std::mem::replace(&mut strip, next) {
                    self.arena.recycle(used);
                }
            }
            if let Some((pool, strip)) = pool.zip(strip) {
                pool.apply(self.isa, (&strip.view(), top), (&mut output, 0));
                self.arena.recycle(strip);
            }
        }
        // Gates are positive, so they may come after the pool.
        let positions = (shape.frames * shape.rows * shape.columns) as f32;
        let means: Vec<f32> = sums[last].iter().map(|sum| sum / positions).collect();
        for (first, gate) in gates {
            for (gain, logit) in output.gains_mut()[*first..].iter_mut().zip(gate.apply(&means[*first..])) {
                // The floor keeps a shut gate from making subnormal floats, which are slow.
                *gain = 1.0 / (1.0 + (-logit.max(-40.0)).exp());
            }
        }
        output
    }
}

//! Runs a [`Network`] on our own kernels, one clip on one core.

use std::ops::Range;

use reelpack_dataset::store::Recipe;
use reelpack_kernels::{Arena, Arithmetic, BLOCK, Isa, Memory, Scratch, Shape, View, Volume};

use super::steps::{Chain, Compiler, Gate, Join, Step};
use crate::network::{Linear, Network};

/// Positions in a strip: enough to pay for reading the weights, few enough to stay in the cache.
const STRIP_POSITIONS: usize = 1500;
/// Bytes that a 2x2x2 block of pixels folds into.
const FOLDED: usize = 24;
/// This floor keeps a shut gate from making subnormal floats, which are slow.
const MIN_GATE_LOGIT: f32 = -40.0;

/// A network with its weights prepared for one arithmetic. Threads share it.
pub struct Compiled {
    isa: Isa,
    stem: Chain,
    steps: Vec<Step>,
    head: Option<Linear>,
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
    let shape = folded_shape(recipe);
    let row_bytes = recipe.size * 3;
    let frame_bytes = recipe.size * row_bytes;
    let folded_row = shape.columns * FOLDED;
    let folded_frame = shape.rows * folded_row;
    for (two_frames, target) in clip.chunks_exact(2 * frame_bytes).zip(folded.chunks_exact_mut(folded_frame)) {
        for (y, target) in target.chunks_exact_mut(folded_row).enumerate() {
            let (positions, _) = target.as_chunks_mut::<FOLDED>();
            // Two rows of one frame, then the same two of the next.
            for (part, row) in [0, 1, recipe.size, recipe.size + 1].into_iter().enumerate() {
                let (pixel_pairs, _) = two_frames[(2 * y + row) * row_bytes..][..row_bytes].as_chunks::<6>();
                for (position, pair) in positions.iter_mut().zip(pixel_pairs) {
                    position[6 * part..][..6].copy_from_slice(pair);
                }
            }
        }
    }
    View::of_bytes(folded, shape, [folded_frame, folded_row, FOLDED], FOLDED, 1.0 / 255.0)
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
            Step::Join(join) => self.join(join, input),
        }
    }

    fn join(&mut self, join: &Join, input: &Volume<'a>) -> Volume<'a> {
        let mut opened = join.opening.as_ref().map(|chain| self.chain(chain, &input.view()));
        let mut joined = self.arena.volume(input.shape(), 0);
        for branch in &join.branches {
            let output = match branch.share {
                Some(channels) => {
                    let start = opened.as_mut().expect("a share is of an opening").take_front(channels);
                    self.steps(&branch.steps, start)
                }
                None => {
                    // The first step only borrows its input, which other branches need too.
                    let start = self.step(&branch.steps[0], input);
                    self.steps(&branch.steps[1..], start)
                }
            };
            joined.append(output);
        }
        joined
    }

    fn chain(&mut self, chain: &Chain, input: &View) -> Volume<'a> {
        let shape = input.shape();
        let last = chain.convs.len() - 1;
        let output_shape = chain.pool.map_or(shape, |pool| pool.output_shape(shape));
        let mut output = self.arena.volume(output_shape, chain.convs[last].channels());
        // Of each convolution, each channel's sum over all positions.
        let mut sums: Vec<Vec<f32>> = chain.convs.iter().map(|conv| vec![0.0; conv.channels()]).collect();
        let strip_rows =
            STRIP_POSITIONS.div_ceil(shape.frames * shape.columns).next_multiple_of(chain.convs[0].tile_rows());
        for top in (0..shape.rows).step_by(strip_rows) {
            let rows = top..shape.rows.min(top + strip_rows);
            self.strip(chain, input, rows, &mut output, &mut sums);
        }
        // Gates are positive, so they may come after the pool.
        apply_gates(&chain.gates, &sums[last], shape, &mut output);
        output
    }

    /// Takes some `rows` of the input through the whole chain, into their place in `output`.
    fn strip(
        &mut self,
        chain: &Chain,
        input: &View,
        rows: Range<usize>,
        output: &mut Volume<'a>,
        sums: &mut [Vec<f32>],
    ) {
        let top = rows.start;
        let strip_shape = input.shape().with_rows(rows.len());
        // The latest layer's result, unless that is in `input` or in `output`.
        let mut strip = chain.smoothing.map(|pool| {
            let mut smoothed = self.arena.volume(strip_shape, input.channels());
            pool.apply(self.isa, (input, 0), (&mut smoothed, top));
            smoothed
        });
        for (index, (conv, sums)) in chain.convs.iter().zip(sums).enumerate() {
            let strip_view = strip.as_ref().map(Volume::view);
            let source = match &strip_view {
                Some(view) => (view, 0..rows.len()),
                None => (input, rows.clone()),
            };
            let ends_chain = index + 1 == chain.convs.len() && chain.pool.is_none();
            let mut next = (!ends_chain).then(|| self.arena.volume(strip_shape, conv.channels()));
            let target = match &mut next {
                Some(next) => (next, 0),
                None => (&mut *output, top),
            };
            conv.apply(source, target, sums, self.scratch);
            if let Some(used) = std::mem::replace(&mut strip, next) {
                self.arena.recycle(used);
            }
        }
        if let Some(pool) = chain.pool
            && let Some(strip) = strip
        {
            pool.apply(self.isa, (&strip.view(), top), (output, 0));
            self.arena.recycle(strip);
        }
    }
}

/// Sets the gains of `output`, whose channels had these `sums` over a volume of this `shape`.
fn apply_gates(gates: &[Gate], sums: &[f32], shape: Shape, output: &mut Volume) {
    let positions = (shape.frames * shape.rows * shape.columns) as f32;
    let means: Vec<f32> = sums.iter().map(|sum| sum / positions).collect();
    for gate in gates {
        let logits = gate.layer.apply(&means[gate.first_channel..]);
        for (gain, logit) in output.gains_mut()[gate.first_channel..].iter_mut().zip(logits) {
            *gain = 1.0 / (1.0 + (-logit.max(MIN_GATE_LOGIT)).exp());
        }
    }
}

//! Compiles a network's layers into [`Step`]s that save trips to memory.
//!
//! Consecutive layers run together on strips of rows, the 1x1x1 convolutions that open a join's branches run as
//! one, and gates only change a volume's gains, which the next convolution applies as it reads.

use rayon::prelude::*;
use reelpack_kernels::{Arithmetic, BLOCK, Conv, Filter, Isa, Pool, Shape};

use crate::checkpoint::Parameters;
use crate::network::{self, Layer, Linear, POINT};

pub enum Step {
    Chain(Chain),
    Pool(Pool),
    Join(Join),
}

/// Layers of which only the first, and a pool at the end, look at neighbouring rows.
#[derive(Default)]
pub struct Chain {
    /// A pool that keeps the shape.
    pub smoothing: Option<Pool>,
    pub convs: Vec<Conv>,
    /// On the last convolution's result.
    pub gates: Vec<Gate>,
    pub pool: Option<Pool>,
}

pub struct Gate {
    pub first_channel: usize,
    pub layer: Linear,
}

pub struct Join {
    /// The first convolutions of several branches, as one.
    pub opening: Option<Chain>,
    pub branches: Vec<Branch>,
}

pub struct Branch {
    /// How many of the opening's channels it starts from; `None` if it starts from the join's input.
    pub share: Option<usize>,
    pub steps: Vec<Step>,
}

/// Layers that become one step, and the shape of their input.
struct Run<'a> {
    layers: &'a [Layer],
    shape: Shape,
}

#[derive(Clone, Copy)]
pub struct Compiler {
    pub isa: Isa,
    pub arithmetic: Arithmetic,
}

impl Compiler {
    pub fn steps(self, layers: &[Layer], shape: Shape) -> Vec<Step> {
        runs(layers, shape).into_par_iter().map(|run| self.step(run)).collect()
    }

    fn step(self, Run { layers, shape }: Run) -> Step {
        match layers {
            [Layer::Pool(pool)] => Step::Pool(*pool),
            [Layer::Join(branches)] => Step::Join(self.join(branches, shape)),
            _ => Step::Chain(self.chain(layers, shape)),
        }
    }

    fn chain(self, layers: &[Layer], shape: Shape) -> Chain {
        let mut chain = Chain::default();
        for layer in layers {
            match layer {
                Layer::Conv(conv) => {
                    chain.convs.push(self.conv(conv, shape));
                    chain.gates.extend(conv.gate.clone().map(|layer| Gate { first_channel: 0, layer }));
                }
                Layer::Pool(pool) if chain.convs.is_empty() => chain.smoothing = Some(*pool),
                Layer::Pool(pool) => chain.pool = Some(*pool),
                Layer::Join(_) => unreachable!("a join is a run of its own"),
            }
        }
        chain
    }

    fn conv(self, conv: &network::Conv, shape: Shape) -> Conv {
        let Parameters { weights, bias } = &conv.parameters;
        Conv::new(self.isa, self.arithmetic, &Filter { weights, bias, inputs: conv.inputs, size: conv.size }, shape)
    }

    fn join(self, branches: &[Vec<Layer>], shape: Shape) -> Join {
        let openers: Vec<&network::Conv> = branches.iter().filter_map(|layers| opener(layers)).collect();
        let branch = |layers: &Vec<Layer>| match opener(layers) {
            Some(conv) => Branch { share: Some(conv.outputs()), steps: self.steps(&layers[1..], shape) },
            None => Branch { share: None, steps: self.steps(layers, shape) },
        };
        Join { opening: self.opening(&openers, shape), branches: branches.par_iter().map(branch).collect() }
    }

    /// Puts the outputs of these convolutions side by side.
    fn opening(self, openers: &[&network::Conv], shape: Shape) -> Option<Chain> {
        let inputs = openers.first()?.inputs;
        let mut merged = Parameters::default();
        let mut gates = Vec::new();
        for conv in openers {
            let first_channel = merged.bias.len();
            gates.extend(conv.gate.clone().map(|layer| Gate { first_channel, layer }));
            // Each branch gets whole planes.
            let channels = (first_channel + conv.outputs()).next_multiple_of(BLOCK);
            merged.bias.extend(&conv.parameters.bias);
            merged.bias.resize(channels, 0.0);
            merged.weights.extend(&conv.parameters.weights);
            merged.weights.resize(channels * inputs, 0.0);
        }
        let conv = network::Conv { parameters: merged, inputs, size: POINT, gate: None };
        Some(Chain { convs: vec![self.conv(&conv, shape)], gates, ..Chain::default() })
    }
}

/// The 1x1x1 convolution that a branch begins with, if it does.
fn opener(branch: &[Layer]) -> Option<&network::Conv> {
    match branch.first()? {
        Layer::Conv(conv) if conv.size == POINT => Some(conv),
        _ => None,
    }
}

fn runs(mut layers: &[Layer], mut shape: Shape) -> Vec<Run<'_>> {
    let mut runs = Vec::new();
    while !layers.is_empty() {
        let (run, rest) = layers.split_at(fusable(layers));
        runs.push(Run { layers: run, shape });
        if let Some(Layer::Pool(pool)) = run.last() {
            shape = pool.output_shape(shape);
        }
        layers = rest;
    }
    runs
}

/// How many of these layers, from the first, can run together strip by strip.
fn fusable(layers: &[Layer]) -> usize {
    let joins_next = |index: usize| match &layers[index..] {
        [Layer::Pool(pool), Layer::Conv(next), ..] => index == 0 && pool.stride == [1; 3] && next.reads_one_row(),
        [Layer::Conv(_), Layer::Pool(_), ..] => true,
        // A gate needs the means of the whole volume.
        [Layer::Conv(conv), Layer::Conv(next), ..] => conv.gate.is_none() && next.reads_one_row(),
        _ => false,
    };
    1 + (0..layers.len()).take_while(|&index| joins_next(index)).count()
}

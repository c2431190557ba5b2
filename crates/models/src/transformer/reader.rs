//! Reads the layers of one tower from a checkpoint, for one executor.

use reelpack_runtime::Result;

use super::config::{Config, Tower};
use super::family::Names;
use super::layer::{FeedForward, Layer, Messenger, SelfAttention};
use super::{Activation, Before, Family, Norm, Ops};
use crate::checkpoint::{Checkpoint, Parameters};

pub struct Reader<'a, O> {
    pub ops: &'a O,
    pub checkpoint: &'a Checkpoint,
    pub config: Config,
    /// Of its tokens.
    pub width: usize,
    /// What the names of its tensors start with. Those that the methods take follow it.
    prefix: &'a str,
    names: Names,
}

impl<'a, O: Ops> Reader<'a, O> {
    pub fn new(
        ops: &'a O,
        checkpoint: &'a Checkpoint,
        family: &Family,
        tower: Tower,
        prefix: &'a str,
        width: usize,
    ) -> Result<Self> {
        let config = Config::read(checkpoint.path(), family, tower, width)?;
        Ok(Self::with_names(ops, checkpoint, config, family.names, prefix, width))
    }

    pub(super) fn with_names(
        ops: &'a O,
        checkpoint: &'a Checkpoint,
        config: Config,
        names: Names,
        prefix: &'a str,
        width: usize,
    ) -> Self {
        Self { ops, checkpoint, config, width, prefix, names }
    }

    pub fn name(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    pub fn has(&self, name: &str) -> bool {
        self.checkpoint.has(&self.name(name))
    }

    pub fn floats(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        self.checkpoint.floats(&self.name(name), shape)
    }

    pub fn norm(&self, name: &str) -> Result<Norm> {
        let part = |part| self.floats(&format!("{name}.{part}"), &[self.width]);
        Ok(Norm { scale: part("weight")?, shift: part("bias")?, epsilon: self.config.epsilon })
    }

    pub fn parameters(&self, name: &str, inputs: usize) -> Result<Parameters> {
        self.checkpoint.linear(&self.name(name), inputs)
    }

    /// Those of a layer that gives tokens of the tower's width.
    pub fn parameters_into_tokens(&self, name: &str, inputs: usize) -> Result<Parameters> {
        self.checkpoint.must_have_shape(&self.name(&format!("{name}.weight")), &[self.width, inputs])?;
        self.parameters(name, inputs)
    }

    pub fn layer_count(&self) -> usize {
        self.checkpoint.count(|number| self.name(&format!("{}.{number}", self.names.layers)))
    }

    /// As many layers as the weights have.
    pub fn layers(&self) -> Result<Vec<Layer<O>>> {
        let layers = self.ops.load_each(self.layer_count(), |number| self.layer(number))?;
        self.checkpoint.must_be_used_up(&self.name("encoder."))?;
        Ok(layers)
    }

    pub fn layer(&self, number: usize) -> Result<Layer<O>> {
        let names = self.names;
        let layer = format!("{}.{number}", names.layers);
        let part = |name: &str| format!("{layer}.{name}");
        let mut output = self.parameters_into_tokens(&part(names.attention_output), self.width)?;
        self.fold_in_layer_scale(&mut output, &part("layer_scale1"))?;
        Ok(Layer {
            attention: self.attention(&part(names.attention_norm), names.projections.map(part), &output)?,
            feed_forward: self.feed_forward(&layer, &part(names.feed_forward_norm))?,
            messenger: self.has(&part("message_fc.weight")).then(|| self.messenger(&layer)).transpose()?,
        })
    }

    fn attention(&self, norm: &str, projections: [String; 3], output: &Parameters) -> Result<SelfAttention<O>> {
        Ok(self.attention_of(self.norm(norm)?, &self.side_by_side(projections.into_iter())?, output))
    }

    /// One layer that does the work of several, each from a token to a token.
    pub fn side_by_side(&self, names: impl ExactSizeIterator<Item = String>) -> Result<Parameters> {
        let weights = Vec::with_capacity(names.len() * self.width * self.width);
        let mut all = Parameters { weights, bias: Vec::new() };
        for name in names {
            let projection = self.parameters_into_tokens(&name, self.width)?;
            all.weights.extend(projection.weights);
            all.bias.extend(projection.bias);
        }
        Ok(all)
    }

    pub fn attention_of(&self, norm: Norm, projections: &Parameters, output: &Parameters) -> SelfAttention<O> {
        SelfAttention {
            project: self.ops.linear(&Before::Norm(norm), projections),
            output: self.ops.linear(&Before::Nothing, output),
            heads: self.config.heads,
        }
    }

    pub fn feed_forward(&self, layer: &str, norm: &str) -> Result<FeedForward<O>> {
        let part = |name: &str| format!("{layer}.{name}");
        // The largest DINOv2 has SwiGLU.
        let is_gated = self.has(&part("mlp.weights_in.weight"));
        let [widen, narrow] =
            if is_gated { ["mlp.weights_in", "mlp.weights_out"] } else { [self.names.widen, self.names.narrow] };
        let mut widen = self.parameters(&part(widen), self.width)?;
        let mut narrow = self.parameters_into_tokens(&part(narrow), widen.bias.len() / if is_gated { 2 } else { 1 })?;
        self.fold_in_layer_scale(&mut narrow, &part("layer_scale2"))?;
        let Config { activation, steepness, .. } = self.config;
        if steepness != 1.0 && !is_gated {
            widen.scale_outputs(steepness);
            narrow.scale_inputs(steepness.recip());
        }
        let between = if is_gated { Before::Gate(Activation::Silu) } else { Before::Activation(activation) };
        Ok(FeedForward {
            widen: self.ops.linear(&Before::Norm(self.norm(norm)?), &widen),
            narrow: self.ops.linear(&between, &narrow),
        })
    }

    /// DINOv2 multiplies each channel of a layer's result by a factor of its own.
    fn fold_in_layer_scale(&self, parameters: &mut Parameters, name: &str) -> Result<()> {
        let name = format!("{name}.lambda1");
        if self.has(&name) {
            let inputs = parameters.weights.len() / self.width;
            let outputs = parameters.weights.chunks_mut(inputs).zip(&mut parameters.bias);
            for ((weights, bias), factor) in outputs.zip(self.floats(&name, &[self.width])?) {
                weights.iter_mut().for_each(|weight| *weight *= factor);
                *bias *= factor;
            }
        }
        Ok(())
    }

    fn messenger(&self, layer: &str) -> Result<Messenger<O>> {
        let part = |name: &str| format!("{layer}.message_{name}");
        let square = |name| self.parameters_into_tokens(&part(name), self.width);
        let projections = ["attn.q_proj", "attn.k_proj", "attn.v_proj"].map(part);
        Ok(Messenger {
            summary: self.ops.linear(&Before::Nothing, &square("fc")?),
            attention: self.attention(&part("ln"), projections, &square("attn.out_proj")?)?,
        })
    }
}

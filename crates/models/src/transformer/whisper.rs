//! Whisper: an encoder of 30 seconds of sound, and a decoder that writes their text a token at a time.

use reelpack_runtime::{Error, Result};

use super::config::Config;
use super::family::Names;
use super::layer::{Layer, Pass};
use super::reader::Reader;
use super::{Activation, Before, Decoding, Sight};
use crate::checkpoint::{Checkpoint, Parameters, Table};
use crate::speech::{Batch, POSITIONS, Sizes, SpeechConfig, SpeechNetwork, Step};

const NAMES: Names = Names {
    patches: "conv1",
    layers: "layers",
    attention_norm: "self_attn_layer_norm",
    projections: ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    attention_output: "self_attn.out_proj",
    feed_forward_norm: "final_layer_norm",
    widen: "fc1",
    narrow: "fc2",
};
const TOKENS: &str = "embed_tokens.weight";
const PLACES: &str = "embed_positions.weight";
/// Of both convolutions.
const TAPS: usize = 3;

pub struct Whisper<O: Decoding> {
    ops: O,
    sizes: Sizes,
    encoder: Encoder<O>,
    decoder: Decoder<O>,
}

struct Encoder<O: Decoding> {
    convolutions: [O::Linear; 2],
    positions: O::Tokens,
    layers: Vec<Layer<O>>,
    norm: O::Norm,
}

struct Decoder<O: Decoding> {
    words: Table,
    positions: Vec<f32>,
    layers: Vec<DecoderLayer<O>>,
    /// Gives a score to each token of the vocabulary.
    scores: O::Linear,
}

struct DecoderLayer<O: Decoding> {
    own: Layer<O>,
    /// These three attend to the sound.
    query: O::Linear,
    pairs: O::Linear,
    output: O::Linear,
    /// The heads whose attention follows the speech.
    watched: Vec<usize>,
}

impl<O: Decoding> Whisper<O> {
    pub fn load(ops: O, checkpoint: &Checkpoint, config: &SpeechConfig) -> Result<Self> {
        // A checkpoint of the bare network has no prefix.
        let whole = if checkpoint.has(&format!("decoder.{TOKENS}")) { "" } else { "model." };
        let [encoder, decoder] = ["encoder.", "decoder."].map(|tower| format!("{whole}{tower}"));
        let words = checkpoint.table(&format!("{decoder}{TOKENS}"))?;
        let width = words.width();
        let reader = |prefix, heads: usize| match heads > 0 && width.is_multiple_of(heads) {
            true => Ok(Reader::with_names(&ops, checkpoint, Config::plain(heads), NAMES, prefix, width)),
            false => Err(Error::invalid(
                checkpoint.path(),
                format!("{heads} heads do not fit tokens of {width}; give the weights' own config"),
            )),
        };
        let encoder = reader(&encoder, config.encoder_attention_heads)?;
        let decoder = reader(&decoder, config.decoder_attention_heads)?;
        let sizes = Sizes {
            bands: checkpoint.len_of(&encoder.name(&format!("{}.weight", NAMES.patches)), 1)?,
            vocabulary: checkpoint.len_of(&decoder.name(TOKENS), 0)?,
            longest: checkpoint.len_of(&decoder.name(PLACES), 0)?,
            bytes_per_window: decoder.layer_count() * POSITIONS * 2 * width * size_of::<u16>(),
        };
        let decoder = Decoder::load(&decoder, words, sizes, config)?;
        let encoder = Encoder::load(&encoder, sizes.bands)?;
        Ok(Self { ops, sizes, encoder, decoder })
    }

    fn encoded(&self, spectrogram: &[f32]) -> O::Tokens {
        let Self { ops, encoder, .. } = self;
        let mut tokens = ops.constant(spectrogram, self.sizes.bands);
        for (convolution, stride) in encoder.convolutions.iter().zip([1, 2]) {
            tokens = ops.apply(convolution, &ops.with_neighbours(&tokens, stride));
            ops.activate(Activation::Gelu, &mut tokens);
        }
        ops.add(&mut tokens, &encoder.positions);
        tokens = encoder.layers.iter().fold(tokens, |tokens, layer| layer.apply(ops, tokens, Pass::plain(Sight::All)));
        ops.normalize(&encoder.norm, &mut tokens);
        tokens
    }
}

impl<O: Decoding> Encoder<O> {
    fn load(reader: &Reader<O>, bands: usize) -> Result<Self> {
        let Reader { ops, width, .. } = *reader;
        Ok(Self {
            convolutions: [convolution(reader, NAMES.patches, bands)?, convolution(reader, "conv2", width)?],
            positions: ops.constant(&reader.floats(PLACES, &[POSITIONS, width])?, width),
            layers: reader.layers()?,
            norm: ops.norm(reader.norm("layer_norm")?),
        })
    }
}

/// As a linear layer over a token and its neighbours.
fn convolution<O: Decoding>(reader: &Reader<O>, name: &str, inputs: usize) -> Result<O::Linear> {
    let by_input = reader.floats(&format!("{name}.weight"), &[reader.width, inputs, TAPS])?;
    let mut weights = Vec::with_capacity(by_input.len());
    for filter in by_input.chunks(inputs * TAPS) {
        (0..TAPS).for_each(|tap| weights.extend(filter[tap..].iter().step_by(TAPS)));
    }
    let bias = reader.checkpoint.bias(&reader.name(name), reader.width)?;
    Ok(reader.ops.linear(&Before::Nothing, &Parameters { weights, bias }))
}

impl<O: Decoding> Decoder<O> {
    fn load(reader: &Reader<O>, words: Table, sizes: Sizes, config: &SpeechConfig) -> Result<Self> {
        enum Part<O: Decoding> {
            Scores(O::Linear),
            Layer(DecoderLayer<O>),
        }
        let count = reader.layer_count();
        let watched = config.watched_heads(count);
        // The scores take as long as several layers, so they start first.
        let parts = reader.ops.load_each(count + 1, |part| match part.checked_sub(1) {
            None => Self::scores(reader, sizes).map(Part::Scores),
            Some(number) => DecoderLayer::load(reader, number, watched[number].clone()).map(Part::Layer),
        })?;
        let mut scores = None;
        let mut layers = Vec::new();
        for part in parts {
            match part {
                Part::Scores(linear) => scores = Some(linear),
                Part::Layer(layer) => layers.push(layer),
            }
        }
        reader.checkpoint.must_be_used_up(&reader.name(NAMES.layers))?;
        let positions = reader.floats(PLACES, &[sizes.longest, reader.width])?;
        Ok(Self { words, positions, layers, scores: scores.expect("they are the first part") })
    }

    fn scores(reader: &Reader<O>, sizes: Sizes) -> Result<O::Linear> {
        // Few checkpoints have weights of their own for this.
        let name =
            if reader.checkpoint.has("proj_out.weight") { "proj_out.weight".into() } else { reader.name(TOKENS) };
        let weights = reader.checkpoint.floats(&name, &[sizes.vocabulary, reader.width])?;
        let parameters = Parameters { weights, bias: vec![0.0; sizes.vocabulary] };
        Ok(reader.ops.linear(&Before::Norm(reader.norm("layer_norm")?), &parameters))
    }
}

impl<O: Decoding> DecoderLayer<O> {
    fn load(reader: &Reader<O>, number: usize, watched: Vec<usize>) -> Result<Self> {
        let part = |name: &str| format!("{}.{number}.encoder_attn{name}", NAMES.layers);
        let linear = |before: &Before, names: &[&str]| -> Result<O::Linear> {
            Ok(reader.ops.linear(before, &reader.side_by_side(names.iter().map(|name| part(name)))?))
        };
        Ok(Self {
            own: reader.layer(number)?,
            query: linear(&Before::Norm(reader.norm(&part("_layer_norm"))?), &[".q_proj"])?,
            pairs: linear(&Before::Nothing, &[".k_proj", ".v_proj"])?,
            output: linear(&Before::Nothing, &[".out_proj"])?,
            watched,
        })
    }

    /// Returns how the watched heads weigh the sound.
    fn apply(&self, ops: &O, tokens: &mut O::Tokens, caches: &mut Caches<O>) -> Option<O::Tokens> {
        let attention = &self.own.attention;
        let gathered = ops.attend_back(&mut caches.text, attention.heads, &ops.apply(&attention.project, tokens));
        ops.add_to(&attention.output, &gathered, tokens);
        let attended = ops.attend_across(&caches.sound, &ops.apply(&self.query, tokens), &self.watched);
        ops.add_to(&self.output, &attended.gathered, tokens);
        self.own.feed_forward.apply(ops, tokens);
        attended.weights
    }
}

impl<O: Decoding + Send> SpeechNetwork for Whisper<O> {
    fn sizes(&self) -> Sizes {
        self.sizes
    }

    fn encode(&self, spectrogram: &[f32]) -> Vec<f32> {
        self.ops.fetch(&self.encoded(spectrogram))
    }

    fn batch(&self) -> Box<dyn Batch + '_> {
        let empty = |_| Caches { text: O::Cache::default(), sound: O::Cache::default() };
        Box::new(Windows { whisper: self, caches: self.decoder.layers.iter().map(empty).collect(), position: 0 })
    }
}

/// Of one layer.
struct Caches<O: Decoding> {
    text: O::Cache,
    sound: O::Cache,
}

struct Windows<'a, O: Decoding> {
    whisper: &'a Whisper<O>,
    caches: Vec<Caches<O>>,
    /// Of the next token.
    position: usize,
}

impl<O: Decoding> Batch for Windows<'_, O> {
    fn add(&mut self, spectrogram: &[f32]) {
        assert_eq!(self.position, 0, "windows join before the first step");
        let Whisper { ops, decoder, .. } = self.whisper;
        let encoded = self.whisper.encoded(spectrogram);
        for (layer, caches) in decoder.layers.iter().zip(&mut self.caches) {
            ops.add_sequence(&mut caches.sound, layer.own.attention.heads, &ops.apply(&layer.pairs, &encoded));
        }
    }

    fn step(&mut self, ids: &[u32]) -> Result<Vec<Step>> {
        let Whisper { ops, decoder, sizes, .. } = self.whisper;
        let width = decoder.words.width();
        let position = &decoder.positions[self.position * width..][..width];
        self.position += 1;
        let mut values = Vec::with_capacity(ids.len() * width);
        for &id in ids {
            values.extend(decoder.words.row(id as usize)?.iter().zip(position).map(|(word, place)| word + place));
        }
        let mut tokens = ops.regroup(ops.constant(&values, width), 1);
        let layers = decoder.layers.iter().zip(&mut self.caches);
        let weights: Vec<O::Tokens> =
            layers.filter_map(|(layer, caches)| layer.apply(ops, &mut tokens, caches)).collect();

        let scores = ops.fetch(&ops.apply(&decoder.scores, &tokens));
        let step = |scores: &[f32]| Step { scores: scores.to_vec(), attention: Vec::new() };
        let mut steps: Vec<Step> = scores.chunks(sizes.vocabulary).map(step).collect();
        for of_layer in weights.iter().map(|weights| ops.fetch(weights)) {
            for (step, own) in steps.iter_mut().zip(of_layer.chunks(of_layer.len() / ids.len())) {
                step.attention.extend_from_slice(own);
            }
        }
        Ok(steps)
    }

    fn branch(&mut self, places: &[usize]) {
        for Caches { text, sound } in &mut self.caches {
            self.whisper.ops.copy_sequences(text, places);
            self.whisper.ops.share_sequences(sound, places);
        }
    }
}

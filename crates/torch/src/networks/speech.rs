//! Whisper on libtorch.

use std::path::Path;

use reelpack_kernels::Isa;
use reelpack_models::speech::{Batch, LoadedSpeech, Sizes, SpeechConfig, SpeechNetwork, SpeechSetup};
use reelpack_models::transformer::{Activation, Attended, Decoding, Whisper};
use reelpack_models::{Backend, Checkpoint, Engine, LIBTORCH_VERSION, Precision, native};
use reelpack_runtime::Result;
use tch::{Device, Kind, Tensor};

use super::transformer::activate;
use crate::ffi::Constant;
use crate::lane::{guarded, prepare_thread};
use crate::layers::{Arithmetic, Target};
use crate::{LANES_PER_CARD, devices};

/// Loads the model onto every card that the setup allows, or else onto the CPU.
pub fn load_speech(setup: &SpeechSetup) -> Result<LoadedSpeech> {
    let cards = devices::cards(setup.device)?;
    let on_gpu = !cards.usable.is_empty();
    if !on_gpu && setup.backend == Backend::Auto && native::isa()? != Isa::PORTABLE {
        let mut loaded = native::load_speech(setup)?;
        loaded.engine.notes.extend(cards.notes);
        return Ok(loaded);
    }
    tch::set_num_threads(1);
    let devices = if on_gpu { cards.usable } else { vec![Device::Cpu] };
    // Whisper was trained in fp16.
    let arithmetic = if on_gpu && setup.precision == Precision::Auto { Arithmetic::F16 } else { Arithmetic::F32 };
    let weights = Path::new(&setup.weights);
    let checkpoint = Checkpoint::open(weights)?;
    let config = SpeechConfig::beside(weights)?;
    let mut networks: Vec<Box<dyn SpeechNetwork>> = Vec::new();
    for &device in &devices {
        let whisper = guarded(|| Whisper::load(Target { device, arithmetic }, &checkpoint, &config))??;
        super::wait_for_uploads(device);
        networks.push(Box::new(OnDevice { whisper, device }));
    }
    let names: Vec<String> = devices.iter().copied().map(devices::name).collect();
    let engine = Engine {
        description: format!("libtorch {} {arithmetic}", names.join("+")),
        is_exact: arithmetic == Arithmetic::F32,
        on_gpu,
        lanes: if on_gpu { LANES_PER_CARD * devices.len() } else { setup.threads },
        libraries: [("libtorch".into(), LIBTORCH_VERSION.into())].into(),
        notes: cards.notes,
    };
    Ok(LoadedSpeech { engine, networks })
}

struct OnDevice {
    whisper: Whisper<Target>,
    device: Device,
}

impl SpeechNetwork for OnDevice {
    fn sizes(&self) -> Sizes {
        self.whisper.sizes()
    }

    fn encode(&self, spectrogram: &[f32]) -> Vec<f32> {
        self.whisper.encode(spectrogram)
    }

    fn batch(&self) -> Box<dyn Batch + '_> {
        self.whisper.batch()
    }

    fn on_this_thread(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        guarded(|| {
            prepare_thread(self.device);
            work()
        })?
    }
}

#[derive(Default)]
pub struct Cache {
    /// `[role][sequence][head][token][channel]`, where the roles are key and value.
    held: Option<Tensor>,
    sharing: Option<Sharing>,
}

/// Where several sequences read one that is held, their queries are asked of it together.
struct Sharing {
    /// For each sequence, the one that is held.
    owners: Vec<usize>,
    /// Queries that each held one is asked, and each sequence's place among all of those.
    seats: i64,
    places: Tensor,
}

const SEQUENCES: i64 = 1;
const TOKENS: i64 = 3;

impl Cache {
    /// `pairs` is `[sequence][token][channel]`, with a key and a value side by side.
    fn extend(&mut self, pairs: &Tensor, heads: usize, axis: i64) {
        let new = pairs.unflatten(-1, [2, heads as i64, -1]).permute([2, 0, 3, 1, 4]).contiguous();
        self.held = Some(match self.held.take() {
            Some(held) => Tensor::cat(&[held, new], axis),
            None => new,
        });
    }

    fn attend(&self, queries: &Tensor, watched: &[usize]) -> Attended<Constant> {
        let held = self.held.as_ref().expect("the cache has a sequence");
        let [_, sequences, heads, _, width] = held.size()[..] else { unreachable!("it has five axes") };
        let mut queries = queries / (width as f64).sqrt();
        if let Some(Sharing { seats, places, .. }) = &self.sharing {
            let seated = Tensor::zeros([sequences * seats, 1, heads * width], (queries.kind(), queries.device()));
            queries = seated.index_copy(0, places, &queries);
        }
        // From `[held sequence][head][seat][value]` to `[sequence][head][value]`.
        let by_sequence = |seated: &Tensor| {
            let all = seated.transpose(1, 2).flatten(0, 1);
            self.sharing.as_ref().map(|sharing| all.index_select(0, &sharing.places)).unwrap_or(all)
        };
        let queries = queries.reshape([sequences, -1, heads, width]).transpose(1, 2);
        let weights = queries.matmul(&held.get(0).transpose(-1, -2)).softmax(-1, Kind::Float);
        let gathered = by_sequence(&weights.to_kind(held.kind()).matmul(&held.get(1)));
        // An index would have to be uploaded, which waits for the card.
        let of_heads: Vec<Tensor> = watched.iter().map(|&head| weights.narrow(1, head as i64, 1)).collect();
        let weights = (!of_heads.is_empty()).then(|| Constant(by_sequence(&Tensor::cat(&of_heads, 1))));
        Attended { gathered: Constant(gathered.reshape([-1, 1, heads * width])), weights }
    }
}

fn index(places: impl Iterator<Item = usize>, device: Device) -> Tensor {
    Tensor::from_slice(&places.map(|place| place as i64).collect::<Vec<_>>()).to_device(device)
}

impl Decoding for Target {
    type Cache = Cache;

    fn with_neighbours(&self, tokens: &Constant, stride: usize) -> Constant {
        let padded = tokens.constant_pad_nd([0, 0, 1, 1]);
        Constant(padded.unfold(1, 3, stride as i64).transpose(2, 3).flatten(2, -1).contiguous())
    }

    fn activate(&self, activation: Activation, tokens: &mut Constant) {
        tokens.0 = activate(activation, tokens);
    }

    fn fetch(&self, tokens: &Constant) -> Vec<f32> {
        Vec::try_from(tokens.flatten(0, -1).to_kind(Kind::Float).to_device(Device::Cpu)).expect("floats")
    }

    fn add_sequence(&self, cache: &mut Cache, heads: usize, pairs: &Constant) {
        cache.extend(pairs, heads, SEQUENCES);
    }

    fn copy_sequences(&self, cache: &mut Cache, places: &[usize]) {
        let places = index(places.iter().copied(), self.device);
        cache.held = cache.held.take().map(|held| held.index_select(SEQUENCES, &places));
    }

    fn share_sequences(&self, cache: &mut Cache, places: &[usize]) {
        let owner = |&place: &usize| cache.sharing.as_ref().map_or(place, |sharing| sharing.owners[place]);
        let owners: Vec<usize> = places.iter().map(owner).collect();
        let groups = owners.chunk_by(|a, b| a == b);
        let seats = groups.clone().map(<[_]>::len).max().unwrap_or(0);
        let places = index(groups.flat_map(|group| (group[0] * seats..).take(group.len())), self.device);
        cache.sharing = Some(Sharing { owners, seats: seats as i64, places });
    }

    fn attend_back(&self, cache: &mut Cache, heads: usize, projected: &Constant) -> Constant {
        let width = projected.size()[2] / 3;
        cache.extend(&projected.narrow(2, width, 2 * width), heads, TOKENS);
        cache.attend(&projected.narrow(2, 0, width), &[]).gathered
    }

    fn attend_across(&self, cache: &Cache, queries: &Constant, watched: &[usize]) -> Attended<Constant> {
        cache.attend(queries, watched)
    }
}

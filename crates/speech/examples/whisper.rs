//! Shows what Whisper's first two stages make of some sound, for the tests to compare with `transformers`.
//!
//! whisper CHECKPOINT auto|exact < SOUND > VALUES
//!
//! It reads up to 30 s of floats at 16 kHz, and writes as floats the spectrogram and then the encoder's output.

use std::io::{self, Read, Write};

use reelpack_models::speech::SpeechSetup;
use reelpack_models::{Backend, Device, Precision, native};
use reelpack_speech::Spectrogram;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, weights, precision] = &std::env::args_os().collect::<Vec<_>>()[..] else {
        return Err("usage: whisper CHECKPOINT auto|exact < SOUND > VALUES".into());
    };
    let precision = if precision == "exact" { Precision::Exact } else { Precision::Auto };
    let setup =
        SpeechSetup { weights: weights.clone(), device: Device::Cpu, backend: Backend::Native, precision, threads: 1 };
    let network = native::load_speech(&setup)?.networks.remove(0);

    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let samples: Vec<f32> = bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    let spectrogram = Spectrogram::new(network.sizes().bands).of(&samples);
    let encoded = network.encode(&spectrogram);
    let values: Vec<u8> = spectrogram.iter().chain(&encoded).flat_map(|value| value.to_le_bytes()).collect();
    Ok(io::stdout().write_all(&values)?)
}

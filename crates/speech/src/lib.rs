//! From sound to timed words and cues, through Whisper. It knows neither FFmpeg nor how the network is run.
//!
//! A [`Listener`] drops the stretches that have no voice, and packs the rest into [`Window`]s that end in pauses.
//! A [`Recognizer`] decodes windows of any videos together, and times each word. A video's [`Draft`] gathers what
//! was heard, names the windows that need another try, and becomes its [`Transcript`].

mod align;
mod beam;
mod cues;
mod draft;
mod listener;
mod recognizer;
mod review;
mod search;
mod spectrogram;
mod transcript;
mod vocabulary;
mod voice;
mod window;
mod words;

pub use draft::Draft;
pub use listener::Listener;
pub use recognizer::{Hearing, Recognizer};
pub use review::Heard;
pub use spectrogram::Spectrogram;
pub use transcript::{Segment, Transcript, Word};
pub use vocabulary::Vocabulary;
pub use window::Window;

/// Samples of sound in a second.
pub const SAMPLE_RATE: usize = 16_000;

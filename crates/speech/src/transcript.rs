//! What is said in one video, in the layout of Whisper's JSON. Times are seconds.

use serde::{Deserialize, Serialize};

use crate::review::mean;
use crate::words::Spoken;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Transcript {
    pub text: String,
    pub segments: Vec<Segment>,
    /// The code of the one that is spoken most; `None` if nothing is said.
    pub language: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Segment {
    pub id: usize,
    pub start: f64,
    pub end: f64,
    pub text: String,
    pub tokens: Vec<u32>,
    pub avg_logprob: f64,
    pub no_speech_prob: f64,
    pub words: Vec<Word>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Word {
    /// With any space before it, and its punctuation.
    pub word: String,
    pub start: f64,
    pub end: f64,
    pub probability: f64,
}

impl Segment {
    /// There must be a word.
    pub(crate) fn new(id: usize, spoken: &[Spoken]) -> Self {
        let words: Vec<Word> = spoken.iter().map(Word::new).collect();
        Self {
            id,
            start: words[0].start,
            end: words[words.len() - 1].end,
            text: words.iter().map(|word| &*word.word).collect(),
            tokens: spoken.iter().flat_map(|word| word.ids.clone()).collect(),
            avg_logprob: rounded(mean(spoken.iter().flat_map(|word| word.log_probabilities.clone()))),
            no_speech_prob: rounded(spoken[0].no_speech),
            words,
        }
    }
}

impl Word {
    fn new(spoken: &Spoken) -> Self {
        let probability = rounded(mean(spoken.log_probabilities.iter().map(|log| log.exp())));
        Self { word: spoken.text.clone(), start: rounded(spoken.start), end: rounded(spoken.end), probability }
    }
}

fn rounded(value: impl Into<f64>) -> f64 {
    (value.into() * 1e3).round() / 1e3
}

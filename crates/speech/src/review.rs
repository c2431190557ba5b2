//! Judges what the decoder wrote for a window: what nobody said is dropped, and what it missed is tried again.

use std::ops::Range;

use crate::cues::ends_sentence;
use crate::search::{Ending, Search};
use crate::vocabulary::{Language, Vocabulary};
use crate::window::{Window, frames_in};
use crate::words::{Spoken, words};

/// How many times one stretch of sound is tried again.
const MAX_RETRIES: u8 = 3;
/// A shorter window is not halved.
const MIN_TO_HALVE: usize = frames_in(4.0);
/// So much voice between two words is speech that was skipped.
const MIN_SKIPPED: usize = frames_in(2.0);
/// Nobody says several words in so few frames of voice each. Text that has no sound is squeezed to nothing.
const MIN_FRAMES_A_WORD: usize = 3;
/// A text is sparse below so many tokens, and one more for so many frames of voice. Speech has twice as many.
const SPARSE_TOKENS: usize = 4;
const FRAMES_A_SPARSE_TOKEN: usize = frames_in(0.6);

/// What has come of one window.
#[derive(Default)]
pub struct Heard {
    pub(crate) words: Vec<Spoken>,
    pub(crate) language: Option<Language>,
    /// It is 1 for a language that was told.
    pub(crate) language_odds: f32,
    pub(crate) window: Window,
    /// Parts of it that need another try.
    pub(crate) retries: Vec<Window>,
}

pub fn review(search: Search, vocabulary: &Vocabulary) -> Heard {
    if has_no_speech(&search) {
        return Heard::default();
    }
    let window = &search.window;
    let len = window.frames.len();
    let may_retry = window.tries < MAX_RETRIES;
    let count = match search.ending {
        Some(Ending::Stuck { .. }) if may_retry && len >= MIN_TO_HALVE => {
            let cut = window.best_cut(len / 3..2 * len / 3);
            let retries = [0..cut, cut..len].map(|half| window.part(half, window.language)).into();
            return Heard { retries, ..Heard::default() };
        }
        Some(Ending::Stuck { sound_tokens }) => sound_tokens,
        _ => search.tokens().len(),
    };
    let words = those_with_sound(words(&search, count, vocabulary), window);
    let skipped = skipped(&words, window).filter(|_| may_retry && !words.is_empty());
    let retries = skipped.map(|frames| window.part(frames, search.language)).collect();
    let language_odds = if window.language.is_some() { 1.0 } else { search.language_odds };
    Heard { words, language: search.language, language_odds, retries, window: search.window }
}

/// 0 if there are none.
pub fn mean(values: impl Iterator<Item = f32>) -> f32 {
    let values: Vec<f32> = values.collect();
    values.iter().sum::<f32>() / values.len().max(1) as f32
}

/// Of music and noise Whisper writes something all the same: a loop, a few words of which it is unsure, or letters
/// of a language that it has guessed. Speech that is only hard to understand leaves it unsure too, but fills the window.
fn has_no_speech(search: &Search) -> bool {
    let Search { ref window, no_speech, sound_label, language_odds, ending, .. } = *search;
    let confidence = mean(search.tokens().iter().map(|token| token.log_probability));
    let voiced = window.voiced(0..window.frames.len());
    let is_sparse = search.tokens().len() < SPARSE_TOKENS + voiced / FRAMES_A_SPARSE_TOKEN;
    let is_doubted = no_speech > 0.3 || (no_speech > 0.15 && language_odds < 0.5);
    let is_suspect = is_doubted || sound_label > 0.4 || window.tries > 0;
    let least_confidence = match (is_sparse, is_suspect) {
        (true, true) => -0.4,
        (false, _) if !is_doubted => f32::NEG_INFINITY,
        _ => -1.0,
    };
    let is_babble = (is_doubted && ending != Some(Ending::Whole)) || (no_speech > 0.5 && language_odds < 0.8);
    search.tokens().is_empty() || confidence < least_confidence || is_babble
}

/// Less the sentences that have too little voice to have been said.
fn those_with_sound(words: Vec<Spoken>, window: &Window) -> Vec<Spoken> {
    let mut is_said = Vec::with_capacity(words.len());
    for sentence in words.split_inclusive(|word| ends_sentence(&word.text)) {
        let voiced = window.voiced(sentence[0].frames.start..sentence[sentence.len() - 1].frames.end);
        is_said.extend(sentence.iter().map(|_| voiced >= MIN_FRAMES_A_WORD * sentence.len()));
    }
    words.into_iter().zip(is_said).filter_map(|(word, is_said)| is_said.then_some(word)).collect()
}

/// The stretches before, between and after the words that have much voice.
fn skipped(words: &[Spoken], window: &Window) -> impl Iterator<Item = Range<usize>> {
    let starts = [0].into_iter().chain(words.iter().map(|word| word.frames.end));
    let ends = words.iter().map(|word| word.frames.start).chain([window.frames.len()]);
    starts.zip(ends).map(|(start, end)| start..end).filter(|gap| window.voiced(gap.clone()) >= MIN_SKIPPED)
}

//! Joins a window's tokens into words, and finds each word's frames.

use std::ops::Range;

use crate::align::{Placed, place_tokens};
use crate::cues::{LONG_PAUSE, ends_sentence};
use crate::search::Search;
use crate::vocabulary::Vocabulary;
use crate::window::{Window, frames_in};

/// They are written without spaces, so each token that ends a character ends a word.
const UNSPACED: [&str; 6] = ["zh", "yue", "ja", "th", "lo", "my"];
/// A word lies within so many frames of where its tokens look most.
const REACH: usize = frames_in(0.6);
/// So many frames without a voice are no part of a word.
const PAUSE: usize = frames_in(0.25);
const SHORT_WORD: usize = frames_in(0.2);

/// A word with its punctuation, and any space before it.
pub struct Spoken {
    pub text: String,
    pub ids: Vec<u32>,
    /// Of each of those tokens.
    pub log_probabilities: Vec<f32>,
    /// In its window.
    pub frames: Range<usize>,
    /// In its video, in seconds.
    pub start: f64,
    pub end: f64,
    /// That of its window.
    pub no_speech: f32,
}

/// Those of the first `count` tokens.
pub fn words(search: &Search, count: usize, vocabulary: &Vocabulary) -> Vec<Spoken> {
    let window = &search.window;
    let tokens = &search.reading.tokens[..=count];
    let placed = place_tokens(&tokens.iter().map(|token| &*token.attention).collect::<Vec<_>>(), window);
    let bytes: Vec<&[u8]> = tokens[..count].iter().map(|token| vocabulary.bytes(token.id)).collect();
    let spoken = |own: Range<usize>| {
        // Punctuation takes up the pause after it.
        let said: Vec<&Placed> = own.clone().filter(|&at| !is_punctuation(bytes[at])).map(|at| &placed[at]).collect();
        let frames = frames_of(said.first()?, said.last()?, window);
        let Range { start, end } = window.times(&frames);
        Some(Spoken {
            text: String::from_utf8_lossy(&bytes[own.clone()].concat()).replace(char::REPLACEMENT_CHARACTER, ""),
            ids: tokens[own.clone()].iter().map(|token| token.id).collect(),
            log_probabilities: tokens[own].iter().map(|token| token.log_probability).collect(),
            start,
            end,
            frames,
            no_speech: search.no_speech,
        })
    };
    let is_unspaced = UNSPACED.contains(&vocabulary.code(search.language));
    let mut words: Vec<Spoken> = group(&bytes, is_unspaced).into_iter().filter_map(spoken).collect();
    words.retain(|word| !word.text.trim().is_empty());
    gather_openers(&mut words, window);
    words
}

/// For a sentence's first word the decoder looks anywhere in the music or noise before it. One that is left far
/// from the rest of its sentence is moved up to them.
fn gather_openers(words: &mut [Spoken], window: &Window) {
    for at in 1..words.len() {
        let opens = at < 2 || ends_sentence(&words[at - 2].text);
        let [word, next] = &mut words[at - 1..=at] else { unreachable!("there are two") };
        if opens && word.text.ends_with(char::is_alphanumeric) && next.start - word.end >= LONG_PAUSE {
            let end = next.frames.start;
            let room = window.frames[word.frames.start..=end].array_windows().rev().take_while(|[a, b]| a.leads_to(b));
            word.frames = end - room.take(SHORT_WORD).count()..end;
            Range { start: word.start, end: word.end } = window.times(&word.frames);
        }
    }
}

fn is_punctuation(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| !text.contains(char::is_alphanumeric))
}

/// The tokens of each word.
fn group(tokens: &[&[u8]], is_unspaced: bool) -> Vec<Range<usize>> {
    let is_latin = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    let mut pieces: Vec<Range<usize>> = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let goes_on = |piece: &&mut Range<usize>| {
            let so_far = tokens[piece.start..piece.end].concat();
            let is_whole = str::from_utf8(&so_far).is_ok() && !(is_latin(so_far.last()) && is_latin(token.first()));
            !(token.starts_with(b" ") || (is_unspaced && is_whole))
        };
        match pieces.last_mut().filter(goes_on) {
            Some(piece) => piece.end += 1,
            None => pieces.push(at..at + 1),
        }
    }
    let mut words: Vec<Range<usize>> = Vec::new();
    for piece in pieces {
        match words.last_mut().filter(|_| is_punctuation(&tokens[piece.clone()].concat())) {
            Some(word) => word.end = piece.end,
            None => words.push(piece),
        }
    }
    words
}

/// Tokens share out all frames, pauses too. A word gets the unbroken stretch of its share that has most voice.
fn frames_of(first: &Placed, last: &Placed, window: &Window) -> Range<usize> {
    let start = first.frames.start.max(first.peak.saturating_sub(REACH)).min(window.frames.len() - 1);
    let end = last.frames.end.min(last.peak + REACH).clamp(start + 1, window.frames.len());
    let is_joined = |from: usize, to: usize| window.frames[from..=to].array_windows().all(|[a, b]| a.leads_to(b));
    let voiced: Vec<usize> = (start..end).filter(|&at| window.frames[at].has_voice).collect();
    let stretches = voiced.chunk_by(|&a, &b| b - a <= PAUSE && is_joined(a, b));
    match stretches.max_by_key(|stretch| stretch.len()) {
        Some(stretch) => stretch[0]..stretch[stretch.len() - 1] + 1,
        None => {
            let peak = first.peak.clamp(start, end - 1);
            peak..peak + (peak..end).take_while(|&at| is_joined(peak, at)).count()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grouped(tokens: &[&[u8]], is_unspaced: bool) -> Vec<String> {
        group(tokens, is_unspaced).into_iter().map(|word| String::from_utf8(tokens[word].concat()).unwrap()).collect()
    }

    #[test]
    fn punctuation_stays_with_its_word_and_characters_stay_whole() {
        let french: [&[u8]; _] = [b" C", b"'est", b" \xc3", b"\xa7a", b" ?", b" Oui", b"."];
        assert_eq!(grouped(&french, false), [" C'est", " ça ?", " Oui."]);
        let chinese: [&[u8]; _] =
            ["我".as_bytes(), b"\xe7\x94", b"\xa8", b"Py", b"thon", "。".as_bytes(), "好".as_bytes()];
        assert_eq!(grouped(&chinese, true), ["我", "用", "Python。", "好"]);
    }
}

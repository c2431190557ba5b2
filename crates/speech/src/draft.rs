//! Gathers one video's words, from windows that come in any order, and settles its language.
//!
//! Each window detects a language for itself, so none waits for another and a video may have several. One that
//! was unsure, and disagrees with the rest, is heard again in theirs.

use std::collections::BTreeMap;
use std::mem;

use crate::cues;
use crate::recognizer::Recognizer;
use crate::review::Heard;
use crate::transcript::{Segment, Transcript};
use crate::vocabulary::Language;
use crate::window::Window;
use crate::words::Spoken;

/// A window keeps a language of its own from this probability on.
const SURE: f32 = 0.9;
/// Unsure windows that may wait for the end of their video, with their sound.
const MAX_UNSURE: usize = 32;

#[derive(Default)]
pub struct Draft {
    /// Of each window.
    words: Vec<Vec<Spoken>>,
    unsure: Vec<Heard>,
    /// Whole numbers, so that the order of adding them does not matter.
    votes: BTreeMap<Option<Language>, usize>,
}

impl Draft {
    /// Returns the windows that need another try.
    pub fn add(&mut self, mut heard: Heard) -> Vec<Window> {
        if !heard.words.is_empty() {
            let voiced = heard.window.voiced(0..heard.window.frames.len());
            *self.votes.entry(heard.language).or_default() += (voiced as f32 * heard.language_odds) as usize;
        }
        if heard.words.is_empty() || heard.language_odds >= SURE {
            self.words.push(mem::take(&mut heard.words));
            return heard.retries;
        }
        self.unsure.push(heard);
        if self.unsure.len() < MAX_UNSURE { Vec::new() } else { self.settle() }
    }

    /// Call it whenever all windows have been added, until it returns no more to try.
    pub fn settle(&mut self) -> Vec<Window> {
        let language = self.language().flatten();
        let mut retries = Vec::new();
        for heard in self.unsure.drain(..) {
            if heard.language == language {
                self.words.push(heard.words);
                retries.extend(heard.retries);
            } else {
                retries.push(Window { language, ..heard.window });
            }
        }
        retries
    }

    pub fn into_transcript(self, recognizer: &Recognizer) -> Transcript {
        let language = self.language().map(|language| recognizer.vocabulary.code(language).to_owned());
        let mut words: Vec<Spoken> = self.words.into_iter().flatten().collect();
        words.sort_by(|a, b| a.start.total_cmp(&b.start));
        for next in 1..words.len() {
            words[next - 1].end = words[next - 1].end.min(words[next].start);
        }
        let segments: Vec<Segment> =
            cues::cut(&words).into_iter().zip(0..).map(|(cue, id)| Segment::new(id, cue)).collect();
        Transcript { text: segments.iter().map(|segment| &*segment.text).collect(), segments, language }
    }

    /// `None` if nothing is said.
    fn language(&self) -> Option<Option<Language>> {
        self.votes.iter().max_by_key(|(_, votes)| **votes).map(|(language, _)| *language)
    }
}

//! What the rules measure in a transcript. Words are split at white space, and lengths are in characters.

use std::cmp::Reverse;

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use xxhash_rust::xxh3::xxh3_64;

use super::rule::Rule;
use crate::script::is_unspaced;
use crate::stats::{ScreenTime, ratio};
use crate::track::Cue;

const STOP_WORDS: [&str; 8] = ["the", "be", "to", "of", "and", "that", "have", "with"];

pub struct Transcript<'a> {
    cues: &'a [Cue],
    /// The cues, with a space between them.
    text: &'a str,
    video_seconds: Option<f64>,
    characters: usize,
    words: Vec<&'a str>,
    word_hashes: Vec<u64>,
    /// The characters before each word and after the last, spaces aside.
    offsets: Vec<usize>,
    real_words: RealWords,
    /// Word rules mean nothing for a script without spaces.
    has_spaces: bool,
}

/// The words that are more than punctuation.
#[derive(Default)]
struct RealWords {
    count: usize,
    /// Less the punctuation around them.
    characters: usize,
}

/// Some words in a row.
#[derive(PartialEq, Eq, Hash)]
struct Gram {
    hash: u64,
    /// Spaces aside.
    characters: usize,
}

impl<'a> Transcript<'a> {
    pub fn new(cues: &'a [Cue], text: &'a str, video_seconds: Option<f64>) -> Self {
        let words: Vec<&str> = text.split_whitespace().collect();
        let word_hashes = words.iter().map(|word| xxh3_64(word.as_bytes())).collect();
        let mut offset = 0;
        let mut offsets = vec![offset];
        let mut real_words = RealWords::default();
        for word in &words {
            offset += word.chars().count();
            offsets.push(offset);
            let length = without_punctuation(word).chars().count();
            real_words.count += usize::from(length > 0);
            real_words.characters += length;
        }
        let characters = text.chars().count();
        let has_spaces = text.is_ascii() || 2 * text.chars().filter(|&c| is_unspaced(c)).count() < characters;
        Self { cues, text, video_seconds, characters, words, word_hashes, offsets, real_words, has_spaces }
    }

    /// The value that a rule compares with its limit, or `None` where it does not apply.
    pub fn measure(&self, rule: Rule) -> Option<f64> {
        let per_cue = |count: usize| ratio(count as f64, self.cues.len() as f64);
        let per_word = |count: usize| ratio(count as f64, self.words.len() as f64);
        let per_character = |count: usize| ratio(count as f64, self.characters as f64);
        Some(match rule {
            Rule::LanguageConfidence => return None,
            Rule::MinDuration | Rule::MinSide | Rule::MaxBlackShare | Rule::MaxStillShare => return None,
            Rule::MaxMusicShare => per_cue(self.cues.iter().filter(|cue| is_sound(&cue.text)).count()),
            Rule::MinCoverage => self.coverage(),
            Rule::MaxRepeatedCues => per_cue(self.repeated_cues().count()),
            Rule::MaxRepeatedCueCharacters => {
                per_character(self.repeated_cues().map(|text| text.chars().count()).sum())
            }
            _ if !self.has_spaces => return None,
            Rule::MinWords | Rule::MaxWords => self.real_words.count as f64,
            Rule::MinMeanWordLength | Rule::MaxMeanWordLength => {
                ratio(self.real_words.characters as f64, self.real_words.count as f64)
            }
            Rule::MaxHashShare => per_word(self.text.matches('#').count()),
            Rule::MaxEllipsisShare => per_word(self.text.matches("...").count() + self.text.matches('…').count()),
            Rule::MinAlphabeticShare => {
                per_word(self.words.iter().filter(|word| word.contains(char::is_alphabetic)).count())
            }
            Rule::MinStopWords => STOP_WORDS.into_iter().filter(|stop_word| self.says(stop_word)).count() as f64,
            Rule::MaxTopGram(words) => per_character(self.top_gram(words.into())),
            Rule::MaxRepeatedGrams(words) => per_character(self.repeated_grams(words.into())),
        })
    }

    /// The share of the video that has speech. One of unknown length ends with its last cue.
    fn coverage(&self) -> f64 {
        let speech = self.cues.iter().filter(|cue| !is_sound(&cue.text));
        let last_end = || self.cues.iter().filter(|cue| cue.is_timed()).map(|cue| cue.end).fold(0.0, f64::max);
        ratio(ScreenTime::of(speech).covered_seconds, self.video_seconds.unwrap_or_else(last_end))
    }

    /// In any case, since broadcast captions are all in capitals.
    fn says(&self, wanted: &str) -> bool {
        self.words.iter().any(|word| without_punctuation(word).eq_ignore_ascii_case(wanted))
    }

    fn repeated_cues(&self) -> impl Iterator<Item = &str> {
        let mut seen = HashSet::new();
        self.cues.iter().map(|cue| cue.text.trim()).filter(move |text| !text.is_empty() && !seen.insert(*text))
    }

    fn gram(&self, first_word: usize, words: usize) -> Gram {
        let end = first_word + words;
        let hash = xxh3_64(bytemuck::cast_slice(&self.word_hashes[first_word..end]));
        Gram { hash, characters: self.offsets[end] - self.offsets[first_word] }
    }

    /// The characters, with spaces, in all occurrences of the commonest n-gram. One that occurs once is no repetition.
    fn top_gram(&self, words: usize) -> usize {
        struct Uses {
            count: usize,
            first_word: usize,
        }
        let mut grams = HashMap::with_capacity(self.words.len());
        for first_word in 0..(self.words.len() + 1).saturating_sub(words) {
            grams.entry(self.gram(first_word, words)).or_insert(Uses { count: 0, first_word }).count += 1;
        }
        // Of equally common ones, the first counts.
        let top = grams
            .iter()
            .filter(|(_, uses)| uses.count > 1)
            .max_by_key(|(_, uses)| (uses.count, Reverse(uses.first_word)));
        let spaces = words - 1;
        top.map_or(0, |(gram, uses)| (gram.characters + spaces) * uses.count)
    }

    /// The characters, without spaces, in n-grams that came before.
    fn repeated_grams(&self, words: usize) -> usize {
        let mut seen = HashSet::with_capacity(self.words.len());
        let mut repeated = 0;
        let mut first_word = 0;
        while first_word + words <= self.words.len() {
            let gram = self.gram(first_word, words);
            if seen.insert(gram.hash) {
                first_word += 1;
            } else {
                repeated += gram.characters;
                first_word += words;
            }
        }
        repeated
    }
}

fn without_punctuation(word: &str) -> &str {
    word.trim_matches(|c: char| !c.is_alphanumeric())
}

/// Whether a cue has only marks such as `[Music]` and `(applause)`, or is sung: `♪ ... ♪`.
fn is_sound(text: &str) -> bool {
    let text = text.trim();
    let is_sung = text.starts_with(['♪', '♫', '♬']);
    is_sung || text.eq_ignore_ascii_case("music") || (!text.is_empty() && !has_word_outside_brackets(text))
}

fn has_word_outside_brackets(text: &str) -> bool {
    let mut depth = 0;
    for c in text.chars() {
        match c {
            '[' | '(' => depth += 1,
            ']' | ')' => depth -= 1,
            _ if depth <= 0 && c.is_alphanumeric() => return true,
            _ => {}
        }
    }
    false
}

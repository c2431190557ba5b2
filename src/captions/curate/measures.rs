//! What the rules measure in a transcript. Words are split at white space, and lengths are in characters.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use xxhash_rust::xxh3::xxh3_64;

use crate::captions::stats::{Stats, ratio};
use crate::captions::{Cue, is_unspaced};

const STOP_WORDS: [&str; 8] = ["the", "be", "to", "of", "and", "that", "have", "with"];

pub struct Transcript<'a> {
    cues: &'a [Cue],
    /// The cues, with a space between them.
    pub text: &'a str,
    words: Vec<&'a str>,
    hashes: Vec<u64>,
    /// The characters before each word and after the last, spaces aside.
    offsets: Vec<usize>,
    characters: f64,
    /// The count and total length of the words that are more than punctuation.
    real_words: (f64, f64),
    /// Word rules mean nothing for a script without spaces.
    has_spaces: bool,
}

impl<'a> Transcript<'a> {
    pub fn new(cues: &'a [Cue], text: &'a str) -> Self {
        let words: Vec<&str> = text.split_whitespace().collect();
        let (mut offsets, mut real_words) = (vec![0], (0.0, 0.0));
        for word in &words {
            offsets.push(offsets[offsets.len() - 1] + word.chars().count());
            let length = word.trim_matches(|c: char| !c.is_alphanumeric()).chars().count();
            real_words = (real_words.0 + f64::from(length > 0), real_words.1 + length as f64);
        }
        let (characters, hashes) = (text.chars().count(), words.iter().map(|word| xxh3_64(word.as_bytes())).collect());
        let has_spaces = text.is_ascii() || 2 * text.chars().filter(|&c| is_unspaced(c)).count() < characters;
        Self { cues, text, words, hashes, offsets, characters: characters as f64, real_words, has_spaces }
    }

    /// The value that a rule of [`super::limits::DEFAULTS`] compares; `None` where it does not apply.
    pub fn measure(&self, rule: &str, video_seconds: Option<f64>, is_english: bool) -> Option<f64> {
        let per_word = |count: usize| ratio(count as f64, self.words.len() as f64);
        let gram = || rule.split('_').find_map(|part| part.parse().ok()).expect("the name has the length");
        Some(match &rule["min_".len()..] {
            "music_share" => {
                ratio(self.cues.iter().filter(|cue| is_sound(&cue.text)).count() as f64, self.cues.len() as f64)
            }
            "coverage" => {
                let speech = self
                    .cues
                    .iter()
                    .filter(|cue| !is_sound(&cue.text))
                    .map(|cue| Cue { text: cue.text.chars().take(4).collect(), ..*cue });
                let length = video_seconds.unwrap_or_else(|| self.cues.iter().map(|cue| cue.end).fold(0.0, f64::max));
                ratio(Stats::of(&speech.collect::<Vec<_>>()).covered_seconds, length)
            }
            "repeated_cues" => ratio(self.repeated_cues().count() as f64, self.cues.len() as f64),
            "repeated_cue_characters" => {
                ratio(self.repeated_cues().map(|text| text.chars().count()).sum::<usize>() as f64, self.characters)
            }
            _ if !self.has_spaces => return None,
            "words" => self.real_words.0,
            "mean_word_length" => ratio(self.real_words.1, self.real_words.0),
            "hash_share" => per_word(self.text.matches('#').count()),
            "ellipsis_share" => per_word(self.text.matches("...").count() + self.text.matches('…').count()),
            "alphabetic_share" => per_word(self.words.iter().filter(|word| word.contains(char::is_alphabetic)).count()),
            "stop_words" if !is_english => return None,
            "stop_words" => {
                // Broadcast captions are all in capitals.
                let is_used = |stop: &&&str| {
                    self.words
                        .iter()
                        .any(|word| word.trim_matches(|c: char| !c.is_alphanumeric()).eq_ignore_ascii_case(stop))
                };
                STOP_WORDS.iter().filter(is_used).count() as f64
            }
            name if name.starts_with("top_") => ratio(self.top_gram(gram()) as f64, self.characters),
            _ => ratio(self.repeated_grams(gram()) as f64, self.characters),
        })
    }

    fn repeated_cues(&self) -> impl Iterator<Item = &str> {
        let mut seen = HashSet::new();
        self.cues.iter().map(|cue| cue.text.trim()).filter(move |text| !text.is_empty() && !seen.insert(*text))
    }

    fn gram(&self, at: usize, len: usize) -> (u64, usize) {
        (xxh3_64(bytemuck::cast_slice(&self.hashes[at..at + len])), self.offsets[at + len] - self.offsets[at])
    }

    /// The characters, with spaces, in all occurrences of the commonest n-gram.
    fn top_gram(&self, len: usize) -> usize {
        let mut counts = HashMap::with_capacity(self.words.len());
        for at in 0..(self.words.len() + 1).saturating_sub(len) {
            counts.entry(self.gram(at, len)).or_insert((0, usize::MAX - at)).0 += 1;
        }
        // Of equally common ones, the first counts.
        counts
            .iter()
            .max_by_key(|(_, rank)| **rank)
            .map_or(0, |((_, characters), (count, _))| (characters + len - 1) * count)
    }

    /// The characters, without spaces, in n-grams that came before.
    fn repeated_grams(&self, len: usize) -> usize {
        let mut seen = HashSet::with_capacity(self.words.len());
        let (mut at, mut repeated) = (0, 0);
        while at + len <= self.words.len() {
            let (hash, characters) = self.gram(at, len);
            (at, repeated) = if seen.insert(hash) { (at + 1, repeated) } else { (at + len, repeated + characters) };
        }
        repeated
    }
}

/// Whether a cue has only marks such as `[Music]` and `(applause)`, or is sung: `♪ ... ♪`.
fn is_sound(text: &str) -> bool {
    let mut depth = 0;
    let is_speech = |c: char| {
        depth += i32::from(matches!(c, '[' | '(')) - i32::from(matches!(c, ']' | ')'));
        depth <= 0 && c.is_alphanumeric()
    };
    let text = text.trim();
    text.starts_with(['♪', '♫', '♬'])
        || text.eq_ignore_ascii_case("music")
        || (!text.is_empty() && !text.chars().any(is_speech))
}

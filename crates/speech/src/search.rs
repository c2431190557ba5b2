//! Writes one window's text, and stops where the decoder is stuck.

use std::collections::VecDeque;
use std::sync::Arc;

use reelpack_models::speech::Step;
use reelpack_runtime::{Error, Result};

use crate::align;
use crate::beam::{self, Branch, MARGIN, MAX_LEAD, Reading, Token};
use crate::vocabulary::{Language, Vocabulary};
use crate::window::Window;

/// No script takes more tokens for a second of speech.
const MAX_TOKENS_A_SECOND: f64 = 30.0;
/// The most marks before a text.
const PROMPT: usize = 4;
/// A loop is a phrase that comes so many times in a row, and fills so many tokens.
const LOOP_TURNS: usize = 3;
const LOOP_TOKENS: usize = 24;

pub struct Rules<'a> {
    pub vocabulary: &'a Vocabulary,
    /// Tokens that are never written.
    pub suppressed: &'a [u32],
    /// The most steps that the decoder can take.
    pub longest: usize,
}

/// What the decoder is fed next, after all that it was fed at the place `parent`.
pub struct Feed {
    pub parent: usize,
    pub id: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Whole,
    /// It repeated itself, or wrote more than anyone can say. Only so many tokens come before that.
    Stuck {
        sound_tokens: usize,
    },
}

pub struct Search {
    pub window: Window,
    pub language: Option<Language>,
    /// The probability of the likeliest language, also where another is told.
    pub language_odds: f32,
    pub no_speech: f32,
    /// How likely the text was to begin with a suppressed token, as "[Music]" does.
    pub sound_label: f32,
    /// The best that has ended. Its last token is not part of the text, but takes up the sound after it.
    pub reading: Reading,
    pub ending: Option<Ending>,
    /// Those that go on, each with a row of the batch.
    readings: Vec<Reading>,
    /// What is still to be fed before the text. `None` before the first step.
    prompt: Option<VecDeque<u32>>,
}

impl Search {
    pub fn new(window: Window) -> Self {
        Self {
            language: window.language,
            language_odds: 1.0,
            no_speech: 0.0,
            sound_label: 0.0,
            reading: Reading::default(),
            ending: None,
            readings: vec![Reading::default()],
            prompt: None,
            window,
        }
    }

    /// 0 once it has ended.
    pub fn rows(&self) -> usize {
        self.readings.len()
    }

    /// Those of its text.
    pub fn tokens(&self) -> &[Token] {
        self.reading.tokens.split_last().map_or(&[], |(_, text)| text)
    }

    /// Takes what the decoder made of each of its rows, and returns its next rows.
    pub fn advance(&mut self, steps: Vec<Step>, rules: &Rules) -> Result<Vec<Feed>> {
        let is_finite = |step: &Step| step.scores.iter().fold(true, |finite, score| finite & score.is_finite());
        if !steps.iter().all(is_finite) {
            return Err(Error::Worker("the speech model gave NaN or infinity; try --precision exact".into()));
        }
        if self.prompt.is_none() {
            self.begin(&steps[0].scores, rules.vocabulary);
        }
        if let Some(id) = self.prompt.as_mut().and_then(VecDeque::pop_front) {
            return Ok(vec![Feed { parent: 0, id }]);
        }
        let choices = steps.into_iter().map(|step| self.choices(step, rules)).collect();
        let mut branches = beam::grow(&self.readings, choices);
        self.end_readings(&mut branches, rules);
        let feed = |Branch { parent, reading }: &Branch| Feed { parent: *parent, id: last_id(reading) };
        let feeds = branches.iter().map(feed).collect();
        self.readings = branches.into_iter().map(|branch| branch.reading).collect();
        Ok(feeds)
    }

    /// The very first step tells the language, and whether anything is said.
    fn begin(&mut self, scores: &[f32], vocabulary: &Vocabulary) {
        self.no_speech = (scores[vocabulary.no_speech as usize] - log_total(scores)).exp();
        if !vocabulary.languages.is_empty() {
            let of_languages: Vec<f32> =
                vocabulary.languages.iter().map(|language| scores[language.0 as usize]).collect();
            let best = likeliest(&of_languages);
            self.language.get_or_insert(vocabulary.languages[best]);
            self.language_odds = (of_languages[best] - log_total(&of_languages)).exp();
        }
        let task = self.language.into_iter().flat_map(|Language(id)| [id, vocabulary.transcribe]);
        self.prompt = Some(task.chain([vocabulary.no_timestamps]).collect());
    }

    /// The likely next tokens of one reading.
    fn choices(&mut self, Step { mut scores, attention }: Step, rules: &Rules) -> Vec<Token> {
        let end = rules.vocabulary.end;
        scores.truncate(end as usize + 1);
        let with_suppressed = self.readings[0].tokens.is_empty().then(|| log_total(&scores));
        for &id in rules.suppressed.iter().filter(|&&id| id < end) {
            scores[id as usize] = f32::NEG_INFINITY;
        }
        let total = log_total(&scores);
        if let Some(with_suppressed) = with_suppressed {
            self.sound_label = 1.0 - (total - with_suppressed).exp();
        }
        let attention: Arc<[f32]> = align::within_sound(&attention, &self.window).into();
        let least = highest(&scores) - MARGIN;
        let token =
            |(score, id): (&f32, u32)| Token { id, log_probability: score - total, attention: attention.clone() };
        scores.iter().zip(0..).filter(|(score, _)| **score >= least).map(token).collect()
    }

    /// Takes out the branches that end here, or all if the search does.
    fn end_readings(&mut self, branches: &mut Vec<Branch>, rules: &Rules) {
        let has_ended = |reading: &Reading| last_id(reading) == rules.vocabulary.end;
        let best = &branches[0].reading;
        let len = best.tokens.len();
        let most = ((self.window.seconds() + 1.0) * MAX_TOKENS_A_SECOND) as usize;
        let is_too_long = len > most.min(rules.longest.saturating_sub(PROMPT));
        // Only the best reading may be the first to end: stopping early is always cheaper than going on.
        if self.ending.is_none() {
            self.ending = match loop_start(&best.tokens) {
                Some(sound_tokens) => Some(Ending::Stuck { sound_tokens }),
                None if has_ended(best) => Some(Ending::Whole),
                None => is_too_long.then_some(Ending::Stuck { sound_tokens: len - 1 }),
            };
            if self.ending.is_some() {
                self.reading = best.clone();
            }
        }
        for Branch { reading, .. } in branches.extract_if(.., |branch| has_ended(&branch.reading)) {
            if self.ending == Some(Ending::Whole) && reading.log_probability() > self.reading.log_probability() {
                self.reading = reading;
            }
        }
        if let Some(ending) = self.ending {
            let has_time = ending == Ending::Whole && !is_too_long && len < self.reading.tokens.len() + MAX_LEAD;
            branches.retain(|branch| has_time && branch.reading.log_probability() > self.reading.log_probability());
        }
    }
}

fn last_id(reading: &Reading) -> u32 {
    reading.tokens.last().expect("it has grown").id
}

/// If the tokens end in a loop, how many come before its second turn.
fn loop_start(tokens: &[Token]) -> Option<usize> {
    (1..=tokens.len() / LOOP_TURNS).find_map(|period| {
        let echoes =
            tokens.iter().rev().zip(tokens.iter().rev().skip(period)).take_while(|(a, b)| a.id == b.id).count();
        (echoes + period >= LOOP_TOKENS.max(LOOP_TURNS * period)).then(|| tokens.len() - echoes)
    })
}

fn highest(scores: &[f32]) -> f32 {
    scores.iter().copied().fold(f32::NEG_INFINITY, f32::max)
}

fn likeliest(scores: &[f32]) -> usize {
    let best = highest(scores);
    scores.iter().position(|&score| score == best).unwrap_or(0)
}

/// What turns a score into a log-probability, when it is taken off.
fn log_total(scores: &[f32]) -> f32 {
    /// Nearly all scores lie further below the best, and add nothing.
    const REACH: f32 = 14.0;
    let best = highest(scores);
    best + scores.iter().filter(|&&score| score > best - REACH).map(|score| (score - best).exp()).sum::<f32>().ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start_of(ids: impl IntoIterator<Item = u32>) -> Option<usize> {
        loop_start(
            &ids.into_iter()
                .map(|id| Token { id, log_probability: 0.0, attention: Arc::default() })
                .collect::<Vec<_>>(),
        )
    }

    #[test]
    fn a_loop_is_caught_and_a_phrase_said_twice_is_not() {
        for period in 1..40 {
            let looped = |count| (100..105).chain((0..period).cycle().take(count));
            let caught_at = LOOP_TOKENS.max(LOOP_TURNS * period as usize);
            assert_eq!(start_of(looped(caught_at)), Some(5 + period as usize));
            assert_eq!(start_of(looped(caught_at - 1)), None);
        }
    }
}

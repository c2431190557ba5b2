//! The rules that have a threshold.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Most of those about text are Gopher's (Rae et al., 2021), which were tuned on web pages. Each is saved under the name that users know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Rule {
    /// In seconds.
    MinDuration,
    /// The shorter one, in pixels.
    MinSide,
    MaxBlackShare,
    MaxStillShare,
    MaxMusicShare,
    MinCoverage,
    MinWords,
    MaxWords,
    MinMeanWordLength,
    MaxMeanWordLength,
    MaxHashShare,
    MaxEllipsisShare,
    MinAlphabeticShare,
    MinStopWords,
    MaxRepeatedCues,
    MaxRepeatedCueCharacters,
    /// Of this many words.
    MaxTopGram(u8),
    MaxRepeatedGrams(u8),
    /// How sure the detector must be of an unwanted language before the video is removed.
    LanguageConfidence,
}

impl Rule {
    /// Each with its default limit, in the order in which they are tried, but for the language's.
    pub const DEFAULTS: [(Self, f64); 26] = [
        (Self::MinDuration, 1.0),
        (Self::MinSide, 112.0),
        (Self::MaxBlackShare, 0.5),
        (Self::MaxStillShare, 0.95),
        (Self::MaxMusicShare, 0.8),
        (Self::MinCoverage, 0.1),
        (Self::MinWords, 50.0),
        (Self::MaxWords, 100_000.0),
        (Self::MinMeanWordLength, 3.0),
        (Self::MaxMeanWordLength, 10.0),
        (Self::MaxHashShare, 0.1),
        (Self::MaxEllipsisShare, 0.1),
        (Self::MinAlphabeticShare, 0.8),
        (Self::MinStopWords, 2.0),
        (Self::MaxRepeatedCues, 0.3),
        (Self::MaxRepeatedCueCharacters, 0.2),
        (Self::MaxTopGram(2), 0.2),
        (Self::MaxTopGram(3), 0.18),
        (Self::MaxTopGram(4), 0.16),
        (Self::MaxRepeatedGrams(5), 0.15),
        (Self::MaxRepeatedGrams(6), 0.14),
        (Self::MaxRepeatedGrams(7), 0.13),
        (Self::MaxRepeatedGrams(8), 0.12),
        (Self::MaxRepeatedGrams(9), 0.11),
        (Self::MaxRepeatedGrams(10), 0.1),
        (Self::LanguageConfidence, 0.65),
    ];

    pub fn all() -> impl Iterator<Item = Self> {
        Self::DEFAULTS.into_iter().map(|(rule, _)| rule)
    }

    /// Whether it is about the video, rather than about its text.
    pub(crate) fn is_of_pictures(self) -> bool {
        matches!(self, Self::MinDuration | Self::MinSide | Self::MaxBlackShare | Self::MaxStillShare)
    }

    /// Whether it is about how much is said, rather than about the wording.
    pub(crate) fn is_of_amount(self) -> bool {
        matches!(self, Self::MaxMusicShare | Self::MinCoverage | Self::MinWords)
    }

    pub(crate) fn is_broken(self, value: f64, limit: f64) -> bool {
        let is_minimum = matches!(
            self,
            Self::MinDuration
                | Self::MinSide
                | Self::MinCoverage
                | Self::MinWords
                | Self::MinMeanWordLength
                | Self::MinAlphabeticShare
                | Self::MinStopWords
        );
        if is_minimum { value < limit } else { value > limit }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::MinDuration => write!(f, "min_duration"),
            Self::MinSide => write!(f, "min_side"),
            Self::MaxBlackShare => write!(f, "max_black_share"),
            Self::MaxStillShare => write!(f, "max_still_share"),
            Self::MaxMusicShare => write!(f, "max_music_share"),
            Self::MinCoverage => write!(f, "min_coverage"),
            Self::MinWords => write!(f, "min_words"),
            Self::MaxWords => write!(f, "max_words"),
            Self::MinMeanWordLength => write!(f, "min_mean_word_length"),
            Self::MaxMeanWordLength => write!(f, "max_mean_word_length"),
            Self::MaxHashShare => write!(f, "max_hash_share"),
            Self::MaxEllipsisShare => write!(f, "max_ellipsis_share"),
            Self::MinAlphabeticShare => write!(f, "min_alphabetic_share"),
            Self::MinStopWords => write!(f, "min_stop_words"),
            Self::MaxRepeatedCues => write!(f, "max_repeated_cues"),
            Self::MaxRepeatedCueCharacters => write!(f, "max_repeated_cue_characters"),
            Self::MaxTopGram(words) => write!(f, "max_top_{words}_gram"),
            Self::MaxRepeatedGrams(words) => write!(f, "max_repeated_{words}_grams"),
            Self::LanguageConfidence => write!(f, "language_confidence"),
        }
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::all().find(|rule| rule.to_string() == name).ok_or_else(|| {
            let names: Vec<String> = Self::all().map(String::from).collect();
            format!("the rules are: {}", names.join(", "))
        })
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.to_string()
    }
}

impl TryFrom<String> for Rule {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

//! The rules that have a threshold, in the order in which they are tried.

use std::str::FromStr;

use serde::Serialize;

/// A rule whose name starts with `min_` removes a video below its limit, any other above.
/// Most are Gopher's (Rae et al., 2021), which were tuned on web pages.
pub const DEFAULTS: [(&str, f64); 21] = [
    ("max_music_share", 0.8),
    ("min_coverage", 0.1),
    ("min_words", 50.0),
    ("max_words", 100_000.0),
    ("min_mean_word_length", 3.0),
    ("max_mean_word_length", 10.0),
    ("max_hash_share", 0.1),
    ("max_ellipsis_share", 0.1),
    ("min_alphabetic_share", 0.8),
    ("min_stop_words", 2.0),
    ("max_repeated_cues", 0.3),
    ("max_repeated_cue_characters", 0.2),
    ("max_top_2_gram", 0.2),
    ("max_top_3_gram", 0.18),
    ("max_top_4_gram", 0.16),
    ("max_repeated_5_grams", 0.15),
    ("max_repeated_6_grams", 0.14),
    ("max_repeated_7_grams", 0.13),
    ("max_repeated_8_grams", 0.12),
    ("max_repeated_9_grams", 0.11),
    ("max_repeated_10_grams", 0.1),
];
/// How sure the detector must be of an unwanted language before the video is removed.
pub const LANGUAGE_CONFIDENCE: (&str, f64) = ("language_confidence", 0.65);

/// `RULE=NUMBER`, or `RULE=off`.
#[derive(Clone, Debug, Serialize)]
pub struct Limit(&'static str, Option<f64>);

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let names = || DEFAULTS.iter().chain([&LANGUAGE_CONFIDENCE]).map(|(name, _)| *name);
        let text = text.to_lowercase();
        let (name, value) = text.split_once('=').ok_or("expected RULE=NUMBER or RULE=off")?;
        let name = names().find(|known| *known == name.trim().replace('-', "_"));
        let name = name.ok_or_else(|| format!("the rules are: {}", names().collect::<Vec<_>>().join(", ")))?;
        match value.trim() {
            "off" | "false" => Ok(Self(name, None)),
            number => number
                .parse()
                .ok()
                .filter(|limit: &f64| limit.is_finite())
                .map(|limit| Self(name, Some(limit)))
                .ok_or("expected a number or off".into()),
        }
    }
}

/// The limit in force for a rule; `None` if it is off.
pub fn resolve((name, default): (&str, f64), changes: &[Limit]) -> Option<f64> {
    changes.iter().rfind(|change| change.0 == name).map_or(Some(default), |change| change.1)
}

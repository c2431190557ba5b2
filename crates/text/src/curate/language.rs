//! Tells which language a transcript is in.

use reelpack_runtime::{Error, Result};
use whatlang::{Lang, Script};

/// Bytes from the middle of a transcript that its language is told by.
const SAMPLE: usize = 1000;

pub fn detect(text: &str) -> Option<whatlang::Info> {
    let start = text.floor_char_boundary(text.len().saturating_sub(SAMPLE) / 2);
    let end = text.floor_char_boundary(start + SAMPLE);
    whatlang::detect(&text[start..end])
}

pub fn may_be_in_any(languages: &[Lang], script: Script) -> bool {
    script.langs().iter().any(|language| languages.contains(language))
}

/// Empty if any language will do.
pub fn from_codes(codes: &[String]) -> Result<Vec<Lang>> {
    if codes.iter().any(|code| code == "any") {
        return Ok(Vec::new());
    }
    codes.iter().map(|code| from_code(code)).collect()
}

/// From a code of ISO 639-1 or 639-3.
fn from_code(code: &str) -> Result<Lang> {
    let plain = code.trim().to_lowercase();
    let long = match plain.as_str() {
        // The detector names one member of each of these macrolanguages.
        "zh" => "cmn",
        "fa" => "pes",
        "no" => "nob",
        other => isolang::Language::from_639_1(other).map_or(other, |language| language.to_639_3()),
    };
    Lang::from_code(long).ok_or_else(|| {
        let remedy = "give a code such as en or deu, or `any`";
        Error::Usage(format!("the detector does not know the language {code:?}; {remedy}"))
    })
}

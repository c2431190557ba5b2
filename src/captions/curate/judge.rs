//! Decides whether one video stays, by the rules that need no other video.

use aho_corasick::AhoCorasick;
use serde_json::{Value, json};
use whatlang::Lang;

use super::Options;
use super::limits::{self, DEFAULTS, LANGUAGE_CONFIDENCE};
use super::measures::Transcript;
use crate::captions::Track;
use crate::captions::info::{Info, InfoFiles};
use crate::captions::minhash::normalize;
use crate::{Error, Result};

/// How YouTube words the one open licence that it offers.
const YOUTUBE_CC_BY: &str = "Creative Commons Attribution license (reuse allowed)";
/// Bytes from the middle of a transcript that its language is told by.
const LANGUAGE_SAMPLE: usize = 1000;

/// The rule that removes a video, and the value that it found.
pub type Verdict = Option<(&'static str, Value)>;

pub struct Judge<'a> {
    options: &'a Options,
    info: &'a InfoFiles,
    /// Empty if any will do.
    languages: Vec<Lang>,
    blocked: Option<(AhoCorasick, Vec<String>)>,
}

impl<'a> Judge<'a> {
    pub fn new(options: &'a Options, info: &'a InfoFiles) -> Result<Self> {
        let codes = options.keep_language.iter().filter(|_| !options.keep_language.iter().any(|code| code == "any"));
        let languages = codes.map(|code| language(code)).collect::<Result<_>>()?;
        if !options.licence.is_empty() && info.is_empty() {
            return Err(Error::Usage(
                "--licence needs yt-dlp's ID.info.json files, and none was found; give their folder with --info".into(),
            ));
        }
        let blocked = options.block_list.as_ref().map(|path| {
            let text = reelpack_dataset::read_text(path)?;
            let phrases: Vec<String> = text
                .split(['\n', '\r'])
                .map(|line| normalize([line].into_iter()))
                .filter(|phrase| phrase != " ")
                .collect();
            let matcher =
                AhoCorasick::new(&phrases).map_err(|error| Error::invalid(path, format!("{error}; shorten it")))?;
            Ok::<_, Error>((matcher, phrases))
        });
        Ok(Self { options, info, languages, blocked: blocked.transpose()? })
    }

    /// `video_seconds` is the length of its features, if it has any.
    pub fn verdict(&self, Track { id, cues }: &Track, video_seconds: Option<f64>) -> Verdict {
        let needs_info = !self.options.licence.is_empty() || video_seconds.is_none();
        let info = if needs_info { self.info.read(id) } else { Info::default() };
        if !self.options.licence.is_empty() && !self.allows(info.license.as_deref()) {
            return Some(("licence", json!(info.license)));
        }
        if let Some((matcher, phrases)) = &self.blocked
            && let Some(found) = matcher.find(&normalize(cues.iter().map(|cue| &*cue.text)))
        {
            return Some(("block_list", json!(phrases[found.pattern()].trim())));
        }
        let text = cues.iter().map(|cue| &*cue.text).collect::<Vec<_>>().join(" ");
        let transcript = Transcript::new(cues, &text);
        let broken = |rules: &[(&'static str, f64)], is_english| {
            rules.iter().find_map(|&(rule, default)| {
                let limit = limits::resolve((rule, default), &self.options.limit)?;
                let value = transcript.measure(rule, video_seconds.or(info.duration), is_english)?;
                let breaks = if rule.starts_with("min_") { value < limit } else { value > limit };
                breaks.then(|| (rule, json!((value * 1e4).round() / 1e4)))
            })
        };
        // The detector is no use on a video with hardly any speech, so those go first.
        let (of_amount, of_wording) = DEFAULTS.split_at(3);
        broken(of_amount, false).or_else(|| {
            let start = text.floor_char_boundary(text.len().saturating_sub(LANGUAGE_SAMPLE) / 2);
            let detected = whatlang::detect(&transcript.text[start..text.floor_char_boundary(start + LANGUAGE_SAMPLE)]);
            let limit =
                limits::resolve(LANGUAGE_CONFIDENCE, &self.options.limit).filter(|_| !self.languages.is_empty());
            match detected {
                Some(found)
                    if limit.is_some_and(|limit| found.confidence() > limit)
                        && !self.languages.contains(&found.lang()) =>
                {
                    Some(("language", json!(found.lang().code())))
                }
                _ => broken(
                    of_wording,
                    self.languages == [Lang::Eng] || detected.is_some_and(|found| found.lang() == Lang::Eng),
                ),
            }
        })
    }

    /// Names must match whole: "CC BY" is part of "CC BY-NC".
    fn allows(&self, licence: Option<&str>) -> bool {
        let licence = licence.map_or("unknown", str::trim);
        let matches = |allowed: &str| {
            allowed.eq_ignore_ascii_case(licence) || (allowed.eq_ignore_ascii_case("cc-by") && licence == YOUTUBE_CC_BY)
        };
        self.options.licence.iter().any(|allowed| matches(allowed.trim()))
    }
}

/// From a code of ISO 639-1 or 639-3.
fn language(code: &str) -> Result<Lang> {
    let long = match code.trim().to_lowercase().as_str() {
        // The detector names one member of each of these macrolanguages.
        "zh" => "cmn".into(),
        "fa" => "pes".into(),
        "no" => "nob".into(),
        code => isolang::Language::from_639_1(code).map_or(code, |language| language.to_639_3()).to_owned(),
    };
    Lang::from_code(long).ok_or_else(|| {
        Error::Usage(format!(
            "the detector does not know the language {code:?}; give a code such as en or deu, or `any`"
        ))
    })
}

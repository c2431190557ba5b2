//! Decides whether one video stays, by the rules that need no other video.

use std::collections::BTreeSet;

use reelpack_runtime::Result;
use whatlang::Lang;

use super::block_list::BlockList;
use super::decision::Removal;
use super::language;
use super::measures::Transcript;
use super::options::Options;
use super::rule::Rule;
use super::videos::{Facts, Pictures, Videos};
use crate::track::{Kind, Track};

/// How YouTube words the one open licence that it offers.
const YOUTUBE_CC_BY: &str = "Creative Commons Attribution license (reuse allowed)";

/// The bytes of different written captions from which their language is judged. Fewer mislead the detector.
const TELLING_BYTES: usize = 300;

pub struct Judge<'a> {
    options: &'a Options,
    /// Empty if any will do.
    languages: Vec<Lang>,
    block_list: Option<BlockList>,
}

impl<'a> Judge<'a> {
    pub fn new(options: &'a Options) -> Result<Self> {
        let languages = language::from_codes(&options.keep_language)?;
        let block_list = options.block_list.as_deref().map(BlockList::read).transpose()?;
        Ok(Self { options, languages, block_list })
    }

    /// By the first rule that the video breaks, if any.
    pub fn removal(&self, track: &Track, videos: &dyn Videos) -> Option<Removal> {
        let feature_seconds = videos.feature_seconds(&track.id);
        let needs_facts = !self.options.licence.is_empty() || feature_seconds.is_none();
        let facts = if needs_facts { videos.facts(&track.id) } else { Facts::default() };
        let without_text = self.removal_without_text(facts.licence.as_deref(), &videos.pictures(&track.id));
        without_text.or_else(|| self.by_block_list(track)).or_else(|| match track.kind {
            Kind::Speech => self.by_transcript(track, feature_seconds.or(facts.duration)),
            Kind::Written => self.by_written_language(track),
        })
    }

    /// By those rules that need no text.
    pub fn removal_without_text(&self, licence: Option<&str>, pictures: &Pictures) -> Option<Removal> {
        self.by_licence(licence).or_else(|| self.by_limits(|rule| pictures.measure(rule), Rule::is_of_pictures))
    }

    fn by_licence(&self, licence: Option<&str>) -> Option<Removal> {
        let name = licence.map_or("unknown", str::trim);
        // Names must match whole: "CC BY" is part of "CC BY-NC".
        let matches = |allowed: &str| {
            allowed.eq_ignore_ascii_case(name) || (allowed.eq_ignore_ascii_case("cc-by") && name == YOUTUBE_CC_BY)
        };
        let allowed = &self.options.licence;
        let is_allowed = allowed.is_empty() || allowed.iter().any(|allowed| matches(allowed.trim()));
        (!is_allowed).then(|| Removal::Licence(licence.map(Into::into)))
    }

    fn by_block_list(&self, track: &Track) -> Option<Removal> {
        let phrase = self.block_list.as_ref()?.find(&track.cues)?;
        Some(Removal::BlockList(phrase.into()))
    }

    /// The limits were made for long transcripts, so they say nothing about written captions.
    fn by_written_language(&self, track: &Track) -> Option<Removal> {
        let different: BTreeSet<&str> = track.cues.iter().map(|cue| &*cue.text).collect();
        let text = Vec::from_iter(different).join(" ");
        let detected = language::detect(&text)?;
        let is_telling = text.len() >= TELLING_BYTES || !language::may_be_in_any(&self.languages, detected.script());
        self.by_language(&detected).filter(|_| is_telling)
    }

    fn by_transcript(&self, track: &Track, video_seconds: Option<f64>) -> Option<Removal> {
        let text = track.cues.iter().map(|cue| &*cue.text).collect::<Vec<_>>().join(" ");
        let transcript = Transcript::new(&track.cues, &text, video_seconds);
        // The detector is no use on a video with hardly any speech, so those go first.
        if let Some(removal) = self.by_limits(|rule| transcript.measure(rule), Rule::is_of_amount) {
            return Some(removal);
        }
        let detected = language::detect(&text);
        if let Some(removal) = detected.as_ref().and_then(|detected| self.by_language(detected)) {
            return Some(removal);
        }
        let is_english = self.languages == [Lang::Eng] || detected.is_some_and(|found| found.lang() == Lang::Eng);
        // The stop words are English ones.
        let applies = |rule: Rule| !rule.is_of_amount() && (is_english || rule != Rule::MinStopWords);
        self.by_limits(|rule| transcript.measure(rule), applies)
    }

    fn by_limits(&self, measure: impl Fn(Rule) -> Option<f64>, applies: impl Fn(Rule) -> bool) -> Option<Removal> {
        Rule::all().filter(|&rule| applies(rule)).find_map(|rule| {
            let limit = self.options.limit.threshold(rule)?;
            let value = measure(rule)?;
            rule.is_broken(value, limit).then_some(Removal::Limit { rule, value })
        })
    }

    fn by_language(&self, detected: &whatlang::Info) -> Option<Removal> {
        let is_wanted = self.languages.is_empty() || self.languages.contains(&detected.lang());
        let is_sure = detected.confidence() > self.options.limit.threshold(Rule::LanguageConfidence)?;
        (is_sure && !is_wanted).then(|| Removal::Language(detected.lang().code().into()))
    }
}

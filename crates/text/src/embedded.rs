//! The subtitle tracks inside a video's file: which to read, and what its cues say.
//!
//! A track goes by a label like the end of a caption file's name: `eng`, `eng.sdh`, `ger.forced` or `und`.

use std::sync::Arc;

use crate::formats::ass;
use crate::formats::parsed::Parsed;
use crate::language::{self, Fit, Language};
use crate::lengths::Lengths;
use crate::meaning::{Interpreter, Origin};
use crate::options::Options;
use crate::track::{Cue, Kind, Reading, Track};

const NO_LANGUAGE: &str = "und";
/// It adds sounds to what is said.
const FOR_THE_DEAF: &str = "sdh";
/// Words in the titles of tracks that are not what is said, or only a small part of it.
const SIDE_TRACKS: [&str; 6] = ["forced", "foreign", "signs", "commentary", "chapters", "dji"];

/// What a container says of a track.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tags<'a> {
    pub language: &'a str,
    pub title: &'a str,
    pub is_forced: bool,
    pub is_commentary: bool,
    pub is_for_the_deaf: bool,
}

impl Tags<'_> {
    pub fn label(self) -> String {
        let title = self.title.to_lowercase();
        let is_called = |word: &str| title.split(|c: char| !c.is_alphabetic()).any(|found| found == word);
        let language = match self.language.trim() {
            "" | NO_LANGUAGE => Language::parse(&title).map_or(NO_LANGUAGE.into(), |language| language.code),
            tag => tag.replace('.', "-"),
        };
        // As in "Full subtitles with signs".
        let is_whole = is_called("full") || is_called("dialogue");
        let flag = match SIDE_TRACKS.into_iter().find(|word| is_called(word) && !is_whole) {
            _ if self.is_forced && !is_whole => Some("forced"),
            _ if self.is_commentary => Some("commentary"),
            None if self.is_for_the_deaf || is_called(FOR_THE_DEAF) => Some(FOR_THE_DEAF),
            word => word,
        };
        flag.map_or(language.clone(), |flag| format!("{language}.{flag}"))
    }
}

/// The place among `labels` of the track to read, by the rules for files. An error says why it cannot be told.
pub fn choose(labels: &[String], options: &Options) -> Result<Option<usize>, String> {
    struct Candidate {
        place: usize,
        language: Option<Language>,
        is_flagged: bool,
    }
    let candidate = |(place, label): (usize, &String)| {
        let (tag, flag) = label.split_once('.').unwrap_or((label, ""));
        let language = (tag != NO_LANGUAGE).then(|| Language::asked(tag));
        (!SIDE_TRACKS.contains(&flag)).then_some(Candidate { place, language, is_flagged: !flag.is_empty() })
    };
    let candidates: Vec<Candidate> = labels.iter().enumerate().filter_map(candidate).collect();
    let wanted = Language::wanted(options.language.as_deref());
    let fit = |candidate: &Candidate| wanted.fit(candidate.language.as_ref());
    let best = candidates.iter().min_by_key(|candidate| (fit(candidate), candidate.is_flagged));
    if best.is_some_and(|best| fit(best) == Fit::Other) {
        if options.language.is_some() {
            return Ok(None);
        }
        language::must_be_one(candidates.iter().filter_map(|candidate| candidate.language.as_ref()))?;
    }
    Ok(best.map(|best| best.place))
}

/// A track's cues, as its container holds them.
pub struct Shown {
    /// Of its video.
    pub id: String,
    pub source: Arc<str>,
    pub cues: Vec<Cue>,
    /// Whether their texts are those of ASS events, and not as in SRT.
    pub is_ass: bool,
}

impl Shown {
    /// As the same subtitles would be read from a file of their own.
    /// Its cues must not end before they start.
    pub fn interpret(self, options: &Options, reading: Reading) -> Track {
        let Self { id, source, mut cues, is_ass } = self;
        for cue in &mut cues {
            cue.text = if is_ass { ass::plain_text(&cue.text) } else { cue.text.replace('\r', "") };
        }
        if is_ass {
            ass::put_in_order(&mut cues);
        }
        let mut track = Track { id, source, ..Track::default() };
        let parsed = Parsed { cues, ..Parsed::of_kind(Kind::Speech) };
        let interpreter = Interpreter { options, reading, lengths: &Lengths::default() };
        interpreter.interpret(parsed, Origin::Subtitles, None, &mut track).expect("its times are seconds");
        track
    }
}

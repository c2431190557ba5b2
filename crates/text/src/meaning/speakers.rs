//! Marks that say who speaks, which are not speech.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::HashSet;
use regex::{Captures, Regex};

use crate::track::Cue;

/// They stand before a colon as names do.
const HEADINGS: [&str; 12] =
    ["note", "tip", "step", "warning", "caution", "important", "hint", "example", "question", "answer", "ps", "update"];

/// Chevrons, the labels of diarisation, and those of people without a name.
static MARKS: LazyLock<Regex> = LazyLock::new(|| {
    let speaker = r"(?i:speaker)[ _]?(?:\d+|[A-Z?]|TURN)";
    let at_line_start = [
        r">>+(?: ?\p{Lu}[\p{Lu}.' -]{1,30}:(?: |$))?",
        &format!(r"[\[(]{speaker}[\])]:?|{speaker} ?:"),
        r"\[[^\[\]\n]{1,30}\]:",
        r"(?:NARRATOR|ANNOUNCER|INTERVIEWER|REPORTER|HOST|WOMAN|MAN|GIRL|BOY)(?: #?\d)?:",
    ];
    let pattern =
        format!(r"(?m)^(?:[ \t]*(?:{}))+ *|(?<stop>[.!?\]] )>>+ | ?\[SPEAKER_TURN\]", at_line_start.join("|"));
    Regex::new(&pattern).expect("a valid pattern")
});
/// Up to three words with capitals, and a colon, at the start of a line.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"(?m)^(?<dash>- ?)?(?<name>\p{Lu}[\p{L}.'-]*(?: \p{Lu}[\p{L}.'-]*){0,2})(?: \([^()\n]*\))?:(?: +|\n)";
    Regex::new(pattern).expect("a valid pattern")
});

pub fn remove(cues: &mut [Cue]) {
    for cue in cues.iter_mut() {
        let bytes = cue.text.as_bytes();
        if memchr::memchr3(b'>', b':', b'[', bytes).is_some() || bytes.trim_ascii_start().starts_with(b"(") {
            replace(&mut cue.text, &MARKS, |found| found.name("stop").map_or("", |stop| stop.as_str()).to_owned());
        }
    }
    remove_names(cues);
}

/// One name may be the start of a sentence, so they go only where they are the file's pattern: in capitals among
/// other text, as subtitles for the deaf have them, or before most cues, as the transcripts of meetings do.
fn remove_names(cues: &mut [Cue]) {
    let is_heading = |name: &str| HEADINGS.iter().any(|heading| name.eq_ignore_ascii_case(heading));
    let is_in_capitals = |text: &str| !text.contains(char::is_lowercase);
    let labelled = cues.iter().filter(|cue| cue.text.contains(':')).flat_map(|cue| NAME.captures_iter(&cue.text));
    let names: Vec<&str> =
        labelled.filter_map(|found| Some(found.name("name")?.as_str())).filter(|name| !is_heading(name)).collect();
    if names.len() < 2 {
        return;
    }
    let different: HashSet<&str> = names.iter().copied().collect();
    let is_meeting = 3 * names.len() >= 2 * cues.len() && 2 * different.len() <= names.len();
    let capitals_stand_out = names.iter().filter(|name| is_in_capitals(name)).count() >= 2
        && !cues.iter().all(|cue| is_in_capitals(&cue.text));
    let is_speaker = |name: &str| !is_heading(name) && (is_meeting || (capitals_stand_out && is_in_capitals(name)));
    for cue in cues.iter_mut().filter(|cue| cue.text.contains(':')) {
        replace(&mut cue.text, &NAME, |found| {
            let kept = if is_speaker(&found["name"]) { found.name("dash") } else { found.get(0) };
            kept.map_or("", |kept| kept.as_str()).to_owned()
        });
    }
}

fn replace(text: &mut String, pattern: &Regex, with: impl Fn(&Captures) -> String) {
    if let Cow::Owned(replaced) = pattern.replace_all(text, |found: &Captures| with(found)) {
        *text = replaced;
    }
}

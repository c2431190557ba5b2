//! Markup in the texts of caption files.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// As `&lrm;` and `&rlm;` give. They belong to no word.
const DIRECTION_MARKS: [char; 2] = ['\u{200e}', '\u{200f}'];

static TAGS: LazyLock<Regex> = LazyLock::new(|| {
    let tags = [
        r"<\d[\d:.]*:[\d.]+>",
        r"</?(?:c|i|b|u|s|em|strong|ruby)(?:\.[^<>\s]*)?>",
        r"<rt>[^<>]*</rt>",
        r"</?(?:v|lang|font|span)(?:[.\s][^<>]*)?>",
        r"\{\\[^{}]*\}",
    ];
    Regex::new(&format!("(?i-u:<br */?>)|(?i:{})", tags.join("|"))).expect("a valid pattern")
});

/// Removes the tags of WebVTT, SRT and SSA, and turns entities into their characters.
/// Other angle brackets, as in "x < 5", are speech.
pub fn remove(text: &mut String) {
    if memchr::memchr3(b'<', b'&', b'{', text.as_bytes()).is_none() {
        return;
    }
    // Looking at each tag is slower, and few texts need it.
    let has_line_break = text.to_ascii_lowercase().contains("<br");
    let untagged = if has_line_break { TAGS.replace_all(text, replacement) } else { TAGS.replace_all(text, "") };
    let plain = html_escape::decode_html_entities(&untagged);
    *text = if plain.is_ascii() { plain.into_owned() } else { plain.replace(DIRECTION_MARKS, "") };
}

fn replacement(tag: &Captures) -> &'static str {
    let is_line_break = tag[0].get(..3).is_some_and(|start| start.eq_ignore_ascii_case("<br"));
    if is_line_break { "\n" } else { "" }
}

/// Converters leave SSA's `\N` and `\h` in other formats. A path, as `C:\New`, is text.
pub fn break_ssa_lines(text: &mut String) {
    if text.contains('\\') && !text.contains(":\\") {
        *text = text.replace("\\N", "\n").replace("\\h", " ");
    }
}

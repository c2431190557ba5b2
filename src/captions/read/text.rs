//! Markup in the texts of caption files.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Removes the tags of WebVTT, SRT and SSA, and turns entities into their characters.
/// Other angle brackets, as in "x < 5", are speech.
pub fn remove_markup(text: &mut String) {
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
    if memchr::memchr3(b'<', b'&', b'{', text.as_bytes()).is_none() {
        return;
    }
    let line_break =
        |tag: &Captures| if tag[0].get(..3).is_some_and(|start| start.eq_ignore_ascii_case("<br")) { "\n" } else { "" };
    let untagged = if text.to_ascii_lowercase().contains("<br") {
        TAGS.replace_all(text, line_break)
    } else {
        TAGS.replace_all(text, "")
    };
    let plain = html_escape::decode_html_entities(&untagged);
    // Direction marks, as `&lrm;` gives, belong to no word.
    *text = if plain.is_ascii() { Cow::into_owned(plain) } else { plain.replace(['\u{200e}', '\u{200f}'], "") };
}

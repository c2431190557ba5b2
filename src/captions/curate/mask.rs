//! Masks e-mail addresses and phone numbers, where one cue holds all of one.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

static CONTACTS: LazyLock<Regex> = LazyLock::new(|| {
    let phones = [
        // International, national with a leading zero, and North American.
        r"\+[0-9](?:[ .()-]{0,2}[0-9]){7,14}",
        r"\(?(?-u:\b)0[0-9](?:[ )/-]{0,2}[0-9]){8,10}",
        r"(?:(?-u:\b)1[ .-]?)?(?:\([0-9]{3}\) ?|(?-u:\b)[0-9]{3}[ .-]?)[0-9]{3}[ .-]?[0-9]{4}",
        r"(?-u:\b)1[2-9][0-9]{9}",
    ];
    let email = r"[\p{Latin}0-9._%+-]+@[\p{Latin}0-9-]+(?:\.[\p{Latin}0-9-]+)*\.[A-Za-z]{2,}";
    Regex::new(&format!(r"(?<email>{email})|(?:{})(?-u:\b)", phones.join("|"))).expect("a valid pattern")
});

/// Returns how many addresses and how many numbers it masked.
pub fn mask(text: &mut String) -> [usize; 2] {
    let mut counts = [0; 2];
    if text.contains('@') || text.bytes().filter(u8::is_ascii_digit).count() >= 8 {
        let placeholder = |found: &Captures| {
            let kind = usize::from(found.name("email").is_none());
            counts[kind] += 1;
            ["[email]", "[phone]"][kind]
        };
        if let Cow::Owned(masked) = CONTACTS.replace_all(text, placeholder) {
            *text = masked;
        }
    }
    counts
}

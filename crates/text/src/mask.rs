//! Masks e-mail addresses and phone numbers, where one cue holds all of one.

use std::borrow::Cow;
use std::ops::AddAssign;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

/// The fewest digits that a phone number has.
const PHONE_DIGITS: usize = 8;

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

/// How much was masked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Masked {
    pub emails: usize,
    pub phones: usize,
}

impl AddAssign for Masked {
    fn add_assign(&mut self, other: Self) {
        self.emails += other.emails;
        self.phones += other.phones;
    }
}

/// Puts `[email]` and `[phone]` in their places.
pub fn mask(text: &mut String) -> Masked {
    let mut masked = Masked::default();
    let may_have_any = text.contains('@') || text.bytes().filter(u8::is_ascii_digit).count() >= PHONE_DIGITS;
    if !may_have_any {
        return masked;
    }
    let placeholder = |found: &Captures| {
        if found.name("email").is_some() {
            masked.emails += 1;
            "[email]"
        } else {
            masked.phones += 1;
            "[phone]"
        }
    };
    if let Cow::Owned(replaced) = CONTACTS.replace_all(text, placeholder) {
        *text = replaced;
    }
    masked
}

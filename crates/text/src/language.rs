//! Languages, however a file's name, a track or a user spells them: `de`, `deu`, `ger`, `German` or `de-AT`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use foldhash::HashMap;

const DEFAULT: &str = "en";
/// Old codes that YouTube has kept, and names that the standard lacks.
const OTHER_SPELLINGS: [(&str, &str); 11] = [
    ("iw", "he"),
    ("in", "id"),
    ("greek", "el"),
    ("farsi", "fa"),
    ("mandarin", "zh"),
    ("chs", "zh"),
    ("cht", "zh"),
    ("jp", "ja"),
    ("filipino", "fil"),
    ("cantonese", "yue"),
    ("brazilian", "pt"),
];
/// YouTube's languages that have no code of two letters.
const LONG_CODES: [&str; 5] = ["fil", "haw", "yue", "ceb", "hmn"];

/// From each spelling, in lower case, to its code. Nearly any three letters are some language's code or name,
/// so only the languages that have two letters as well count.
static CODES: LazyLock<HashMap<String, &str>> = LazyLock::new(|| {
    let pairs = (b'a'..=b'z').flat_map(|first| (b'a'..=b'z').map(move |second| [first, second]));
    let languages = pairs.filter_map(|code| isolang::Language::from_639_1(str::from_utf8(&code).ok()?));
    let mut codes = HashMap::default();
    for language in languages {
        let Some(code) = language.to_639_1() else { continue };
        let spellings = [code, language.to_639_3(), language.to_name()].into_iter();
        let spellings = spellings.chain(language.to_639_2b()).chain(language.to_autonym());
        codes.extend(spellings.map(|spelling| (split(&spelling.to_lowercase()).0.to_owned(), code)));
    }
    codes.extend(OTHER_SPELLINGS.map(|(spelling, code)| (spelling.to_owned(), code)));
    codes.extend(LONG_CODES.map(|code| (code.to_owned(), code)));
    codes
});

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Language {
    /// Of two letters, where it has one.
    pub code: String,
    /// The `us` of `en-US`, in lower case.
    variant: String,
}

/// How well a track's language fits the wanted one, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Exact,
    /// As `en-orig`, which is no translation, or as `en` is of `en-US`.
    Plain,
    /// As `en-US` is of `en`.
    Variant,
    Untagged,
    Other,
}

impl Language {
    /// `None` if the tag is no language that we know.
    pub fn parse(tag: &str) -> Option<Self> {
        let tag = tag.trim().to_lowercase();
        let (base, variant) = split(&tag);
        Some(Self { code: (*CODES.get(base)?).to_owned(), variant: variant.replace('_', "-") })
    }

    /// What a user asks for counts as a language even if we do not know it.
    pub fn asked(tag: &str) -> Self {
        Self::parse(tag).unwrap_or_else(|| Self { code: tag.trim().to_lowercase(), variant: String::new() })
    }

    /// English, unless another is asked for.
    pub fn wanted(tag: Option<&str>) -> Self {
        Self::asked(tag.unwrap_or(DEFAULT))
    }

    pub fn fit(&self, found: Option<&Self>) -> Fit {
        match found {
            None => Fit::Untagged,
            Some(found) if found.code != self.code => Fit::Other,
            Some(found) if found.variant == self.variant => Fit::Exact,
            Some(found) if matches!(found.variant.as_str(), "" | "orig") => Fit::Plain,
            Some(_) => Fit::Variant,
        }
    }
}

/// For a video whose captions are not in English, where no language is asked for: only one needs no guess.
pub(crate) fn must_be_one<'a>(found: impl Iterator<Item = &'a Language>) -> Result<(), String> {
    let codes: BTreeSet<&str> = found.map(|language| &*language.code).collect();
    if codes.len() < 2 {
        return Ok(());
    }
    Err(format!("it has captions in {}, and none in English; choose with --language", Vec::from_iter(codes).join(", ")))
}

/// Into `en` and `us`, or `english` and `auto-generated)`.
fn split(tag: &str) -> (&str, &str) {
    let (base, variant) = tag.split_once(['-', '_', '(', '[']).unwrap_or((tag, ""));
    (base.trim_end(), variant)
}

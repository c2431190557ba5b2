//! Whisper's tokens: the bytes that those of text stand for, and the marks that steer the decoder.
//!
//! Nothing is ever encoded, so the merges of its tokenizer are not needed.

use std::collections::HashMap;
use std::path::Path;

use reelpack_dataset::read_text;
use reelpack_models::speech::VOCABULARY_FILES;
use reelpack_runtime::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// The id of the end of a text in the models that know only English. Others have one more token before it.
const ENGLISH_END: u32 = 50_256;
/// Where the usual code of a language is not Whisper's.
const OTHER_CODES: [(&str, &str); 3] = [("fil", "tl"), ("jv", "jw"), ("nb", "no")];

/// The id of a language's mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Language(pub(crate) u32);

pub struct Vocabulary {
    /// By id. They come before all marks.
    texts: Vec<Vec<u8>>,
    pub(crate) start: u32,
    pub(crate) end: u32,
    pub(crate) transcribe: u32,
    pub(crate) no_timestamps: u32,
    pub(crate) no_speech: u32,
    /// Empty if the model knows only English.
    pub(crate) languages: Vec<Language>,
    marks: HashMap<u32, String>,
}

type Ids = HashMap<String, u32>;

impl Vocabulary {
    pub fn beside(weights: &Path) -> Result<Self> {
        let ids = read_ids(weights)?;
        Self::of(&ids).ok_or_else(|| {
            Error::invalid(weights.with_file_name(VOCABULARY_FILES[0]), "is not Whisper's; give the model's own files")
        })
    }

    fn of(ids: &Ids) -> Option<Self> {
        let mark = |name: &str| ids.get(&format!("<|{name}|>")).copied();
        let start = mark("startoftranscript")?;
        let end = mark("endoftext").filter(|&end| end < start && (start as usize) < ids.len())?;
        let byte_of = bytes_by_letter();
        let mut texts = vec![Vec::new(); end as usize];
        let mut marks = HashMap::new();
        for (token, &id) in ids {
            match texts.get_mut(id as usize) {
                Some(text) => *text = token.chars().filter_map(|letter| byte_of.get(&letter).copied()).collect(),
                None => drop(marks.insert(id, token.trim_matches(['<', '|', '>']).to_owned())),
            }
        }
        let languages = if end == ENGLISH_END { 0..0 } else { start + 1..mark("translate")? };
        Some(Self {
            texts,
            start,
            end,
            transcribe: mark("transcribe")?,
            no_timestamps: mark("notimestamps")?,
            no_speech: mark("nospeech").or_else(|| mark("nocaptions"))?,
            languages: languages.map(Language).collect(),
            marks,
        })
    }

    /// By a code such as `de`. `None` for the English of a model that knows no other.
    pub fn language(&self, code: &str) -> Result<Option<Language>> {
        let own_code = OTHER_CODES.iter().find(|(usual, _)| *usual == code).map_or(code, |(_, own)| own);
        let known = || self.languages.iter().copied().map(Some).chain(self.languages.is_empty().then_some(None));
        known().find(|&language| self.code(language) == own_code).ok_or_else(|| {
            let mut codes: Vec<&str> = known().map(|language| self.code(language)).collect();
            codes.sort_unstable();
            Error::Usage(format!("the speech model does not know --language {code}; it knows {}", codes.join(", ")))
        })
    }

    pub(crate) fn code(&self, language: Option<Language>) -> &str {
        language.and_then(|Language(id)| self.marks.get(&id)).map_or("en", String::as_str)
    }

    pub(crate) fn bytes(&self, id: u32) -> &[u8] {
        &self.texts[id as usize]
    }
}

fn read_ids(weights: &Path) -> Result<Ids> {
    #[derive(Deserialize)]
    struct Tokenizer {
        model: Model,
        added_tokens: Vec<Added>,
    }
    #[derive(Deserialize)]
    struct Model {
        vocab: Ids,
    }
    #[derive(Deserialize)]
    struct Added {
        content: String,
        id: u32,
    }
    let [whole, words, added] = VOCABULARY_FILES.map(|name| weights.with_file_name(name));
    if !whole.exists() && words.exists() {
        return Ok(read::<Ids>(&words)?.into_iter().chain(read::<Ids>(&added)?).collect());
    }
    let Tokenizer { model: Model { mut vocab }, added_tokens } = read(&whole)?;
    vocab.extend(added_tokens.into_iter().map(|added| (added.content, added.id)));
    Ok(vocab)
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_text(path)?)
        .map_err(|error| Error::invalid(path, format!("is not Whisper's vocabulary ({error}); download it again")))
}

/// GPT-2 spells each byte as a visible letter: itself, or else the next free one from U+0100 on.
fn bytes_by_letter() -> HashMap<char, u8> {
    let mut spare = '\u{100}'..;
    let spell = |byte: u8| match byte {
        b'!'..=b'~' | 0xa1..=0xac | 0xae.. => (char::from(byte), byte),
        _ => (spare.next().expect("there are many"), byte),
    };
    (0..=u8::MAX).map(spell).collect()
}

//! Loads a tokenizer, and turns a cue into rows of at most [`CUE_TOKENS`] ids.

use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use reelpack_dataset::shards::CUE_TOKENS;
use reelpack_dataset::tokenizer::{self, FILE_NAME, Plain};
use tokenizers::Token;
use tokenizers::pipeline::{Normalizer, PreTokenizer};

use crate::{Result, download};

/// Where MMPT cuts a text before it tokenizes.
const MMPT_CHARACTERS: usize = 96;

/// Bounds the memory of each thread's words. The common ones come early.
const MAX_KNOWN_WORDS: usize = 100_000;

type KnownWords = foldhash::HashMap<Box<str>, Box<[Token]>>;

pub struct Tokenizer {
    plain: Plain,
    /// For each thread, the tokens of words that it has met. Empty unless words are encoded independently.
    known_words: Vec<Mutex<KnownWords>>,
    /// The last part of a Hub name, or the name of a file's folder.
    pub name: String,
    pub sha256: String,
}

impl Tokenizer {
    /// `source` is a `tokenizer.json`, a folder that has one, or a name on the Hugging Face Hub.
    pub fn load(source: &str) -> Result<Self> {
        let (plain, name) = if tokenizer::is_local(source) {
            let plain = Plain::read(source.as_ref())?;
            let folder = Path::new(".").join(&plain.path).with_file_name("").canonicalize().unwrap_or_default();
            (plain, folder.file_name().map_or("tokenizer".into(), |name| name.display().to_string()))
        } else {
            let remedy =
                |cause| format!("no tokenizer: {cause}; check the name, or give a {FILE_NAME} with --tokenizer");
            let path = download::hub_tokenizer(source).map_err(|error| error.reword_unavailable(remedy))?;
            (Plain::read(&path)?, source.rsplit('/').next().unwrap_or(source).to_owned())
        };
        let inner = &plain.inner;
        let is_by_words = matches!(
            (inner.get_normalizers(), inner.get_pre_tokenizer()),
            ([Normalizer::Bert(_)], PreTokenizer::Bert(_))
        ) && !inner.get_vocab(true).any(|(token, _)| token.contains(' '));
        let known_words = (0..rayon::current_num_threads()).filter(|_| is_by_words).map(|_| Mutex::default()).collect();
        Ok(Self { known_words, sha256: reelpack_dataset::sha256(&plain.path)?, plain, name })
    }

    pub fn path(&self) -> &Path {
        &self.plain.path
    }

    /// Fills `tokens` with all of the text.
    pub fn encode(&self, text: &str, tokens: &mut Vec<Token>) -> Result<()> {
        tokens.clear();
        let Some(known) = self.known_words.get(rayon::current_thread_index().unwrap_or(0)) else {
            return Ok(self.plain.append(text, tokens)?);
        };
        // Looking a word up is several times quicker than normalising it again.
        let mut known = known.lock().expect("no holder panics");
        for word in text.split(' ') {
            if let Some(found) = known.get(word) {
                tokens.extend_from_slice(found);
                continue;
            }
            let start = tokens.len();
            self.plain.append(word, tokens)?;
            if known.len() < MAX_KNOWN_WORDS && word.len() <= 32 {
                known.insert(word.into(), tokens[start..].into());
            }
        }
        Ok(())
    }

    /// Fills `tokens` as MMPT does, and tells whether that lost any of the text.
    pub fn encode_truncated(&self, text: &str, tokens: &mut Vec<Token>) -> Result<bool> {
        let end = text.char_indices().nth(MMPT_CHARACTERS).map_or(text.len(), |(at, _)| at);
        self.encode(&text[..end], tokens)?;
        let lost = end < text.len() || tokens.len() > CUE_TOKENS;
        tokens.truncate(CUE_TOKENS);
        Ok(lost)
    }

    /// Fills `tokens` with all of the text, and `rows` with their division between words where it can.
    pub fn encode_whole(&self, text: &str, tokens: &mut Vec<Token>, rows: &mut Vec<Range<usize>>) -> Result<()> {
        self.encode(text, tokens)?;
        rows.clear();
        let mut start = 0;
        if tokens.len() > CUE_TOKENS {
            let word_ends = self.word_ends(text)?;
            while tokens.len() - start > CUE_TOKENS {
                let fitting = &word_ends[..word_ends.partition_point(|&end| end <= start + CUE_TOKENS)];
                let end = fitting.last().copied().filter(|&end| end > start).unwrap_or_else(|| {
                    // One long word, as in Chinese: at least keep WordPiece's pieces together.
                    let starts_word = |&at: &usize| {
                        self.plain.inner.id_to_token(tokens[at].into()).is_none_or(|piece| !piece.starts_with("##"))
                    };
                    (start + 1..=start + CUE_TOKENS).rev().find(starts_word).unwrap_or(start + CUE_TOKENS)
                });
                rows.push(start..end);
                start = end;
            }
        }
        rows.push(start..tokens.len());
        Ok(())
    }

    /// The count of tokens up to the end of each word.
    fn word_ends(&self, text: &str) -> Result<Vec<usize>> {
        // A word keeps the space before it, which some tokenizers make part of its first token.
        let cuts: Vec<usize> = [0]
            .into_iter()
            .chain(text.match_indices(char::is_whitespace).map(|(at, _)| at))
            .chain([text.len()])
            .collect();
        let mut tokens = Vec::new();
        let mut total = 0;
        let count = |word: &[usize]| {
            self.encode(&text[word[0]..word[1]], &mut tokens)?;
            total += tokens.len();
            Ok(total)
        };
        cuts.windows(2).map(count).collect()
    }
}

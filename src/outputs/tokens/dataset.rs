//! All token shards of a dataset: those of the build's tokenizer, and those of any other that it has.

use std::path::Path;

use reelpack_dataset::generation::Draft;
use reelpack_dataset::layout::{self, Split};
use reelpack_dataset::shards::{ShardName, Shards};
use reelpack_dataset::store::{Store, TokenSettings};
use reelpack_dataset::{Checksum, Fingerprint, names_in};
use serde_json::{Value, json};

use super::Options;
use super::set::{Texts, TokenSet};
use crate::Result;
use crate::account::Account;
use crate::corpus::Corpus;
use crate::ledger::{Ledger, link};
use crate::outputs::Output;
use crate::progress::note;

const NAME: &str = "tokenize";

pub struct TokenShards {
    options: Options,
    /// `None` without captions.
    own: Option<TokenSet>,
    /// Those that can be made again.
    others: Vec<TokenSet>,
    /// The prefixes of those that cannot: their tokenizer is not known, or their captions are not the dataset's.
    foreign: Vec<String>,
    /// Stands for the videos that all of them were made for.
    listed_before: Fingerprint,
}

impl TokenShards {
    /// `corpus` is as the `dataset` has published it.
    pub fn open(options: &Options, has_captions: bool, corpus: &Corpus, dataset: &Path) -> Result<Self> {
        let folder = dataset.join(layout::SHARDS);
        let shards = Shards(&folder);
        let built = corpus.state.settings.as_ref().and_then(|settings| settings.tokenize.as_ref());
        let own = has_captions.then(|| TokenSet::load(options)).transpose()?;
        let mut prefixes = shards.prefixes()?;
        if let Some(own) = &own {
            own.must_not_replace_another(shards, &own.settings.prefix(), built)?;
            prefixes.remove(&own.settings.prefix());
        }

        let mut tokens = Self {
            options: options.clone(),
            own,
            others: Vec::new(),
            foreign: Vec::new(),
            listed_before: listed(corpus),
        };
        for prefix in prefixes {
            let (settings, file) = match built.filter(|built| built.prefix() == prefix) {
                Some(built) => (Some(built.clone()), Store(&dataset.join(layout::STORE)).tokenizer()),
                None => (TokenSettings::read(shards, &prefix)?, shards.tokenizer(&prefix)),
            };
            match settings.filter(|settings| settings.prefix() == prefix && file.exists() && tokens.own.is_some()) {
                Some(mut settings) => {
                    // With --truncate, the lists may have videos that have no cue without it.
                    settings.truncate |= options.truncate;
                    tokens.others.push(TokenSet::load(&Options::with_copy(&settings, &file))?);
                }
                None => tokens.foreign.push(prefix),
            }
        }
        Ok(tokens)
    }

    /// They are still right if the shards hold the same videos with the same text.
    fn carry_foreign(&self, corpus: &Corpus, old: Shards, new: Shards, ledger: &Ledger) -> Result<()> {
        let has_same_shards = |split| old.read_meta(split).ok() == new.read_meta(split).ok();
        if listed(corpus) != self.listed_before || !Split::BOTH.into_iter().all(has_same_shards) {
            for prefix in &self.foreign {
                let problem = "no longer fit the dataset, and are deleted; make them again with `reelpack tokenize`";
                note(format_args!("warning: the token shards {prefix}* {problem}"));
            }
            return Ok(());
        }
        for name in names_in(old.0)? {
            let file = old.0.join(&name);
            let is_of = |prefix: &String| {
                ShardName::parse(&name).is_some_and(|shard| shard.prefix == Some(prefix))
                    || [old.tokenizer(prefix), old.token_settings(prefix)].contains(&file)
            };
            if self.foreign.iter().any(is_of) {
                link(&file, &new.0.join(&name))?;
                ledger.add([(new.0.join(&name), Checksum::of_file(&file, |_, _| ())?)]);
            }
        }
        Ok(())
    }
}

impl Options {
    /// For the tokenizer of these settings, of which this `file` is a copy.
    pub(crate) fn with_copy(settings: &TokenSettings, file: &Path) -> Self {
        let tokenizer_name = Some(settings.tokenizer.clone());
        Self { tokenizer: file.to_string_lossy().into(), tokenizer_name, truncate: settings.truncate }
    }
}

impl Output for TokenShards {
    fn name(&self) -> &'static str {
        NAME
    }

    /// Only now is it known whether the videos have text inside them.
    fn adapt(&mut self, corpus: &Corpus) -> Result<()> {
        if !corpus.has_captions() {
            self.own = None;
            self.others.clear();
        } else if self.own.is_none() {
            self.own = Some(TokenSet::load(&self.options)?);
        }
        Ok(())
    }

    fn settings(&self) -> Option<Value> {
        Some(json!(self.own.as_ref().map(|own| &own.settings)))
    }

    fn write(&self, corpus: &Corpus, draft: &Draft, ledger: &Ledger) -> Result<Account> {
        let folder = draft.folder().join(layout::SHARDS);
        let shards = Shards(&folder);
        if !self.foreign.is_empty() {
            self.carry_foreign(corpus, Shards(&draft.dataset().join(layout::SHARDS)), shards, ledger)?;
        }
        let tracks = corpus.published();
        let hash = |id: &str| corpus.video(id)?.curated_hash();
        let write = |set: &TokenSet| {
            set.write(
                Texts { tracks: &tracks, path: draft.dataset(), hash: &hash },
                shards,
                &set.settings.prefix(),
                ledger,
            )
        };
        for other in &self.others {
            let summary = write(other)?;
            ledger.add(other.describe(shards, &summary.prefix)?);
        }
        let Some(own) = &self.own else { return Ok(Account::default()) };
        let copy = corpus.next_store().tokenizer();
        ledger.add([(copy.clone(), own.copy_tokenizer(&copy)?)]);
        Ok(Account::new(&write(own)?, 0))
    }
}

fn listed(corpus: &Corpus) -> Fingerprint {
    let videos = corpus.videos().iter().filter(|video| video.place.is_some());
    Fingerprint::of_each(videos.map(|video| (&video.id, video.place, video.rows, video.curated_hash())))
}
